"""The audit log's entries. Each one's hash covers the one before it."""

from collections.abc import Iterable

from pydantic import ConfigDict

from locum.contract.action import digest_of
from locum.contract.base import Frozen, JsonObject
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
