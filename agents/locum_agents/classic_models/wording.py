"""Figures as they read in a sentence."""

from collections.abc import Iterable
from decimal import Decimal

_UP, _DOWN = {"raise", "increase", "lift", "boost", "up"}, {"lower", "reduce", "cut", "decrease", "drop", "down"}


def money(amount: Decimal) -> str:
    return f"{'-' if amount < 0 else ''}${abs(amount):,.2f}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(heading: str, items: Iterable[str], total: int, offset: int = 0) -> str:
    lines = [f"- {item}" for item in items]
    left = total - offset - len(lines)
    heading = f"{offset + 1:,} to {offset + len(lines):,} of {total:,}:" if offset else heading
    return "\n".join([heading, *lines, *([f"- and {left:,} more"] if left > 0 else [])])


def noted(remark: str | None) -> str:
    return f' The note will say: "{remark}"' if remark else ""


def cents(amount: Decimal) -> Decimal:
    """One spelling for each amount, so that the same request makes the same action."""
    return amount.quantize(Decimal("0.01"))


def against_the_words(said: str, before: Decimal, after: Decimal) -> list[str]:
    """A warning if the user spoke of going one way, and their figure goes the other."""
    words = set(said.lower().split())
    way = bool(words & _UP) - bool(words & _DOWN)
    if not way or after == before or (after > before) == (way > 0):
        return []
    asked, does = ("a raise", "lowers") if way > 0 else ("a cut", "raises")
    return [f"The request speaks of {asked}, but this {does} it from {money(before)} to {money(after)}."]


FEW = {2: "two|2", 3: "three|3", 4: "four|4", 5: "five|5"}
"""For phrases such as "the three latest"."""
