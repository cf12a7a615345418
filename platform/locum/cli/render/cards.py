"""An approval in a few lines. Every line starts with a label or a bar, so that no text can pose as another field."""

import json
import re
import shutil
import textwrap
from collections.abc import Iterator

from locum.contract.action import Proposal
from locum.contract.approval import OPEN_STATES, Approval
from locum.contract.base import JsonObject
from locum.contract.text import one_line, plain, time_left, with_article

_LABEL = 12


def approval_card(approval: Approval) -> str:
    left = f", expires in {time_left(approval.expires_at)}" if approval.state == "pending" else ""
    rows = [
        ("Asked by", [f"{approval.requester}, through {' > '.join(approval.via)}"]),
        ("Agent says", plain(approval.message).replace("\t", "\\t").split("\n")),
        *_proposal_rows(approval, approval.requester),
        ("Repeat", [f"The same action was carried out under {approval.repeats}."] if approval.repeats else []),
        ("Decided by", [approval.decided_by] if approval.decided_by else []),
        ("Comment", [approval.comment] if approval.comment else []),
        ("Outcome", [approval.summary] if approval.state not in OPEN_STATES and approval.outcome else []),
    ]
    return _card(f"Approval {approval.id}: {approval.state}{left}", rows)


def proposal_card(proposal: Proposal, requester: str) -> str:
    return _card("Dry run: this would be filed", list(_proposal_rows(proposal, requester)))


def approval_line(approval: Approval) -> str:
    call = f"{approval.action.tool}({', '.join(_fields(approval.action.arguments))})"
    line = one_line(f"{approval.id}  {approval.state:9}  {approval.requester}  {call}")
    width = max(shutil.get_terminal_size((160, 24)).columns, 60)
    return line if len(line) <= width else f"{line[: width - 3]}..."


def _proposal_rows(proposal: Proposal, requester: str) -> Iterator[tuple[str, list[str]]]:
    role = proposal.approver_role
    yield "Action", [proposal.action.name, *_arguments(proposal)]
    yield "Only if", list(_fields(proposal.action.precondition))
    yield "Approver", [f"{with_article(role)} other than {requester}" if role else requester]


def _arguments(proposal: Proposal) -> Iterator[str]:
    """An origin is indented under its argument, so that it cannot pose as another."""
    for name, value in proposal.action.arguments.items():
        yield from _fields({name: value})
        if origin := proposal.origins.get(name):
            yield f"  (agent's claim: {origin.words})"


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
