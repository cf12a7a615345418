"""The identity provider's published endpoints."""

from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from locum.auth.dialects import OutsideExchange
from locum.contract.base import Frozen
from locum.contract.errors import InvalidAnswer, Unavailable
from locum.service.http import AsyncClient, RequestError, Response

Parsed = TypeVar("Parsed", bound=BaseModel)


class Metadata(Frozen):
    issuer: str
    token_endpoint: str
    jwks_uri: str
    locum_exchange: OutsideExchange | None = None


class Provider:
    def __init__(self, issuer: str, http: AsyncClient) -> None:
        self.issuer = issuer
        self._http = http
        self.known: Metadata | None = None
        self._outside: Provider | None = None

    async def metadata(self) -> Metadata:
        if self.known is None:
            response = await self.send("GET", f"{self.issuer}/.well-known/openid-configuration")
            if response.status_code == 404:
                response = await self.send("GET", f"{self.issuer}/.well-known/oauth-authorization-server")
            if (found := parse(response, Metadata)).issuer.rstrip("/") != self.issuer:
                raise InvalidAnswer(f"The identity provider at {self.issuer} names another issuer.")
            self.known = found
        return self.known

    def outside(self, exchange: OutsideExchange) -> "Provider":
        self._outside = self._outside or Provider(exchange.issuer, self._http)
        return self._outside

    async def send(self, method: str, url: str, **request: Any) -> Response:
        try:
            response = await self._http.request(method, url, **request)
        except RequestError:
            raise Unavailable("The identity provider cannot be reached.") from None
        if response.is_server_error or (response.status_code == 429 and "retry-after" in response.headers):
            raise Unavailable(f"The identity provider answered with HTTP {response.status_code}.")
        return response


def parse(response: Response, model: type[Parsed]) -> Parsed:
    try:
        return model.model_validate_json(response.content)
    except ValidationError:
        status = response.status_code
        raise InvalidAnswer(f"The identity provider's reply (HTTP {status}) cannot be read.") from None
