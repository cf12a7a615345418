"""The audit log's entries. Each one's hash covers the one before it."""

from collections.abc import Iterable

from pydantic import AwareDatetime, ConfigDict, Field

from locum.contract.action import digest_of
from locum.contract.approval import State
from locum.contract.base import Frozen, Identifier, JsonObject
from locum.contract.errors import LocumError

FIRST_PREVIOUS = "0" * 64


class AuditEntry(Frozen):
    model_config = ConfigDict(extra="forbid")

    sequence: int
    at: str
    event: str
    user: str | None
    agent: str | None
    turn_id: str | None
    details: JsonObject
    previous: str
    hash: str


class AuditPage(Frozen):
    entries: tuple[AuditEntry, ...]
    arguments: dict[str, JsonObject] = Field(default_factory=dict)
    """Those of the approvals that the entries name. They are no part of the log, so that they can be erased."""


class WriteQuery(Frozen):
    record: str | None = Field(default=None, max_length=200)
    """A whole value among a write's arguments or its outcome's facts, or a part of a name."""
    tool: str | None = Field(default=None, max_length=200)
    person: str | None = Field(default=None, max_length=200)
    """Its requester, or one of its approvers."""
    state: State | None = None
    since: AwareDatetime | None = None
    until: AwareDatetime | None = None
    after: Identifier | None = None
    """The last approval of the page before."""
    limit: int = Field(default=200, ge=1, le=1000)


class ToolRefusal(Frozen):
    """What a tool server tells identity of a call that it has refused."""

    tool: str = Field(max_length=128)
    code: str = Field(max_length=64)


class BrokenChain(LocumError):
    code = "audit_broken"


def entry_hash(fields: JsonObject) -> str:
    return digest_of({name: value for name, value in fields.items() if name != "hash"})


def verify_chain(entries: Iterable[AuditEntry], known_hash: str | None = None) -> tuple[int, str]:
    """The number of entries and the last hash. `known_hash`, noted earlier, shows that nothing was cut or redone."""
    count, last, met = 0, FIRST_PREVIOUS, known_hash in (None, FIRST_PREVIOUS)
    for count, entry in enumerate(entries, start=1):
        if entry.sequence != count:
            raise BrokenChain(f"Entry {count} of the audit log is missing.")
        if entry.hash != entry_hash(entry.model_dump()):
            raise BrokenChain(f"Entry {count} of the audit log has been changed.")
        if entry.previous != last:
            raise BrokenChain(f"Entry {count} of the audit log does not follow from the one before it.")
        last, met = entry.hash, met or entry.hash == known_hash
    if not met:
        raise BrokenChain("No entry has that hash, so the audit log has been cut short or written again.")
    return count, last
