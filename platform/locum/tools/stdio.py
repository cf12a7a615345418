"""An MCP server that runs as a child of its specialist, and is started again if it ends."""

import asyncio
import logging
import os
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, TextIO, TypeVar

from mcp import Client, MCPError, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp_types import INVALID_PARAMS, METHOD_NOT_FOUND

from locum.contract.errors import InvalidEstate, LocumError, Unavailable
from locum.estate.config.hosted import ToolServerEntry
from locum.estate.secrets import secret_in
from locum.service.logs import replaced_in
from locum.tools.failures import NotSent, Refused, quoted

log = logging.getLogger(__name__)
T = TypeVar("T")

START_SECONDS = 60
"""A launcher may first have to download the server."""
MAX_PAUSE_SECONDS = 10


class Program:
    def __init__(self, name: str, entry: ToolServerEntry, folder: Path) -> None:
        self._name = name
        self._entry = entry
        self._folder = folder
        self._client: Client | None = None
        self._ready = asyncio.Event()
        self._ended = asyncio.Event()
        self._last_words = ""
        self.secrets: list[str] = []
        """The values of the variables that it is passed, which it may echo."""

    async def run(self) -> None:
        pause = 0.1
        while True:
            started = time.monotonic()
            try:
                async with self.connected() as self._client:
                    self._ready.set()
                    await self._ended.wait()
                    self._ready.clear()
                log.warning("%s has ended, and will be started again", self._name)
            except LocumError as error:
                log.warning("%s", error.message)
            finally:
                self._ready.clear()
            pause = 0.1 if time.monotonic() > started + 60 else min(2 * pause, MAX_PAUSE_SECONDS)
            await asyncio.sleep(pause)

    async def use(self, work: Callable[[Client], Awaitable[T]]) -> T:
        try:
            async with asyncio.timeout(self._entry.seconds):
                await self._ready.wait()
        except TimeoutError:
            raise NotSent(f"The tool server {self._name} is not running. Its specialist's log says why.") from None
        assert self._client is not None
        client, ended = self._client, self._ended
        try:
            async with asyncio.timeout(self._entry.seconds):
                return await work(client)
        except Exception as error:  # noqa: BLE001 - the SDK raises many kinds
            log.info("A call to %s failed: %s", self._name, self.discreet(repr(error)))
            if isinstance(error, MCPError) and error.code in (INVALID_PARAMS, METHOD_NOT_FOUND):
                raise Refused(f"{self._name} refused the call{quoted(self.discreet(error.message))}") from None
        if not await _answers(client):
            self._gone(ended)
        raise Unavailable(f"The tool server {self._name} did not answer.")

    def discreet(self, value: T) -> T:
        for secret in self.secrets:
            value = replaced_in(value, secret)
        return value

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[Client]:
        """One run of it. Raises `InvalidEstate` if it does not start."""
        command, *arguments = self._entry.command
        asked = StdioServerParameters(command=command, args=arguments, env=self._environment(), cwd=self._folder)
        self._ended, self._last_words, has_started = asyncio.Event(), "", False
        try:
            async with (
                self._errors(self._ended) as errors,
                asyncio.timeout(START_SECONDS) as waiting,
                Client(self._spawned(asked, errors), validate_tool_results=False, cache=None) as client,
            ):
                waiting.reschedule(None)
                has_started = True
                yield client
        except Exception as error:  # noqa: BLE001 - the SDK raises many kinds, alone and in groups
            while isinstance(error, ExceptionGroup):
                error = error.exceptions[0]
            if has_started:
                raise error if isinstance(error, LocumError) else Unavailable(f"{self._name} has failed.") from None
            why = f"it does not speak MCP on its standard input and output{quoted(self._last_words)}"
            if isinstance(error, OSError) and error.strerror:
                why = f"{command} cannot be run ({error.strerror})."
            raise InvalidEstate(f"{self._name} does not start: {why}") from None

    @asynccontextmanager
    async def _spawned(self, asked: StdioServerParameters, errors: TextIO) -> AsyncIterator[Any]:
        async with stdio_client(asked, errors) as streams:
            errors.close()  # Only the child holds it now, so it ends when the child does.
            yield streams

    @asynccontextmanager
    async def _errors(self, ended: asyncio.Event) -> AsyncIterator[TextIO]:
        """A pipe for its standard error, which goes to the log."""
        reading, writing = os.pipe()
        reader, loop = asyncio.StreamReader(), asyncio.get_running_loop()
        pipe, _ = await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), os.fdopen(reading, "rb"))

        async def relay() -> None:
            while True:
                with suppress(ValueError):  # A line that is too long is left out.
                    if not (line := await reader.readline()):
                        return self._gone(ended)
                    if said := self.discreet(line.decode(errors="replace")).strip():
                        self._last_words = (
                            said
                            if "error" in said.lower() or "error" not in self._last_words.lower()
                            else self._last_words
                        )
                        log.info("%s: %r", self._name, said[:1000])

        relaying = asyncio.create_task(relay())
        try:
            with os.fdopen(writing, "w") as errors:
                yield errors
        finally:
            await asyncio.wait([relaying], timeout=0.5)
            relaying.cancel()
            pipe.close()

    def _gone(self, ended: asyncio.Event) -> None:
        if ended is self._ended:
            self._ready.clear()
        ended.set()

    def _environment(self) -> dict[str, str]:
        """The SDK adds HOME, LOGNAME, SHELL, TERM and USER. Programs that are installed beside Locum are found too."""
        named = [each.partition("=") for each in self._entry.env]
        passed = {name: secret_in(name, self._name) for name, equals, _ in named if not equals}
        self.secrets = list(passed.values())
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)])
        return {"PATH": path} | passed | {name: value for name, equals, value in named if equals}


async def _answers(client: Client) -> bool:
    """One slow call is no reason to end the others."""
    with suppress(Exception):
        async with asyncio.timeout(5):
            return await client.list_tools() is not None
    return False
