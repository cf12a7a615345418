"""The transport between services, and to the gateway's models. It takes under half the CPU of the library's own."""

import ssl
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager

import aiohttp
import httpx2
from yarl import URL

MAX_HEADER_BYTES = 64 * 1024

# A failure to connect is told from all others, since only then is a request sure not to have been sent.
_FAILURES: dict[type[Exception], type[httpx2.RequestError]] = {
    aiohttp.ConnectionTimeoutError: httpx2.ConnectTimeout,
    aiohttp.ClientConnectorError: httpx2.ConnectError,
    aiohttp.InvalidURL: httpx2.ConnectError,
    TimeoutError: httpx2.ReadTimeout,
    aiohttp.ClientError: httpx2.ReadError,
    aiohttp.http.HttpProcessingError: httpx2.RemoteProtocolError,
}


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except tuple(_FAILURES) as error:
        raise next(ours for theirs, ours in _FAILURES.items() if isinstance(error, theirs))(str(error)) from error


class _Body(httpx2.AsyncByteStream):
    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self._response = response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        with _translated():
            while chunk := await self._response.content.readany():
                yield chunk

    async def aclose(self) -> None:
        self._response.release()


class Wire(httpx2.AsyncBaseTransport):
    def __init__(self, trust: ssl.SSLContext, keep_alive_seconds: float) -> None:
        self._trust = trust
        self._keep_alive_seconds = keep_alive_seconds
        self._session: aiohttp.ClientSession | None = None

    def _opened(self) -> aiohttp.ClientSession:
        """A session belongs to the event loop on which it is made."""
        self._session = self._session or aiohttp.ClientSession(
            # With no cache of names, a replica that has moved is found at once.
            connector=aiohttp.TCPConnector(
                ssl=self._trust, limit=0, keepalive_timeout=self._keep_alive_seconds, use_dns_cache=False
            ),
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            skip_auto_headers=["Content-Type", "Accept-Encoding"],
            max_field_size=MAX_HEADER_BYTES,
        )
        if self._session.closed:
            raise httpx2.ConnectError("The service is stopping.")
        return self._session

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        limits, content = request.extensions.get("timeout", {}), await request.aread()
        with _translated():
            response = await self._opened().request(
                request.method,
                URL(str(request.url), encoded=True),
                headers=request.headers.multi_items(),
                data=content or None,
                allow_redirects=False,
                timeout=aiohttp.ClientTimeout(connect=limits.get("connect"), sock_read=limits.get("read")),
            )
        return httpx2.Response(response.status, headers=response.raw_headers, stream=_Body(response))

    async def aclose(self) -> None:
        if self._session:
            await self._session.close()
