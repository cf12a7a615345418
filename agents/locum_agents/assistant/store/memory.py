"""What a thread remembers between turns. It has a fixed size, so a long thread costs no more than a short one.

It holds the user's own words, and facts with their types. It never holds an answer's text, which may have been planted.
"""

from itertools import takewhile

from pydantic import Field

from locum.contract.base import Frozen, JsonObject
from locum.plan.model import Ask, Errand, Plan
from locum.routing.names import Known
from locum_agents.assistant.store.findings import Finding

RECENT_TURNS = 8
MESSAGE_CHARACTERS = 1500
VALUE_CHARACTERS = 80
FINDINGS_CHARACTERS = 60_000
FORGOTTEN_AFTER = 6
MAX_SUMMARISED = 12
MAX_SUSPENDED = 4
MAX_REQUESTS = 12
MAX_DISPLACED = 3
MAX_LISTED = 100

ONLY_ONE = "len(found) == 1"
"""The test of a change to one thing, which a look-up has to find."""
IN_FULL = "show all"
"""Stands for the user's words in a call that is made again for the items that its message left out."""
LEFT_UNDONE, REMARK = "left_undone", "remark"
"""The reasons of what the assistant says by itself: of a part of the message, and otherwise."""


class Subject(Frozen):
    value: str | int
    said: bool
    """True if the user gave it. Only then can a rule make it a write's target."""
    age: int = 1
    beside: dict[str, str | int] = Field(default_factory=dict, exclude_if=lambda given: not given)
    """What its answer tied it to, such as a loan's member. When the thread turns to another, it is retired."""
    called: str = Field(default="", exclude_if=lambda given: not given)
    """The names that its answers held, by which a rule knows it. No model is shown them."""


class Recollection(Frozen):
    message: str
    requests: tuple[Errand, ...]
    findings: tuple[Finding, ...] = ()
    said: str = ""
    """What the planning model wrote for the user."""
    asked: bool = False
    answered_by: tuple[str, ...] = Field(default=(), exclude_if=lambda given: not given)
    """The skills whose answers were shown, where the plan was not made of plain requests."""
    unsettled: str = Field(default="", exclude_if=lambda given: not given)
    """The change that was not proposed, since the user has yet to say which item of a list it is for."""
    refused: Errand | None = Field(default=None, exclude_if=lambda given: not given)
    """The one change that its specialist turned down."""


class Holder(Frozen):
    """The skill that holds the conversation, or last did. Its latest task has its history."""

    skill: str
    arguments: JsonObject
    task_id: str
    active: bool


class Listing(Frozen):
    """A list that a later one has displaced. Its fields are those that `Memory` has for the last list."""

    listed: tuple[dict[str, str | int], ...]
    listed_by: str
    listed_as: tuple[str, ...]
    listed_for: dict[str, str | int]
    listed_age: int


class Memory(Frozen):
    subjects: dict[str, Subject] = Field(default_factory=dict)
    """What "it" and "them" may mean, by the name of the argument."""
    listed: tuple[dict[str, str | int], ...] = ()
    """The last list that was shown, for "the second one"."""
    listed_by: str = ""
    listed_as: tuple[str, ...] = ()
    """Each item's names, by which a rule can pick it. No model is shown them."""
    listed_for: dict[str, str | int] = Field(default_factory=dict)
    """The arguments that it was asked with."""
    listed_age: int = 0
    displaced: tuple[Listing, ...] = Field(default=(), exclude_if=lambda given: not given)
    known: tuple[Known, ...] = Field(default=(), exclude_if=lambda given: not given)
    """The records that answers have named. No model is shown them."""
    unfinished: tuple[Ask, ...] = ()
    """The calls that would give the rest of the lists that were last shown."""
    recent: tuple[Recollection, ...] = ()
    earlier: dict[str, int] = Field(default_factory=dict)
    """The summary of older turns: how often each skill was asked."""
    suspended: tuple[Plan, ...] = ()
    """Plans whose later steps wait for a person."""
    held: Holder | None = None
    language: str | None = None
    """The user's, if it is not that of the skills."""

    @property
    def idle_turns(self) -> int:
        """How many of the last turns have asked no skill anything."""
        return len(list(takewhile(lambda each: not (each.requests or each.answered_by), reversed(self.recent))))

    @property
    def awaits_a_reply(self) -> bool:
        """Whether the planning model has just asked something, so that only it can read what comes next."""
        return bool(self.recent) and self.recent[-1].asked
