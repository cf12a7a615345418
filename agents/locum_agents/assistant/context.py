"""What a turn works with. It travels in LangGraph's runtime context, which is never checkpointed."""

import asyncio
import time
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from langchain_core.language_models import BaseChatModel

from locum.auth.claims import Caller
from locum.auth.client import IdentityClient
from locum.auth.credentials import Credentials
from locum.contract.errors import LocumError
from locum.contract.events import TurnEvent
from locum.contract.turn import TurnRequest
from locum.service.http import Pool
from locum_agents.assistant.directory import Directories, Directory
from locum_agents.assistant.halt import Halt
from locum_agents.assistant.leases import TurnRecord
from locum_agents.assistant.models import Models
from locum_agents.assistant.threads import Threads

T = TypeVar("T")


@dataclass(frozen=True)
class TurnContext:
    turn: TurnRecord
    credentials: Credentials
    scopes: frozenset[str]
    """The user's scopes, known so as not to offer or ask what would be refused. Specialists enforce them."""
    limited_to: Mapping[str, str]
    directory: Directory
    threads: Threads
    pool: Pool
    models: Models
    halt: Halt
    emit: Callable[[TurnEvent], None]
    detach: Callable[[Coroutine[Any, Any, None]], object]
    """Run something that the turn need not wait for."""
    started: float = field(default_factory=time.monotonic)

    def elapsed_ms(self) -> int:
        return round((time.monotonic() - self.started) * 1000)

    async def with_model(self, work: Callable[[BaseChatModel], Coroutine[Any, Any, T]], max_tokens: int) -> T:
        """A stop or the time limit cancels the work, which closes its request."""
        model = self.models.chat(self.pool, self.credentials, max_tokens=max_tokens, temperature=0)
        try:
            async with asyncio.timeout(self.models.seconds):
                return await self.halt.unless_halted(work(model))
        except TimeoutError:
            message = f"The chat model did not answer within {self.models.seconds:g} seconds."
            raise LocumError(message, code="model_unavailable") from None


@dataclass(frozen=True)
class Means:
    """What all turns share."""

    threads: Threads
    directories: Directories
    identity: IdentityClient
    pool: Pool
    models: Models
    tasks: set[asyncio.Task[Any]] = field(default_factory=set)
    """Work that goes on when its client has left."""

    def detach(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        self.tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self.tasks.discard)
        return task

    async def context(
        self, caller: Caller, request: TurnRequest, turn: TurnRecord, halt: Halt, emit: Callable[[TurnEvent], None]
    ) -> TurnContext:
        started, credentials = time.monotonic(), Credentials(self.identity, caller, turn.id, dry_run=request.dry_run)
        rights = await credentials.rights()
        directory = await self.directories.at(rights.catalogue_version)
        shared = (directory, self.threads, self.pool, self.models)
        return TurnContext(
            turn, credentials, rights.scopes, rights.limited_to, *shared, halt, emit, self.detach, started
        )
