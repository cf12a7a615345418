"""What an agent is given for one message, and what it gives back."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Protocol

from a2a.types import Artifact, Message

from locum.auth.claims import Caller
from locum.contract.answer import Reply
from locum.contract.base import JsonObject


@dataclass(frozen=True)
class Job:
    caller: Caller
    task_id: str
    context_id: str
    message: Message
    memo: JsonObject
    """What the work left when it parked this task; empty for a new task."""
    progress: Callable[[str], None]
    referenced: JsonObject
    """The memo of the earlier task that a new one refers to, if there is one."""


@dataclass(frozen=True)
class Outcome:
    reply: Reply
    memo: JsonObject = field(default_factory=dict)
    artifacts: tuple[Artifact, ...] = ()
    """For a task that completes: these, in place of the one that is made from the reply."""
    taskless: bool = False
    """Nothing was done, so a client that waits is given a message in place of a task."""


Work = Callable[[Job], Awaitable[Outcome]]
Undo = Callable[[Caller, JsonObject], Awaitable[None]]
"""Take back what a parked task's memo says is open. It raises `Conflict` if that is too late."""


class Awaited(Protocol):
    """Tasks that are parked on an approval. Identity decides what becomes of them, and no message does."""

    async def refresh(self, approval_id: str) -> object:
        """Settle them, if the approval has ended."""

    async def withdraw(self, approval_id: str) -> object:
        """End the approval, unless it has been decided, and settle them."""
