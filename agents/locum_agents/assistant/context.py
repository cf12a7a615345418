"""What a turn works with. It travels in LangGraph's runtime context, which is never checkpointed."""

import time
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field
from typing import Any

from locum.auth.credentials import Credentials
from locum.contract.events import TurnEvent
from locum.service.http import Pool
from locum_agents.assistant.directory import Directory
from locum_agents.assistant.halt import Halt
from locum_agents.assistant.threads import Threads, TurnRecord


@dataclass(frozen=True)
class TurnContext:
    turn: TurnRecord
    credentials: Credentials
    scopes: frozenset[str]
    """The user's scopes, known so as not to offer or ask what would be refused. Specialists enforce them."""
    directory: Directory
    threads: Threads
    pool: Pool
    halt: Halt
    emit: Callable[[TurnEvent], None]
    detach: Callable[[Coroutine[Any, Any, None]], object]
    """Run something that the turn need not wait for."""
    started: float = field(default_factory=time.monotonic)

    def elapsed_ms(self) -> int:
        return round((time.monotonic() - self.started) * 1000)
