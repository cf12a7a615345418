"""A served connection, with the two limits that the server's own lacks."""

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_HEAD_BYTES = 256 * 1024
GOODBYE_SECONDS = 1


class BoundedConnection(HttpToolsProtocol):
    _head_bytes: int | None = 0

    def data_received(self, data: bytes) -> None:
        """The parser would keep reading a request's head for as long as it goes on."""
        super().data_received(data)
        if self._head_bytes is not None:
            self._head_bytes += len(data)
            if self._head_bytes > MAX_HEAD_BYTES and not self.transport.is_closing():
                self.transport.write(b"HTTP/1.1 431 Request Header Fields Too Large\r\nconnection: close\r\n\r\n")
                self.transport.close()

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        super().on_headers_complete()

    def on_message_begin(self) -> None:
        self._head_bytes = 0
        super().on_message_begin()

    def shutdown(self) -> None:
        """Closing TLS waits for the client's reply, and a client does not read a connection that is idle."""
        super().shutdown()
        if self.scheme == "https" and self.transport.is_closing():
            self.loop.call_later(GOODBYE_SECONDS, self.transport.abort)
