"""The console's calls to the other services."""

from collections.abc import AsyncGenerator
from typing import Any
from urllib.parse import quote

from pydantic import TypeAdapter, ValidationError
from starlette import responses

from locum.auth.client import Issued
from locum.auth.proof import basic
from locum.contract.errors import InvalidAnswer, NotFound, Unauthenticated, Unavailable
from locum.contract.events import Failed, Finished, TurnEvent
from locum.contract.turn import TurnRequest
from locum.service.http import Pool, RequestError, Response, Timeout, bearer, refusal
from locum.service.logs import without_tokens
from locum.service.setup import Setup

_EVENT: TypeAdapter[TurnEvent] = TypeAdapter(TurnEvent)
_TIMEOUT = Timeout(45, connect=3)


class Services:
    def __init__(self, setup: Setup, pool: Pool) -> None:
        self._urls = {name: address.url for name, address in setup.addresses.items()}
        self._credentials = basic(setup.client_id, setup.secret)
        self._http = pool.client_with({}, _TIMEOUT)

    async def token(self, **form: str) -> Issued:
        response = await self._send("POST", "identity", "/token", headers=self._credentials, data=form)
        if not response.is_success:
            error = refusal(response)
            raise Unauthenticated(error.message) if error.code == "invalid_grant" else error
        return Issued.model_validate_json(response.content)

    async def call(self, method: str, service: str, path: str, token: str | None, **request: Any) -> Any:
        response = await self._send(method, service, path, headers=bearer(token) if token else {}, **request)
        if not response.is_success:
            raise refusal(response)
        return response.json() if response.content else None

    async def download(self, path: str, token: str) -> responses.Response:
        if not (response := await self._send("GET", "assistant", path, headers=bearer(token))).is_success:
            raise refusal(response)
        named = {"Content-Disposition": response.headers["content-disposition"]}
        return responses.Response(response.content, headers=named, media_type="application/octet-stream")

    async def turn(self, token: str, request: TurnRequest) -> AsyncGenerator[TurnEvent]:
        """It ends with a result or an error, or else it raises."""
        # A personal key that was pasted into a message must not reach the assistant.
        body = request.model_dump(exclude_defaults=True) | {"message": without_tokens(request.message)}
        headers, rest = bearer(token) | {"Accept": "text/event-stream"}, b""
        try:
            async with self._http.stream(
                "POST", f"{self._urls['assistant']}/v1/turns", json=body, headers=headers
            ) as response:
                if not response.is_success:
                    await response.aread()
                    raise refusal(response)
                async for chunk in response.aiter_bytes():
                    *lines, rest = (rest + chunk).split(b"\n")
                    for line in (each for each in lines if each.startswith(b"data:")):
                        yield (event := _EVENT.validate_json(line.removeprefix(b"data:")))
                        if isinstance(event, Finished | Failed):
                            return
        except ValidationError:
            raise InvalidAnswer("The assistant's reply cannot be read.") from None
        except RequestError:
            pass
        raise Unavailable("The assistant cannot be reached.")

    async def _send(self, method: str, service: str, path: str, **request: Any) -> Response:
        if service not in self._urls:
            raise NotFound(f"This estate has no {service}.")
        try:
            return await self._http.request(method, self._urls[service] + path, **request)
        except RequestError:
            raise Unavailable(f"The {service} service cannot be reached; try again in a moment.") from None


def segment(name: str) -> str:
    """One segment of a path, whatever it holds."""
    return quote(name, safe="").replace(".", "%2E") or "-"
