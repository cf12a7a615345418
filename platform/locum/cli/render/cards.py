"""An approval in a few lines. Every line starts with a label or a bar, so that no text can pose as another field."""

import json
import re
import shutil
import textwrap
from collections.abc import Iterator, Sequence

from locum.contract.action import Labelled, Proposal
from locum.contract.approval import OPEN_STATES, Approval
from locum.contract.base import JsonObject
from locum.contract.text import one_line, plain, time_left

_LABEL = 13
Rows = tuple[str, list[str]]


def approval_card(approval: Approval, *, exact: bool = False) -> str:
    left = f", expires in {time_left(approval.expires_at)}" if approval.state == "pending" else ""
    rows = [*_request_rows([approval]), *_approval_rows(approval), *(_call_rows(approval) if exact else ())]
    return _card(f"Approval {approval.id}: {approval.state}{left}", rows)


def set_card(approvals: Sequence[Approval], *, go_on: bool = False) -> str:
    """Those of one request, numbered."""
    if len(approvals) == 1:
        return approval_card(approvals[0])
    rest = "still run" if go_on else "are left undone"
    order = f"Those that you approve run in this order. If one fails, the rest {rest}; what has run stays done."
    head = _card(f"{len(approvals)} changes", [*_request_rows(approvals), ("Order", [order])])
    parts = [_card(f"{n}. Approval {a.id}: {a.state}", list(_approval_rows(a))) for n, a in enumerate(approvals, 1)]
    return "\n".join([head, *parts])


def proposal_card(proposal: Proposal, requester: str) -> str:
    rows = [*_proposal_rows(proposal), ("Approver", [proposal.decided_for(requester)]), *_call_rows(proposal)]
    return _card("Dry run: this would be filed", rows)


def approval_line(approval: Approval) -> str:
    line = one_line(f"{approval.id}  {approval.state:9}  {approval.requester}  {in_brief(approval)}")
    width = max(shutil.get_terminal_size((160, 24)).columns, 60)
    return line if len(line) <= width else f"{line[: width - 3]}..."


def in_brief(approval: Approval) -> str:
    return f"{approval.title}: {', '.join(f'{value.label.lower()} {value.value}' for value in approval.values)}"


def _request_rows(approvals: Sequence[Approval]) -> Iterator[Rows]:
    yield "Asked by", [f"{approvals[0].requester}, through {' > '.join(approvals[0].via)}"]
    yield (
        "Their words",
        [f"{said} (as the agent reports them)" for said in dict.fromkeys(a.said for a in approvals) if said],
    )
    yield "Their reason", [reason for reason in dict.fromkeys(a.reason for a in approvals) if reason]


def _approval_rows(approval: Approval) -> Iterator[Rows]:
    yield from _proposal_rows(approval)
    yield "Agent says", plain(approval.message).replace("\t", "\\t").split("\n")
    yield "Repeat", [f"The same action was carried out under {approval.repeats}."] if approval.repeats else []
    yield "Note", list(approval.remarks)
    yield "Approved by", [f"{approval.first_approver}, first"] if approval.first_approver else []
    yield "Approver", [approval.approver_words] if not approval.decided_by else []
    yield "Decided by", [approval.decided_by] if approval.decided_by else []
    yield "Comment", [approval.comment] if approval.comment else []
    yield (
        "Outcome",
        [approval.summary, *approval.findings] if approval.state not in OPEN_STATES and approval.outcome else [],
    )


def _proposal_rows(proposal: Proposal) -> Iterator[Rows]:
    yield "Action", [proposal.title, *(line for value in proposal.values for line in _value_lines(value))]
    yield "Only if", [f"{value.label} is still {value.value}" for value in proposal.unchanged]
    yield "When it runs", list(proposal.conditions)
    yield "Agent warns", list(proposal.warnings)


def _value_lines(value: Labelled) -> Iterator[str]:
    """A claim is indented under its value, so that it cannot pose as another."""
    before = "" if value.before is None else f"{value.before} -> "
    yield f"{value.label}: {before}{value.value}{f' ({value.difference})' if value.difference else ''}"
    if claims := [claim for claim in (value.name, value.origin and value.origin.words) if claim]:
        yield f"  (agent's claim: {'; '.join(claims)})"


def _call_rows(proposal: Proposal) -> Iterator[Rows]:
    yield "Exact call", [proposal.action.name, *_fields(proposal.action.arguments)]
    yield "Precondition", list(_fields(proposal.action.precondition))


def _fields(values: JsonObject) -> Iterator[str]:
    for name, value in values.items():
        label = name if re.fullmatch(r"\w+", name, re.ASCII) else json.dumps(name)
        several = isinstance(value, list) and value and all(isinstance(item, dict) for item in value)
        items = {f"[{place}]": item for place, item in enumerate(value)} if several else {"": value}
        yield from (f"{label}{place} = {json.dumps(item, ensure_ascii=False)}" for place, item in items.items())


def _card(title: str, rows: list[tuple[str, list[str]]]) -> str:
    # Wrapped here, with room for wide characters, because the terminal would wrap without the bar.
    width = max(shutil.get_terminal_size((120, 24)).columns - _LABEL - 5, 20)
    lines = [title]
    for label, texts in rows:
        pieces = [piece for text in texts for piece in _wrapped(one_line(text), width)]
        lines += [f"  {label if place == 0 else '':{_LABEL}}| {piece}" for place, piece in enumerate(pieces)]
    return "\n".join(lines)


def _wrapped(text: str, width: int) -> list[str]:
    narrow = width if text.isascii() or max(map(ord, text)) < 0x1100 else width // 2
    return textwrap.wrap(text, narrow, subsequent_indent="  ", break_on_hyphens=False) or [""]
