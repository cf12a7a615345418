"""A plain `ChatOpenAI` that calls the LLM endpoint as this turn's user."""

from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.outputs import LLMResult
from langchain_openai import ChatOpenAI

from locum.auth.credentials import Credentials
from locum.contract.usage import Usage
from locum.estate.registration import Endpoint
from locum.service.http import Pool

TIMEOUT_SECONDS = 600


class _Metering(BaseCallbackHandler):
    run_inline = True

    def __init__(self, credentials: Credentials) -> None:
        self._credentials = credentials

    def on_chat_model_start(self, *_args: Any, **_kwargs: Any) -> None:
        self._credentials.usage += Usage(chat_calls=1)

    def on_llm_end(self, response: LLMResult, **_kwargs: Any) -> None:
        message = getattr(response.generations[0][0], "message", None) if any(response.generations) else None
        if used := getattr(message, "usage_metadata", None):
            self._credentials.usage += Usage(tokens=used["total_tokens"])


def chat_model(
    endpoint: Endpoint, pool: Pool, credentials: Credentials, kind: type[ChatOpenAI] = ChatOpenAI, /, **options: Any
) -> ChatOpenAI:
    """It has only the async methods. The token is exchanged at the first call."""

    async def token() -> str:
        return await credentials.token(endpoint.audience)

    defaults: dict[str, Any] = {
        "model": endpoint.model,
        "timeout": TIMEOUT_SECONDS,
        "stream_chunk_timeout": None,  # The gateway's settings say how long a model may think.
        "max_retries": 0,
        "stream_usage": True,
    }
    return kind(
        **defaults | options,
        base_url=endpoint.url,
        api_key=token,
        http_async_client=pool.outside if endpoint.outside else pool.client,
        http_socket_options=(),
        openai_proxy=None,
        use_responses_api=False,
        callbacks=[_Metering(credentials)],
    )
