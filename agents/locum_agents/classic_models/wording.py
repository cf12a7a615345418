"""Figures as they read in a sentence."""

from collections.abc import Iterable
from decimal import Decimal


def money(amount: Decimal) -> str:
    return f"{'-' if amount < 0 else ''}${abs(amount):,.2f}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(heading: str, items: Iterable[str], total: int, offset: int = 0) -> str:
    lines = [f"- {item}" for item in items]
    left = total - offset - len(lines)
    heading = f"{offset + 1:,} to {offset + len(lines):,} of {total:,}:" if offset else heading
    return "\n".join([heading, *lines, *([f"- and {left:,} more"] if left > 0 else [])])


def cents(amount: Decimal) -> Decimal:
    """One spelling for each amount, so that the same request makes the same action."""
    return amount.quantize(Decimal("0.01"))
