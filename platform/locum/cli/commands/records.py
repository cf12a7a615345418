"""`locum audit` and `locum usage`."""

import json
from collections import deque
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path

from pydantic import ValidationError

from locum.cli.render.cards import in_brief
from locum.cli.render.terminal import remark, say, say_json
from locum.cli.session import Session
from locum.contract.approval import Approval, Approvals
from locum.contract.audit import AuditEntry, AuditPage, BrokenChain, verify_chain
from locum.contract.base import JsonObject
from locum.contract.errors import InvalidInput
from locum.contract.oauth import ADMIN_AUDIENCE, AUDIT_SCOPE, USAGE_SCOPE
from locum.contract.text import one_line
from locum.contract.usage import UsageReport, UsageRow
from locum.contract.write_sheet import as_csv

PAGE = 1000

Filters = dict[str, str | None]
_FIGURES = ("calls", "failed", "flagged", "tokens in", "tokens out", "cost")


def list_entries(home: Path | None, user: str | None, as_json: bool, filters: Filters, last: int | None) -> None:
    known: dict[str, JsonObject] = {}
    entries = deque(_stored(home, user, filters, known), maxlen=last)
    arguments = {key: known[key] for entry in entries if (key := entry.details.get("approval_id")) in known}
    if as_json:
        return say_json({"entries": [entry.model_dump() for entry in entries], "arguments": arguments})
    for entry in entries:
        who = " ".join(f"{name}={value}" for name in ("user", "agent", "turn_id") if (value := getattr(entry, name)))
        own = arguments.get(entry.details.get("approval_id", ""))
        details = json.dumps(entry.details | ({} if own is None else {"arguments": own}), ensure_ascii=False)
        say(one_line(f"{entry.sequence} {entry.at} {entry.event} {who} {details}"))
    return None if entries else remark("No entry matches.")


def list_writes(
    home: Path | None, user: str | None, form: str, filters: Filters, since: datetime | None, until: datetime | None
) -> None:
    """Days are this machine's."""
    days = {"since": since, "until": until and until + timedelta(days=1)}
    asked: JsonObject = {name: value for name, value in filters.items() if value} | {"limit": PAGE}
    asked |= {name: day.astimezone().isoformat() for name, day in days.items() if day}
    writes: list[Approval] = []
    with closing(Session.open(home, user, holding=AUDIT_SCOPE)) as session:
        while True:
            body = session.call("GET", "identity", "/v1/writes", ADMIN_AUDIENCE, params=asked)
            writes += (page := Approvals.model_validate(body).approvals)
            if len(page) < PAGE:
                break
            asked["after"] = page[-1].id
    if form == "json":
        return say_json({"writes": [write.model_dump(mode="json") for write in writes]})
    if form == "csv":
        return print(as_csv(writes), end="")
    for write in writes:
        by = ", then ".join(filter(None, [write.first_approver, write.decided_by])) or "nobody"
        people = f"asked by {write.requester} through {write.agent}, decided by {by}"
        say(one_line(f"{write.created_at.astimezone():%Y-%m-%d %H:%M}  {write.state:9}  {in_brief(write)}  ({people})"))
    return None if writes else remark("No write matches.")


def export(home: Path | None, user: str | None, filters: Filters) -> None:
    for entry in _stored(home, user, filters):
        print(json.dumps(entry.model_dump()))


def verify(home: Path | None, user: str | None, as_json: bool, file: Path | None, head: str | None) -> None:
    count, last = verify_chain(_exported(file) if file else _stored(home, user, {}), head)
    if as_json:
        say_json({"ok": True, "entries": count, "head": last})
    else:
        say(f"The chain of {count:,} entries is whole. Its head is {last}.")


def _stored(
    home: Path | None, user: str | None, filters: Filters, arguments: dict[str, JsonObject] | None = None
) -> Iterator[AuditEntry]:
    """`arguments` gains those of the approvals that the entries name."""
    asked: dict[str, object] = {name: value for name, value in filters.items() if value is not None}
    with closing(Session.open(home, user, holding=AUDIT_SCOPE)) as session:
        while True:
            body = session.call("GET", "identity", "/v1/audit", ADMIN_AUDIENCE, params=asked | {"limit": PAGE})
            if arguments is not None:
                arguments |= body.get("arguments", {})
            yield from (page := AuditPage.model_validate(body).entries)
            # Signing in adds an entry, so a reader who waited for an empty page would never end.
            if len(page) < PAGE:
                return
            asked["after"] = page[-1].sequence


def _exported(file: Path) -> Iterator[AuditEntry]:
    try:
        with file.open(encoding="utf-8-sig", errors="replace") as lines:
            for number, line in enumerate(lines, start=1):
                try:
                    if line.strip():
                        yield AuditEntry.model_validate_json(line)
                except ValidationError:
                    raise BrokenChain(f"{file}, line {number}: this is not an entry of the audit log.") from None
    except OSError as error:
        raise InvalidInput(f"{file} cannot be read: {error.strerror}.") from None


def report(home: Path | None, user: str | None, as_json: bool, by: str, filters: dict[str, str | None]) -> None:
    groups = list(dict.fromkeys(name.strip() for name in by.split(",") if name.strip()))
    asked = {"by": groups, **{name: value for name, value in filters.items() if value is not None}}
    with closing(Session.open(home, user, holding=USAGE_SCOPE)) as session:
        body = session.call("GET", "gateway", "/v1/usage", session.record.gateway_audience, params=asked)
    if as_json:
        return say_json(body)
    found = UsageReport.model_validate(body)
    rows = [[*(one_line(name or "-") for name in row.group.values()), *_figures(row)] for row in found.rows if groups]
    table = [[*groups, *_FIGURES], *rows, [*["total", *[""] * len(groups)][: len(groups)], *_figures(found.total)]]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for cells in table:
        aligned = [
            (cell.ljust if place < len(groups) else cell.rjust)(widths[place]) for place, cell in enumerate(cells)
        ]
        say("  ".join(aligned))
    if unpriced := found.total.unpriced:
        remark(f"The cost leaves out {unpriced:,} of these calls. To count later ones, give their upstream a price.")
    estimated = found.total.estimated
    return remark(f"The tokens of {estimated:,} of these calls are estimates.") if estimated else None


def _figures(row: UsageRow) -> list[str]:
    counts = (row.calls, row.failed, row.flagged, row.input_tokens, row.output_tokens)
    return [*(f"{count:,}" for count in counts), row.cost_in_words(f"{row.cost:,.4f}")]
