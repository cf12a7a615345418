"""How values are written on a page."""

import json
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from locum.contract.tables import tables_of
from locum.contract.text import one_line, plain, time_left, with_article
from locum.contract.turn import TurnResult
from locum_console.services import segment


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
        "wait": "unknown asks proposes running pending approved waiting needs_secret partial",
    }
    return next((name for name, states in tones.items() if state in states.split()), "")


def cost(amount: Decimal) -> str:
    return f"{amount:,.2f}" if amount >= 1 or not amount else f"{amount:.6f}".rstrip("0").rstrip(".")


FILTERS: dict[str, Callable[..., Any]] = {
    **{
        each.__name__: each
        for each in (exact, field_name, tone, time_left, cost, one_line, plain, segment, with_article)
    },
    "beside_tables": beside_tables,
    "tables": tables_of,
    "number": "{:,}".format,
}
