"""A respx router that sees Locum's own HTTP calls."""

from typing import ClassVar
from unittest import mock

import httpcore2
import httpx
import respx
from respx.mocks import HTTPCoreMocker
from respx.models import AllMockedAssertionError

from locum.estate.addresses import LOOPBACK
from locum.service import http


class _BothClients(HTTPCoreMocker):
    """respx patches only httpx's transport. Calls through its fork would go to a real socket."""

    name = "locum"
    targets: ClassVar = [
        *HTTPCoreMocker.targets,
        *(target.replace("httpcore.", "httpcore2.") for target in HTTPCoreMocker.targets),
    ]

    # respx cannot see the transport that services use between themselves, so meanwhile they take the one that it can.
    _in_sight = mock.patch.object(http._Connections, "way_in", lambda self, _url: self.direct)

    @classmethod
    def start(cls) -> None:
        if not cls._patches:
            super().start()
            cls._in_sight.start()
            cls._patches.append(cls._in_sight)

    @classmethod
    async def async_handler(cls, httpx_request: httpx.Request) -> object:
        """A mocked failure must be of the class that the fork's callers catch."""
        try:
            return await super().async_handler(httpx_request)  # type: ignore[no-untyped-call]
        except httpx.TransportError as error:
            raise _failure(error) from None
        except AllMockedAssertionError:
            raise cls._unmocked(httpx_request) from None

    @classmethod
    def handler(cls, httpx_request: httpx.Request) -> object:
        try:
            return super().handler(httpx_request)  # type: ignore[no-untyped-call]
        except AllMockedAssertionError:
            raise cls._unmocked(httpx_request) from None

    @classmethod
    def _unmocked(cls, request: httpx.Request) -> Exception:
        """A service turns this into a failed step, which a test could overlook. So it is noted too."""
        for router in (each for each in cls.routers[-1:] if isinstance(each, _Strict)):
            router.unmocked.append(f"{request.method} {request.url}")
        return httpcore2.ConnectError("This call is not mocked.")


class _Strict(respx.MockRouter):
    def __init__(self) -> None:
        super().__init__(using=_BothClients.name, assert_all_called=False, assert_all_mocked=True)
        self.unmocked: list[str] = []

    def stop(self, clear: bool = True, reset: bool = True, quiet: bool = False) -> None:
        super().stop(clear, reset, quiet)
        if self.unmocked and not quiet:
            raise AssertionError(f"These calls were not mocked: {', '.join(dict.fromkeys(self.unmocked))}")


def _failure(error: httpx.TransportError) -> Exception:
    kind: type[Exception] = getattr(httpcore2, type(error).__name__, httpcore2.NetworkError)
    return kind(str(error))


def mocked_network() -> respx.MockRouter:
    """While it is entered, calls to loopback go through, and any other that is not mocked fails the block."""
    router = _Strict()
    router.route(host__in=(LOOPBACK, "localhost")).pass_through()
    return router
