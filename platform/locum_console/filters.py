"""How values are written on a page."""

import json
import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any

from locum.contract.action import digest_of
from locum.contract.approval import OPEN_STATES, Approval
from locum.contract.tables import tables_of
from locum.contract.text import as_label, one_line, plain, time_left, with_article
from locum.contract.turn import TurnResult
from locum.estate.config.rule_text import condition_lines
from locum_console.admin.forms import further_settings
from locum_console.services import segment

STATES = {
    "pending": "pending",
    "approved": "approved",
    "executed": "carried out",
    "failed": "not carried out",
    "rejected": "rejected",
    "withdrawn": "withdrawn",
    "expired": "expired",
    "unknown": "outcome unknown",
    "mixed": "partly carried out",
}
_LABELS = {
    "url": "Address",
    "above": "Only above",
    "tools": "Writes",
    "days": "Lasts",
    "approval_seconds": "Hours to decide",
    "when": "Only when",
    "keep_seconds": "The old secret's time",
}
_SUBJECTS = re.compile(r"^(?:(?:String|Input|Tuple|List|Value|Dictionary|Decimal input) should|it must) ")


def state_of(approvals: Sequence[Approval]) -> str:
    states = {approval.state for approval in approvals}
    if len(states) > 1 and "executed" in states and states.isdisjoint(OPEN_STATES):
        return "mixed"
    return next(state for state in ("pending", "approved", "unknown", "failed", approvals[0].state) if state in states)


def mark_of(approvals: Sequence[Approval]) -> str:
    """It changes when a card of these has to be drawn again."""
    shown = {"id", "state", "approver_role", "second_approver_role", "may_decide", "reason", "remarks"}
    return digest_of([approval.model_dump(mode="json", include=shown) for approval in approvals])[:12]


def for_a_form(message: str) -> str:
    """A service names the setting that it refuses. A page names the field, as it is labelled."""
    if (found := re.fullmatch(r"([a-z_]+)((?:\.[\w.-]+)?): (.+)", message, re.DOTALL)) is None:
        return message
    label = f"\u201c{_LABELS.get(found[1]) or as_label(found[1])}\u201d{found[2] and f' ({found[2][1:]})'}"
    what = re.sub(r" after validation.*", ".", found[3]).replace("a valid decimal", "a number")
    what = re.sub(r"(?:have at least 1 (?:character|item))", "be filled in", what)
    what = re.sub(r"a valid (?:integer|number), unable.*", "a number.", what)
    return _SUBJECTS.sub(f"{label} must ", what) if _SUBJECTS.match(what) else f"{label}: {what}"


def capfirst(text: str) -> str:
    """A user's name keeps its case."""
    return text[:1].upper() + text[1:] if text.startswith(("a ", "an ")) else text


def exact(value: object) -> str:
    """As JSON, so that 5 is not "5", and with every character that could hide or reorder text spelt out."""
    return one_line(json.dumps(value, ensure_ascii=False))


def field_name(name: str) -> str:
    return name if re.fullmatch(r"\w+", name, re.ASCII) else exact(name)


def beside_tables(result: TurnResult) -> str:
    """A reply that is one skill's list, without the lines that its table shows."""
    lists = all(each.page and tables_of(each) and each.message in result.message for each in result.answers)
    if not lists or len({each.skill for each in result.answers}) != 1:
        return result.message
    return "\n".join(line for line in result.message.splitlines() if line and not line.startswith("- "))


def tone(state: str | None) -> str:
    tones = {
        "good": "yes done executed ready answered",
        "bad": "no failed rejected refused unreachable forbidden",
        "wait": "unknown asks proposes running pending approved waiting needs_secret partial mixed",
    }
    return next((name for name, states in tones.items() if state in states.split()), "")


def cost(amount: Decimal) -> str:
    return f"{amount:,.2f}" if amount >= 1 or not amount else f"{amount:.6f}".rstrip("0").rstrip(".")


FILTERS: dict[str, Callable[..., Any]] = {
    **{
        each.__name__: each
        for each in (exact, field_name, tone, time_left, cost, one_line, plain, segment, with_article)
    },
    **{each.__name__: each for each in (beside_tables, capfirst, for_a_form, further_settings, mark_of, state_of)},
    "condition_lines": condition_lines,
    "tables": tables_of,
    "number": "{:,}".format,
}
