"""What a task remembers while it waits for the person."""

from typing import Any

from pydantic import BaseModel, Field
from pydantic_core import to_jsonable_python

from locum.contract.action import Action, Proviso
from locum.contract.answer import Answer, Question, Reply
from locum.contract.approval import Entered
from locum.contract.base import Frozen, JsonObject
from locum.contract.origin import Origin, Origins
from locum.contract.skill import SkillCall
from locum.service.logs import without_tokens_in


class PeerQuestion(Frozen):
    agent: str
    reads_the_reply: bool
    """It wants an argument and offers no choice. Only the peer has that argument's schema."""


class Pending(Frozen):
    """A proposal of a conversation, whose end the skill has not been told of."""

    key: str | None
    """The call of its graph that it came from."""
    action: Action
    origins: Origins
    message: str
    further: tuple[Entered, ...] = ()
    proviso: Proviso | None = None


class Kept(BaseModel):
    """What a skill has come to so far. When its task goes on, it runs again from its top with this."""

    text: str
    notes: JsonObject = Field(default_factory=dict)
    tasks: dict[str, str] = Field(default_factory=dict)
    """For each call to a peer that asked the user something, the peer's task."""
    questions: dict[str, PeerQuestion] = Field(default_factory=dict)
    checkpoints: list[tuple[str, str]] = Field(default_factory=list)
    found: dict[str, Origin] = Field(default_factory=dict)
    """The values that its look-ups gave. A graph that goes on does not look them up again."""
    waiting: str | None = None
    """The question or the write that it stopped at."""
    replies: dict[str, str] = Field(default_factory=dict)
    outcomes: dict[str, JsonObject] = Field(default_factory=dict)
    names: dict[str, dict[str, str]] = Field(default_factory=dict)
    """Of the things that its graph has read about, for the wording of a proposal."""

    # The rest is for a skill that holds the conversation. `text` is then the latest message.
    said: list[str] = Field(default_factory=list)
    number: int = 0
    """Of the latest message."""
    heard: dict[str, int] = Field(default_factory=dict)
    """For each of its graphs, the number of the last message that it was given."""
    pending: dict[str, Pending] = Field(default_factory=dict)
    earlier: dict[str, JsonObject] = Field(default_factory=dict)
    """The results of the writes at which the message before left its graph."""
    news: list[JsonObject] = Field(default_factory=list)
    """The other proposals that have ended since the message before."""
    handed_back: bool = False

    @property
    def words(self) -> str:
        """All that the user has said."""
        return "\n".join([*self.said, self.text, *self.replies.values()])

    def parked(self, waiting: str | None) -> "Kept":
        kept = self.model_dump(exclude={"checkpoints"}) | {"waiting": waiting}
        return Kept(**without_tokens_in(to_jsonable_python(kept)), checkpoints=self.checkpoints)


class Asked(Frozen):
    call: SkillCall
    question: Question
    message: str
    dry_run: bool = False
    """A request that began as a dry run stays one."""
    alternatives: tuple[SkillCall, ...] = ()
    """When the question is which of several corrections was meant: the call for each choice."""
    replaces: str | None = None
    kept: Kept | None = None
    """Set if the skill holds the conversation."""

    @property
    def reply(self) -> Reply:
        question, holds = self.question, self.kept is not None and not self.kept.handed_back
        return Reply(
            message=self.message, needs_the_user=True, choices=question.choices, asks_for=question.argument, holds=holds
        )


class Held(Frozen):
    """What any task of a conversation has in its memo, whether it has ended or parked."""

    call: SkillCall
    kept: Kept


class Proposed(Frozen):
    call: SkillCall
    approval_id: str
    said: str = ""
    """The user's words, for when it is proposed again."""
    drafts: tuple[str, ...] = ()
    """Of a set: each action's digest, so that one which has been carried out is not proposed again."""
    done: tuple[str, ...] = ()
    """Those that were left out for that reason."""
    kept: Kept | None = None
    """Set if a graph goes on once the approval has ended, or the skill holds the conversation."""


class Paused(Frozen):
    """A task that waits for a fresh token, or for the reply to a question of its peer or its graph."""

    call: SkillCall
    kept: Kept
    dry_run: bool = False


class Asking(Exception):
    """Unwinds a skill whose peer or graph has a question for the user."""

    def __init__(self, key: str, question: Reply) -> None:
        self.key = key
        self.question = question


class HandingBack(Exception):
    """Unwinds a skill whose model leaves the latest message to the assistant."""


class Proposing(Exception):
    """Unwinds a skill whose graph has called a write tool."""

    def __init__(self, key: str, answer: Answer[Any], schema: JsonObject) -> None:
        self.key = key
        self.answer = answer
        self.schema = schema
        """Of the tool's arguments."""
