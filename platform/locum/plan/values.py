"""Facts as a plan works with them: typed by their schema, and marked by whether a planner may read them.

A fact is inert if its declared schema leaves no room for a sentence, and its value fits that schema. Every other
string is hidden from a planner, so a value that is typed wrongly is hidden too.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal, getcontext
from functools import lru_cache
from re import _parser  # type: ignore[attr-defined]
from typing import Any

from locum.contract.base import JsonObject
from locum.contract.schemas import plain

MAX_CODE_CHARACTERS = 40
MAX_CODE_LETTERS = 12
"""How many of a code's characters a record is free to spell."""
MAX_SHOWN_ITEMS = 64
HIDDEN = "<text>"

_NUMBER = re.compile(r"-?\d{1,30}(?:\.\d{1,30})?", re.ASCII)
_UUID = r"^[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$"
_MOMENTS: dict[str, Callable[[str], object]] = {
    "date": date.fromisoformat,
    "date-time": datetime.fromisoformat,
    "time": time.fromisoformat,
}


class Found:
    """It came from a record as it is. Arithmetic loses the mark, so a key cannot be worked out."""


class Key(int, Found):
    pass


class Amount(Decimal, Found):
    pass


class Code(str, Found):
    """One of an enum's values, or a short code."""

    def __bool__(self) -> bool:
        """A condition that is a bare verdict must not hold for a "no"."""
        return self not in ("", "no", "unknown")


class Text(str, Found):
    pass


class Items(list[Any]):
    """A list that may have been cut. `rest` is the call that would give more of it, if there is one."""

    open_ended = False
    """Its `total` is only the least that it can be."""

    def __init__(self, items: Iterable[Any], total: int = 0, rest: Any = None, *, gaps: bool = False) -> None:
        """With `gaps`, what is missing may be anywhere, and not only at the end."""
        super().__init__(items)
        self.total = max(total, len(self))
        self.rest, self.gaps = rest, gaps

    @property
    def is_cut(self) -> bool:
        return self.total > len(self)


def typed(value: Any, schema: JsonObject) -> Any:
    """`schema` has no references left. A field that it does not declare is dropped, since a name is text too."""
    schema = plain(schema)
    if isinstance(value, dict):
        declared = schema.get("properties", {})
        # A card does not keep the sequence of an object's fields, but it does keep that of a list.
        names = dict.fromkeys(name for name in (*schema.get("required", ()), *declared) if name in declared)
        return {name: typed(value[name], declared[name]) for name in names if name in value}
    if isinstance(value, list):
        return Items(typed(item, schema.get("items", {})) for item in value)
    if isinstance(value, str):
        return _string(value, schema)
    return Amount(repr(value)) if isinstance(value, float) else Key(value) if type(value) is int else value


def _string(value: str, schema: JsonObject) -> object:
    if value in _options(schema):
        return Code(value)
    if is_numeric(schema) and _NUMBER.fullmatch(value):
        return Amount(value)
    if read := _MOMENTS.get(schema.get("format", "")):
        with suppress(ValueError):
            return read(value)
    pattern = _code_pattern(schema)
    fits = pattern and len(value) <= MAX_CODE_CHARACTERS and value.isascii() and re.fullmatch(pattern, value)
    return Code(value) if fits else Text(value)


def is_numeric(schema: JsonObject) -> bool:
    return schema.get("type") in ("integer", "number") or schema.get("format") == "decimal"


def is_inert(schema: JsonObject) -> bool:
    schema = plain(schema)
    narrow = is_numeric(schema) or schema.get("format") in _MOMENTS or _options(schema) or _code_pattern(schema)
    return bool(narrow) or schema.get("type") in ("boolean", "null")


def text_fields(schema: JsonObject, path: str = "") -> Iterator[str]:
    """The facts that a planner cannot see."""
    schema = plain(schema)
    if schema.get("type") == "array":
        yield from text_fields(schema.get("items", {}), path)
    elif "properties" in schema:
        for name, each in schema["properties"].items():
            yield from text_fields(each, f"{path}.{name}".lstrip("."))
    elif path and not is_inert(schema):
        yield path


def _options(schema: JsonObject) -> list[Any]:
    return list(schema.get("enum", [schema["const"]] if "const" in schema else ()))


def _code_pattern(schema: JsonObject) -> str | None:
    pattern = _UUID if schema.get("format") == "uuid" else schema.get("pattern")
    return pattern if isinstance(pattern, str) and _is_code(pattern) else None


@lru_cache(maxsize=1024)
def _is_code(pattern: str) -> bool:
    try:
        parsed = _parser.parse(pattern)
    except (re.error, RecursionError, OverflowError):
        return False
    anchored = pattern.startswith("^") and pattern.endswith("$")
    return anchored and not parsed.state.flags & re.IGNORECASE and _letters(parsed) <= MAX_CODE_LETTERS


def _letters(parsed: Any) -> float:
    """The most characters of a match that can be letters of a record's choosing. Hexadecimal digits spell nothing."""
    total = 0.0
    for operation, given in parsed:
        match operation.name:
            case "LITERAL" | "AT":
                pass
            case "IN":
                total += not all(map(_spells_nothing, given))
            case "ANY" | "NOT_LITERAL":
                total += 1
            case "SUBPATTERN":
                total += _letters(given[3])
            case "BRANCH":
                total += 1 + max(map(_letters, given[1]))
            case "MAX_REPEAT" | "MIN_REPEAT":
                total += given[1] * _letters(given[2])
            case _:
                return float("inf")
    return total


def _spells_nothing(member: tuple[Any, Any]) -> bool:
    operation, given = member
    if operation.name not in ("LITERAL", "RANGE"):
        return bool(operation.name == "CATEGORY" and given.name == "CATEGORY_DIGIT")
    first, last = given if operation.name == "RANGE" else (given, given)
    return last < 128 and not any("g" <= chr(each).lower() <= "z" for each in range(first, last + 1))


def as_number(value: object) -> int | Decimal | None:
    if isinstance(value, float) or (isinstance(value, str) and _NUMBER.fullmatch(value)):
        return Decimal(str(value))
    return value if isinstance(value, int | Decimal) and not isinstance(value, bool) else None


def in_days(span: timedelta) -> int | Decimal:
    return Decimal(span.days * 86_400 + span.seconds) / 86_400 if span.seconds else span.days


def comparable(left: Any, right: Any) -> tuple[Any, Any]:
    """Both as numbers, or as moments, if either is one: `10.0` equals `10.00`."""
    left, right = (in_days(each) if isinstance(each, timedelta) else each for each in (left, right))
    if not (isinstance(left, str) and isinstance(right, str)) and None not in (as_number(left), as_number(right)):
        return as_number(left), as_number(right)
    if isinstance(right, date | time) and isinstance(left, str):
        return comparable(right, left)[::-1]
    if isinstance(left, date | time) and isinstance(right, str):
        with suppress(ValueError):
            right = time.fromisoformat(right) if isinstance(left, time) else datetime.fromisoformat(right)
    if isinstance(left, date) and isinstance(right, date) and type(left) is not type(right):
        return date(*left.timetuple()[:3]), date(*right.timetuple()[:3])
    if isinstance(left, datetime) and isinstance(right, datetime):
        return left.replace(tzinfo=left.tzinfo or right.tzinfo), right.replace(tzinfo=right.tzinfo or left.tzinfo)
    return left, right


def as_json(value: Any, scalar: Callable[[Any], Any] = lambda _value: None) -> Any:
    """`scalar` may spell a value otherwise."""
    if isinstance(value, dict):
        return {name: as_json(item, scalar) for name, item in value.items()}
    if isinstance(value, list):
        return [as_json(item, scalar) for item in value]
    if (spelt := scalar(value)) is not None:
        return spelt
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, Decimal):
        return f"{value:f}"
    return value if value is None or isinstance(value, bool) else int(value) if isinstance(value, int) else str(value)


def for_a_planner(value: Any, is_the_users: Callable[[str], bool] = lambda _text: False) -> Any:
    """Every string is hidden, unless it is a code or the user's own words."""
    if isinstance(value, dict):
        return {name: for_a_planner(item, is_the_users) for name, item in value.items()}
    if isinstance(value, list):
        shown = [for_a_planner(item, is_the_users) for item in value[:MAX_SHOWN_ITEMS]]
        rest = (value.total if isinstance(value, Items) else len(value)) - len(shown)
        return [*shown, *([f"<{rest} more>"] if rest else [])]
    return HIDDEN if isinstance(value, str) and not (isinstance(value, Code) or is_the_users(value)) else as_json(value)


def for_a_person(value: Any, *, inner: bool = False) -> str:
    """A list has a line for each item, unless it is `inner` to something else."""
    if isinstance(value, dict):
        fields = ((name.replace("_", " "), item) for name, item in value.items() if item is not None)
        said = ", ".join(f"{name} {for_a_person(item, inner=True)}" for name, item in fields)
        return f"({said})" if inner else said
    if isinstance(value, list):
        lines = [for_a_person(item, inner=inner or isinstance(item, list)) for item in value[:MAX_SHOWN_ITEMS]]
        lines += [f"and {len(value) - len(lines):,} more"] if len(value) > len(lines) else []
        return ("; ".join(lines) if inner else "".join(f"\n- {line}" for line in lines)) or "none"
    if isinstance(value, Decimal) and len(value.as_tuple().digits) >= getcontext().prec:  # A division that has no end.
        return f"about {value:,.2f}" if abs(value) >= 1 else f"about {value:.3g}"
    if value is None or isinstance(value, bool):
        return "none" if value is None else "yes" if value else "no"
    return f"{value:,f}" if isinstance(value, Decimal) else str(as_json(value))


_KINDS: dict[type, Callable[[str], object]] = {
    Key: Key,
    Amount: Amount,
    Code: Code,
    Text: Text,
    Decimal: Decimal,
    date: date.fromisoformat,
    datetime: datetime.fromisoformat,
    time: time.fromisoformat,
}


def packed(value: Any) -> Any:
    """As JSON, with its types. Only a scalar is not a pair of its kind and its content."""
    if isinstance(value, dict):
        return ["record", [[name, packed(item)] for name, item in value.items()]]
    if isinstance(value, list):
        return ["list", [[packed(item) for item in value], value.total if isinstance(value, Items) else 0]]
    return [type(value).__name__, str(as_json(value))] if type(value) in _KINDS else as_json(value)


def is_packed_scalar(value: list[Any]) -> bool:
    return len(value) == 2 and isinstance(value[1], str) and any(kind.__name__ == value[0] for kind in _KINDS)


def unpacked(value: Any) -> Any:
    if not isinstance(value, list):
        return value
    kind, content = value
    if kind == "record":
        return {name: unpacked(item) for name, item in content}
    if kind == "list":
        return Items(map(unpacked, content[0]), content[1])
    return next(read(content) for each, read in _KINDS.items() if each.__name__ == kind)
