"""A plain `ChatOpenAI` that calls the LLM endpoint as this turn's user."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import openai
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.outputs import LLMResult
from langchain_openai import ChatOpenAI

from locum.auth.credentials import Credentials
from locum.contract.errors import LocumError
from locum.contract.usage import Usage
from locum.estate.endpoints import Endpoint
from locum.service.http import Pool

TIMEOUT_SECONDS = 600


class ModelRefused(LocumError):
    """The model will not take the request as it is put, as when it has no tools."""

    code = "model_unavailable"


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
        "max_retries": 0,
        "stream_usage": True,
    }
    return kind(
        **defaults | options,
        base_url=endpoint.url,
        api_key=token,
        http_async_client=pool.client,
        http_socket_options=(),
        openai_proxy=None,
        use_responses_api=False,
        callbacks=[_Metering(credentials)],
    )


@contextmanager
def model_errors() -> Iterator[None]:
    """Turn the client's errors into ones that can be shown: a limit or a guard should be named to the user."""
    try:
        yield
    except openai.APIConnectionError:
        raise LocumError("The LLM endpoint cannot be reached.", code="model_unavailable") from None
    except openai.APIError as error:
        said = error.body.get("message") if isinstance(error.body, dict) else None
        code = error.code if error.code in ("limit_exceeded", "guard_blocked") else "model_unavailable"
        kind = ModelRefused if isinstance(error, openai.BadRequestError) and code == ModelRefused.code else LocumError
        raise kind(f"The LLM endpoint refused: {str(said or 'it gave no reason.')[:300]}", code=code) from None
