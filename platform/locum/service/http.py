"""The HTTP client. Only this module and its transport, `wire.py`, know which library it comes from."""

import ssl
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from functools import cache, cached_property, partial
from http.cookiejar import CookieJar, DefaultCookiePolicy
from pathlib import Path
from typing import cast
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

import httpx2
import truststore
from httpx2 import (
    URL,
    AsyncClient,
    Client,
    HTTPStatusError,
    ReadTimeout,
    Request,
    RequestError,
    Response,
    Timeout,
    TimeoutException,
)
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from locum.contract.errors import InvalidEstate, LocumError, Unavailable, error_for
from locum.estate.config.fields import is_loopback

__all__ = [
    "URL",
    "AsyncClient",
    "Client",
    "HTTPStatusError",
    "Pool",
    "ReadTimeout",
    "Request",
    "RequestError",
    "Response",
    "Timeout",
    "TimeoutException",
    "TooLong",
    "bearer",
    "cap",
    "never_sent",
    "outside_client",
    "read_at_most",
    "trust",
]

KEEP_ALIVE_SECONDS = 30
_TIMEOUT = Timeout(10, connect=3)
_LIMITS = httpx2.Limits(max_connections=None, max_keepalive_connections=64, keepalive_expiry=KEEP_ALIVE_SECONDS)


_LEAVES = "locum.leaves"
_PROPAGATOR = TraceContextTextMapPropagator()


class _Connections:
    def __init__(self, trusted_cas: Sequence[Path]) -> None:
        self._trust = trust(tuple(trusted_cas))
        self._open = partial(httpx2.AsyncHTTPTransport, verify=self._trust, limits=_LIMITS)
        self._proxies = getproxies_environment()
        self.direct = self._open()
        self.proxied: dict[str, httpx2.AsyncHTTPTransport] = {}

    @cached_property
    def wire(self) -> httpx2.AsyncBaseTransport:
        from locum.service.wire import Wire  # Most commands make no such call, and need not wait for its library.

        return Wire(self._trust, KEEP_ALIVE_SECONDS)

    def way_in(self, url: URL) -> httpx2.AsyncBaseTransport:
        return self.wire

    def way_out(self, url: URL) -> httpx2.AsyncHTTPTransport:
        """As HTTPS_PROXY, HTTP_PROXY, ALL_PROXY and NO_PROXY say. A proxy could not reach this machine's loopback."""
        proxy = self._proxies.get(url.scheme) or self._proxies.get("all")
        if not proxy or is_loopback(str(url)) or proxy_bypass_environment(url.netloc.decode(), self._proxies):
            return self.direct
        if proxy not in self.proxied:
            self.proxied[proxy] = self._open(proxy=proxy if "://" in proxy else f"http://{proxy}")
        return self.proxied[proxy]

    async def aclose(self) -> None:
        for each in (self.direct, self.wire, *self.proxied.values()):
            await each.aclose()


class Transport(httpx2.AsyncBaseTransport):
    """It carries the trace on, and takes the inner way to a service. Closing a client leaves it open."""

    def __init__(self, connections: "_Connections", inner_urls: Mapping[str, str], *, outside: bool) -> None:
        self._connections = connections
        self._outside = outside
        # The longest first, since one service's URL may lie beneath another's.
        self._inner_urls = [
            (f"{str(URL(url)).rstrip('/')}/", f"{inner_urls[url]}/")
            for url in sorted(inner_urls, key=len, reverse=True)
        ]

    async def handle_async_request(self, request: Request) -> Response:
        _PROPAGATOR.inject(request.headers)
        request.headers["Accept-Encoding"] = "identity"  # A limit on a reply's size counts bytes as they arrive.
        for public, inner in self._inner_urls:
            if (url := str(request.url)).startswith(public):
                request.url = URL(inner + url.removeprefix(public))
                request.headers["Host"] = request.url.netloc.decode()
                return await self._connections.way_in(request.url).handle_async_request(request)
        leaves = self._outside or request.extensions.get(_LEAVES)
        way = self._connections.way_out if leaves else self._connections.way_in
        return await way(request.url).handle_async_request(request)


class Pool:
    """One service's connections to the others. Users share it, so it keeps no token and no cookie."""

    def __init__(self, trusted_cas: Sequence[Path] = (), inner_urls: Mapping[str, str] | None = None) -> None:
        self._connections = _Connections(trusted_cas)
        self.transport = Transport(self._connections, inner_urls or {}, outside=False)
        self.way_out = Transport(self._connections, inner_urls or {}, outside=True)
        self.client = self.client_with({})
        self.outside = self.client_with({}, outside=True)
        """For calls that leave the estate. Only these go through the environment's proxy."""

    def client_with(
        self, headers: dict[str, str], timeout: Timeout = _TIMEOUT, *, outside: bool = False
    ) -> AsyncClient:
        """A cheap view of the pool, for a library that takes headers only from its client. Never close it."""
        return AsyncClient(
            transport=self.way_out if outside else self.transport,
            headers=headers,
            cookies=_no_cookies(),
            timeout=timeout,
            trust_env=False,
        )

    async def aclose(self) -> None:
        await self._connections.aclose()


class _Relay(_Connections, httpx2.AsyncBaseTransport):
    """For the gateway, whose cost is mostly its HTTP client. Where there is no proxy, it takes the cheap transport."""

    async def handle_async_request(self, request: Request) -> Response:
        way = self.way_out(request.url)
        return await (self.way_in(request.url) if way is self.direct else way).handle_async_request(request)


def outside_client(trusted_cas: Sequence[Path], timeout: Timeout) -> AsyncClient:
    """A client for hosts outside the estate, which honours the environment's proxy settings."""
    return AsyncClient(transport=_Relay(trusted_cas), cookies=_no_cookies(), timeout=timeout)


def leaving(outside: bool) -> dict[str, bool]:
    """The `extensions` of one request that leaves the estate, on a client that otherwise stays inside."""
    return {_LEAVES: outside}


def bearer(token: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {token}"}


async def read_at_most(response: Response, limit: int) -> bytes | None:
    """The body of a streamed reply, or None if it is longer."""
    content = bytearray()
    async for chunk in response.aiter_bytes():
        content += chunk
        if len(content) > limit:
            return None
    return bytes(content)


class TooLong(httpx2.ReadError):
    pass


def cap(response: Response, limit: int, overran: Callable[[TooLong], object] = lambda _error: None) -> None:
    """Fail a reply that another library reads, once it is longer than `limit`."""
    inner = cast(httpx2.AsyncByteStream, response.stream)

    class Capped(httpx2.AsyncByteStream):
        async def __aiter__(self) -> AsyncIterator[bytes]:
            left = limit if response.headers.get("content-encoding", "identity") == "identity" else -1
            async for chunk in inner:
                if (left := left - len(chunk)) < 0:
                    overran(error := TooLong("The reply is too long."))
                    raise error
                yield chunk

        async def aclose(self) -> None:
            await inner.aclose()

    response.stream = Capped()


def mend(response: Response, change: Callable[[bytes], bytes]) -> None:
    """Change a reply before another library reads it: each line of a stream of events, or else the whole."""
    inner, in_lines = (
        cast(httpx2.AsyncByteStream, response.stream),
        "event-stream" in response.headers.get("content-type", ""),
    )

    class Mended(httpx2.AsyncByteStream):
        async def __aiter__(self) -> AsyncIterator[bytes]:
            held = bytearray()
            async for chunk in inner:
                held += chunk
                if in_lines and b"\n" in chunk:
                    *lines, held = held.split(b"\n")
                    yield b"".join(change(bytes(line)) + b"\n" for line in lines)
            yield change(bytes(held))

        async def aclose(self) -> None:
            await inner.aclose()

    response.stream = Mended()


def never_sent(error: BaseException) -> bool:
    """Whether a request is sure not to have left this process."""
    return isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.PoolTimeout)


def _no_cookies() -> CookieJar:
    return CookieJar(DefaultCookiePolicy(allowed_domains=[]))


@cache
def trust(trusted_cas: tuple[Path, ...]) -> ssl.SSLContext:
    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    for file in trusted_cas:
        try:
            context.load_verify_locations(file)
        except OSError as error:
            raise InvalidEstate(f"trusted_cas: {file} is not a readable PEM file ({error.strerror}).") from None
    return context


def refusal(response: Response) -> LocumError:
    """The error in a reply, in Locum's shape or in OAuth's."""
    kind = error_for(response.status_code)
    try:
        body = response.json()
        if isinstance(body["error"], str):
            return kind(body.get("error_description", body["error"]), code=body["error"])
        return kind(body["error"]["message"], code=body["error"]["code"])
    except (ValueError, KeyError, TypeError):
        kind = Unavailable if response.status_code in (502, 504) else kind  # A proxy has found no replica.
        return kind(f"{response.url.host} answered with HTTP {response.status_code}.")
