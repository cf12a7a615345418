"""Writes as an auditor takes them away: one row each, as CSV."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterable
from datetime import datetime

from locum.contract.approval import Approval
from locum.contract.text import one_line

# A spreadsheet that parts cells at semicolons would begin one there.
_FORMULA = re.compile(r"(^|;)(?=[\s\"]{0,64}[=+\-@\uff1d\uff0b\uff0d\uff20])|^(?=\s)")


def _moment(at: datetime | None) -> str:
    return at.isoformat(timespec="seconds") if at else ""


_COLUMNS: dict[str, Callable[[Approval], str | None]] = {
    "Asked at": lambda write: _moment(write.created_at),
    "Action": lambda write: write.title,
    "Tool": lambda write: write.action.name,
    "Arguments": lambda write: json.dumps(write.action.arguments, ensure_ascii=False),
    "Names": lambda write: ", ".join(value.name for value in write.values if value.name),
    "Precondition": lambda write: json.dumps(write.action.precondition, ensure_ascii=False),
    "Conditions": lambda write: " ".join(write.conditions),
    "Requester": lambda write: write.requester,
    "Requester's words": lambda write: write.said,
    "Reason": lambda write: write.reason,
    "Agents": lambda write: " > ".join(write.via),
    "First approver": lambda write: write.first_approver,
    "Decided by": lambda write: write.decided_by,
    "Decided at": lambda write: _moment(write.decided_at),
    "Comment": lambda write: write.comment,
    "State": lambda write: write.state,
    "Ended at": lambda write: _moment(write.settled_at),
    "Outcome": lambda write: write.outcome.message if write.outcome else None,
    "Approval": lambda write: write.id,
    "Turn": lambda write: write.turn_id,
    "Digest": lambda write: write.digest,
}


def as_csv(writes: Iterable[Approval], *, headed: bool = True) -> str:
    """No cell can run as a formula: one that could begin one gains an apostrophe."""
    rows = ([_FORMULA.sub(r"\g<0>'", one_line(cell(write) or "")) for cell in _COLUMNS.values()] for write in writes)
    csv.writer(sheet := io.StringIO()).writerows([*([list(_COLUMNS)] if headed else []), *rows])
    return sheet.getvalue()
