"""The one tool call that a person is asked to approve."""

import hashlib
from typing import Any, Literal

import rfc8785
from pydantic import ConfigDict, Field

from locum.contract.base import Frozen, JsonObject
from locum.contract.errors import InvalidInput
from locum.contract.origin import Origins

MAX_ACTION_BYTES = 8 * 1024
MASK = "********"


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


class Proposal(Frozen):
    """An action with its secret arguments masked, and who would have to approve it."""

    action: Action
    origins: Origins = Field(default_factory=dict)
    """Where the agent says that each argument came from. They are no part of the action or of its digest."""
    approver_role: str | None = None
    """Null when the requester approves. Otherwise a holder of this role does, who is not the requester."""


class Authorization(Frozen):
    """RFC 9396 section 2: the entry of `authorization_details` that binds a token to an approved action."""

    type: Literal["urn:locum:action"] = "urn:locum:action"
    approval_id: str
    action: Action
    masked: tuple[str, ...] = ()
    """Fields whose values must not be quoted in a message."""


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
