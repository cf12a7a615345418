"""What a turn works with. It travels in LangGraph's runtime context, which is never checkpointed."""

import asyncio
import time
from collections.abc import Callable, Coroutine, Mapping
from copy import copy
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, TypeVar
from zoneinfo import ZoneInfo

from langchain_core.language_models import BaseChatModel

from locum.auth.claims import Caller
from locum.auth.client import IdentityClient
from locum.auth.credentials import Credentials
from locum.contract.errors import LocumError
from locum.contract.events import TurnEvent
from locum.contract.turn import TurnRequest
from locum.contract.usage import Usage
from locum.service.fair_queue import FairQueue, Ticket
from locum.service.http import Pool
from locum_agents.assistant.catalogue import Directory
from locum_agents.assistant.directories import Directories
from locum_agents.assistant.models import Models
from locum_agents.assistant.store.leases import TurnRecord
from locum_agents.assistant.store.threads import Threads
from locum_agents.assistant.turn.halt import Halt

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
    timezone: str
    console: str | None
    """Its address, for links."""
    queue: FairQueue
    ticket: Ticket | None
    """Its slot in the queue, until its steps take over."""
    started: float = field(default_factory=time.monotonic)

    def elapsed_ms(self) -> int:
        return round((time.monotonic() - self.started) * 1000)

    def now(self) -> datetime:
        return datetime.now(ZoneInfo(self.timezone)).replace(microsecond=0)

    def metered_apart(self) -> "TurnContext":
        """With the same tokens, and a count of model calls that starts at nothing."""
        credentials = copy(self.credentials)
        credentials.usage = Usage()
        return replace(self, credentials=credentials)

    async def with_model(self, work: Callable[[BaseChatModel], Coroutine[Any, Any, T]]) -> T:
        """A stop or the time limit cancels the work, which closes its request."""
        model, seconds = self.models.chat(self.pool, self.credentials), self.models.settings.model_seconds
        try:
            async with asyncio.timeout(seconds):
                return await self.halt.unless_halted(work(model))
        except TimeoutError:
            message = f"The chat model did not answer within {seconds:g} seconds."
            raise LocumError(message, code="model_unavailable") from None


@dataclass(frozen=True)
class Means:
    """What all turns share."""

    threads: Threads
    directories: Directories
    identity: IdentityClient
    pool: Pool
    models: Models
    console: str | None
    queue: FairQueue
    tasks: set[asyncio.Task[Any]] = field(default_factory=set)
    """Work that goes on when its client has left."""

    def detach(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        self.tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self.tasks.discard)
        return task

    async def context(
        self,
        caller: Caller,
        request: TurnRequest,
        turn: TurnRecord,
        halt: Halt,
        emit: Callable[[TurnEvent], None],
        ticket: Ticket | None = None,
    ) -> TurnContext:
        started, credentials = time.monotonic(), Credentials(self.identity, caller, turn.id, dry_run=request.dry_run)
        rights = await credentials.rights(self.directories.audiences_for(request))
        directory = await self.directories.at(rights.catalogue_version)
        shared = (directory, self.threads, self.pool, self.models)
        timezone = request.timezone or self.models.settings.timezone
        return TurnContext(
            turn,
            credentials,
            rights.scopes,
            rights.limited_to,
            *shared,
            halt,
            emit,
            self.detach,
            timezone,
            self.console,
            self.queue,
            ticket,
            started,
        )
