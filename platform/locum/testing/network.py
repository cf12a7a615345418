"""A respx router that sees Locum's own HTTP calls."""

from typing import ClassVar

import httpcore2
import httpx
import respx
from respx.mocks import HTTPCoreMocker

from locum.estate.addresses import LOOPBACK


class _BothClients(HTTPCoreMocker):
    """respx patches only httpx's transport. Calls through its fork would go to a real socket."""

    name = "locum"
    targets: ClassVar = [
        *HTTPCoreMocker.targets,
        *(target.replace("httpcore.", "httpcore2.") for target in HTTPCoreMocker.targets),
    ]

    @classmethod
    async def async_handler(cls, httpx_request: httpx.Request) -> object:
        """A mocked failure must be of the class that the fork's callers catch."""
        try:
            return await super().async_handler(httpx_request)  # type: ignore[no-untyped-call]
        except httpx.TransportError as error:
            raise _failure(error) from None


def _failure(error: httpx.TransportError) -> Exception:
    kind: type[Exception] = getattr(httpcore2, type(error).__name__, httpcore2.NetworkError)
    return kind(str(error))


def mocked_network() -> respx.MockRouter:
    """While it is entered, calls to loopback go through, and any other call fails unless it is mocked."""
    router = respx.mock(using=_BothClients.name, assert_all_called=False, assert_all_mocked=True)
    router.route(host=LOOPBACK).pass_through()
    return router
