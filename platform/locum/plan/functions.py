"""All that a formula can do with values. Money is exact, and anything else is refused."""

import ast
import operator
from calendar import monthrange
from collections.abc import Callable, Sequence
from datetime import date, timedelta
from decimal import ROUND_HALF_UP, Decimal
from typing import Any

from locum.plan.values import Found, Items, as_number, comparable, in_days

MAX_NUMBER = 10**30
MAX_ITEMS = 10_000

_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")


class BadFormula(ValueError):
    """Its message quotes the formula, and never a fact, so that a planner may be told."""

    cut: Sequence[tuple[str, Items]] = ()
    """Lists whose rest might have made it work."""


class Missing(BadFormula):
    """It needs a fact that an answer does not have."""


def _number(value: object) -> int | Decimal:
    if value is None:
        raise Missing("a number is missing")
    if (number := as_number(value)) is None or not -MAX_NUMBER <= number <= MAX_NUMBER:
        raise BadFormula("it does a sum on something that is not a number")
    return number


def _adding(how: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def add(left: Any, right: Any) -> Any:
        if isinstance(left, list) and how is operator.add:
            if len(joined := left + right) > MAX_ITEMS:
                raise BadFormula(f"a list has at most {MAX_ITEMS:,} items")
            return joined
        if not isinstance(left, date):
            return how(_number(left), _number(right))
        if isinstance(right, timedelta):
            return how(left, right)
        return in_days(operator.sub(*comparable(left, right))) if how is operator.sub else how(left, right)

    return add


def _comparing(how: Callable[[Any, Any], bool]) -> Callable[[Any, Any], bool]:
    def compare(left: Any, right: Any) -> bool:
        if how not in (operator.eq, operator.ne) and (left is None or right is None):
            raise Missing("it compares something that is missing")
        return how(*_alike(left, right))

    return compare


def _alike(left: Any, right: Any) -> tuple[Any, Any]:
    """What could never be equal is refused, since "none of them" would pass for an answer."""
    pair = comparable(left, right)
    for one, other in (pair, pair[::-1]):
        written = isinstance(one, str) and not isinstance(one, Found)
        if (written and isinstance(other, int | Decimal | date)) or (isinstance(other, date) and type(one) is int):
            raise BadFormula("it compares things of different kinds")
    return pair


def listed(items: Any) -> list[Any]:
    """Text is not a list: its letters could be put together into something else."""
    if not isinstance(items, list):
        raise BadFormula("it goes through something that is not a list")
    return items


def _grouped(items: Any, key: Callable[[Any], Any]) -> list[dict[str, Any]]:
    groups: dict[Any, dict[str, Any]] = {}
    for item in listed(items):
        groups.setdefault(shared := key(item), {"key": shared, "items": []})["items"].append(item)
    return list(groups.values())


def _within(part: Any, whole: Any) -> bool:
    if isinstance(whole, str):
        return str(part).casefold() in whole.casefold()
    return any(operator.eq(*_alike(part, item)) for item in whole or ())


def _extreme(pick: Callable[..., Any]) -> Callable[..., Any]:
    def extreme(*given: Any, **options: Any) -> Any:
        return pick(listed(given[0]) if len(given) == 1 else given, **{"default": None} | options)

    return extreme


def _weekday(direction: int) -> Callable[[date, str], date]:
    def nearest(day: date, name: str) -> date:
        return day + timedelta(direction * ((direction * (_DAYS.index(name.lower()) - day.weekday())) % 7 or 7))

    return nearest


def _add_months(day: date, count: int) -> date:
    year, month = divmod(day.year * 12 + day.month - 1 + count, 12)
    return day.replace(year=year, month=month + 1, day=min(day.day, monthrange(year, month + 1)[1]))


def _rounded(value: object, places: int = 0) -> int | Decimal:
    rounded = Decimal(_number(value)).quantize(Decimal(1).scaleb(-places), ROUND_HALF_UP)
    return rounded if places else int(rounded)


OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: _adding(operator.add),
    ast.Sub: _adding(operator.sub),
    ast.Mult: lambda left, right: _number(left) * _number(right),
    ast.Div: lambda left, right: Decimal(_number(left)) / _number(right),
    ast.FloorDiv: lambda left, right: int(_number(left) // _number(right)),
    ast.USub: lambda value: -_number(value),
    ast.Not: operator.not_,
    ast.Eq: _comparing(operator.eq),
    ast.NotEq: _comparing(operator.ne),
    ast.Is: _comparing(operator.eq),
    ast.IsNot: _comparing(operator.ne),
    ast.Lt: _comparing(operator.lt),
    ast.LtE: _comparing(operator.le),
    ast.Gt: _comparing(operator.gt),
    ast.GtE: _comparing(operator.ge),
    ast.In: _within,
    ast.NotIn: lambda part, whole: not _within(part, whole),
}

READ = "read"
SELECTIONS: dict[str, Callable[..., Any]] = {
    "min": _extreme(min),
    "max": _extreme(max),
    "sorted": lambda items, **options: sorted(listed(items), **options),
    "unique": lambda items: list({repr(item): item for item in listed(items)}.values()),
}
"""They give back what they were given, so a key stays a key."""
FUNCTIONS: dict[str, Callable[..., Any]] = SELECTIONS | {
    "groups": _grouped,
    "len": len,
    "sum": lambda items: sum(map(_number, listed(items))),
    "any": any,
    "all": all,
    "abs": lambda value: abs(_number(value)),
    "round": _rounded,
    "date": date.fromisoformat,
    "days": lambda count: timedelta(days=float(_number(count))),
    "hours": lambda count: timedelta(hours=float(_number(count))),
    "add_months": _add_months,
    "next_weekday": _weekday(1),
    "last_weekday": _weekday(-1),
    READ: lambda value, _words: value,
}
