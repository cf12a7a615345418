"""The one tool call that a person is asked to approve."""

import hashlib
from typing import Annotated, Any, Literal

import rfc8785
from pydantic import ConfigDict, Field

from locum.contract.base import Frozen, JsonObject, TimeZone
from locum.contract.errors import InvalidInput
from locum.contract.origin import Origin, Origins
from locum.contract.text import with_article

MAX_ACTION_BYTES = 8 * 1024


class Action(Frozen):
    model_config = ConfigDict(extra="forbid")

    tool_server: str = Field(max_length=64)
    tool: str = Field(max_length=128)
    arguments: JsonObject
    precondition: JsonObject = Field(default_factory=dict)
    """Fields of the record as the skill saw them. If one has changed, the action fails."""

    @property
    def name(self) -> str:
        return f"{self.tool_server}.{self.tool}"


Position = Annotated[tuple[Annotated[int, Field(ge=-1, le=10**9)], ...], Field(max_length=8)]
"""The writes of a turn are shown and run in the order of these."""


class Premise(Frozen):
    """A read that a write's condition rests on."""

    skill: str = Field(max_length=200)
    """As `agent.skill`."""
    arguments: JsonObject


class Proviso(Frozen):
    """The conditions under which a write was asked for. Identity has them asked again just before it runs."""

    premises: tuple[Premise, ...] = Field(max_length=64)
    """The only reads that may be made for it."""
    plan: str = Field(max_length=32_000)
    """The steps that decide it, as JSON."""
    timezone: TimeZone = "UTC"


class Labelled(Frozen):
    """One value on a card. `name` and `origin` are the agent's claims, and the rest is from the action."""

    label: str
    value: str
    before: str | None = None
    difference: str | None = None
    """Between two numbers, as in `down 500`."""
    name: str | None = None
    origin: Origin | None = None


class Proposal(Frozen):
    """An action with its secret arguments masked, and who would have to approve it."""

    action: Action
    origins: Origins = Field(default_factory=dict)
    """Where the agent says that each argument came from. They are no part of the action or of its digest."""
    approver_role: str | None = None
    """Null when the requester approves. Otherwise a holder of this role does, who is not the requester."""
    second_approver_role: str | None = None
    """If a holder of this role must approve afterwards."""
    title: str = ""
    values: tuple[Labelled, ...] = ()
    unchanged: tuple[Labelled, ...] = ()
    """The rest of the precondition."""
    conditions: tuple[str, ...] = ()
    said: str = ""
    """The requester's words, as the agent reports them."""
    warnings: tuple[str, ...] = ()
    """The agent's."""

    def decided_for(self, requester: str, first_approver: str | None = None) -> str:
        """Who must approve it."""
        others = " and ".join(dict.fromkeys(filter(None, [requester, first_approver])))
        first = f"{with_article(self.approver_role)} other than {others}" if self.approver_role else requester
        return f"{first}, and then {with_article(self.second_approver_role)}" if self.second_approver_role else first


class Authorization(Frozen):
    """RFC 9396 section 2: the entry of `authorization_details` that binds a token to an approved action."""

    type: Literal["urn:locum:action"] = "urn:locum:action"
    approval_id: str
    action: Action
    masked: tuple[str, ...] = ()
    """Fields whose values must not be quoted in a message."""
    called_off: str | None = None
    """Why it may no longer run. The token is then good only for learning whether it has run already."""


def canonical(value: Any) -> bytes:
    """RFC 8785."""
    try:
        return rfc8785.dumps(value)
    except (rfc8785.CanonicalizationError, RecursionError, UnicodeError):
        raise InvalidInput("A value has no exact form in JSON; send very large numbers as text.") from None


def digest_of(value: Any) -> str:
    return hashlib.sha256(canonical(value)).hexdigest()


def action_digest(user: str, agent: str, action: Action) -> str:
    return digest_of({"user": user, "agent": agent, "action": action.model_dump()})
