"""The registry's entries as the admin API shows them, and what an estate holds about one user."""

import json
from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from pydantic import ConfigDict, Field

from locum.contract.action import digest_of
from locum.contract.base import Frozen, JsonObject
from locum.contract.errors import InvalidInput
from locum.contract.skill import SkillSchema

Kind = Literal["agents", "tool_servers", "scopes", "roles", "users", "rules"]
KINDS: tuple[Kind, ...] = ("agents", "tool_servers", "scopes", "roles", "users", "rules")
Source = Literal["file", "api", "both"]
PERSONAL_DATA_PATH = "/v1/personal-data"
MEMORIES_PATH = f"{PERSONAL_DATA_PATH}/memories"
"""On each service. With the service's URL in front, it is also the audience of identity's tokens for it."""
EXPORT_SCOPE, ERASE_SCOPE = "export", "erase"
MIN_PASSWORD, MAX_PASSWORD = 12, 256


def path_of(kind: Kind) -> str:
    return f"/v1/{kind.replace('_', '-')}"


def check_password(password: str) -> None:
    if not MIN_PASSWORD <= len(password) <= MAX_PASSWORD:
        raise InvalidInput(f"A password has {MIN_PASSWORD} to {MAX_PASSWORD} characters.")


class Entry(Frozen):
    name: str
    source: Source
    """`both` for an entry of the file that the API has changed."""
    settings: JsonObject
    """As in `locum.yaml`, without the defaults."""
    warnings: tuple[str, ...] = Field(default=(), exclude_if=lambda given: not given)

    @property
    def version(self) -> str:
        """A change that names an older one is refused."""
        return digest_of(self.settings)


class CardChange(Frozen):
    digest: str
    difference: tuple[str, ...]
    faults: tuple[str, ...] = ()
    """Why the new card would be refused."""


class AgentView(Entry):
    url: str
    state: Literal["ready", "needs_secret", "unreachable", "waiting", "refused", "disabled"]
    """`waiting` and `refused` have no card pinned."""
    problem: str | None = None
    description: str = ""
    skills: tuple[SkillSchema, ...] = ()
    signed_by: str | None = None
    """The thumbprint (RFC 7638) of the key that signed the pinned card."""
    change: CardChange | None = None
    """How the card that the agent now serves differs from the pinned one."""
    warnings: tuple[str, ...] = ()
    playbooks: tuple[str, ...] = ()
    """Those that need it."""
    client_id: str | None = None
    client_secret: str | None = Field(default=None, repr=False)
    """Only in the reply that issues it."""

    def with_examples(self, skill: str, requests: Sequence[str]) -> JsonObject:
        """Its `examples` setting, with these for one skill."""
        names, given = [each.name for each in self.skills], self.settings.get("examples", {})
        if skill not in (*names, *given):
            raise InvalidInput(f"{self.name} has no skill named {skill[:80]}; it has {', '.join(names) or 'none'}.")
        changed = given | {skill: [each.strip() for each in requests if each.strip()]}
        return {name: examples for name, examples in changed.items() if examples}


class Refresh(Frozen):
    model_config = ConfigDict(extra="forbid")

    digest: str | None = None
    """The card that the admin has looked at. Any other is refused."""


class Rotation(Frozen):
    model_config = ConfigDict(extra="forbid")

    keep_seconds: float = Field(default=0, ge=0, le=7 * 86_400)
    """How long the old secret goes on working."""


class Account(Frozen):
    """The person who is signed in."""

    user: str
    id: str = ""
    """Nobody else ever has it, even if they are given the same name."""
    has_password: bool = True
    name: str | None
    provider: str | None
    roles: tuple[str, ...]
    scopes: tuple[str, ...]


class PersonalKey(Frozen):
    id: str
    label: str
    created_at: datetime
    expires_at: datetime
    used_at: datetime | None
    key: str | None = Field(default=None, repr=False)
    """Only in the reply that makes it."""


class Reach(Frozen):
    """What the exchange policy lets one agent get tokens for."""

    agent: str
    agents: tuple[str, ...]
    tool_servers: dict[str, tuple[str, ...]]
    """Each with the scopes that the agent could hold there."""
    models: bool


class Trial(Frozen):
    """A write that is not proposed, to learn who would have to approve it."""

    model_config = ConfigDict(extra="forbid")

    tool: str = Field(max_length=190)
    arguments: JsonObject = Field(default_factory=dict)
    precondition: JsonObject = Field(default_factory=dict)
    requester: str | None = Field(default=None, max_length=200)


class Approvers(Frozen):
    summary: str
    rule: str | None = None
    first: tuple[str, ...] = ()
    second: tuple[str, ...] | None = None
    seconds: float | None = None


class Ability(Frozen):
    """Something that can be done through one agent, and by whom."""

    key: str
    what: str
    agent: str
    scope: str
    roles: tuple[str, ...]
    users: tuple[str, ...]
    approval: tuple[str, ...] | None
    """For a write, who approves it under each rule that can apply."""


class OwnAccount(Frozen):
    """A person's, at an outside system."""

    name: str
    label: str
    by: Literal["oauth", "token"]
    hint: str
    since: datetime | None
    """Null while it is not connected."""


class Remembered(Frozen):
    namespace: tuple[str, ...]
    key: str
    value: JsonObject
    created_at: datetime
    updated_at: datetime

    @property
    def words(self) -> str:
        only = next(iter(self.value.values()), None)
        return only if len(self.value) == 1 and isinstance(only, str) else json.dumps(self.value, ensure_ascii=False)


class AllRemembered(Frozen):
    agents: dict[str, tuple[Remembered, ...]]
    unreachable: tuple[str, ...]


class Export(Frozen):
    user: str
    services: dict[str, JsonObject]
    not_asked: tuple[str, ...]
    """Foreign agents and tool servers, whose data is their own."""


class Erasure(Frozen):
    user: str
    services: dict[str, dict[str, int]]
    """How many of each kind of thing were erased."""
    not_asked: tuple[str, ...]
