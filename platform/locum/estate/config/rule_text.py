"""A rule's amounts and conditions as people type them into a form or a command."""

import re
from collections.abc import Iterable, Iterator

from pydantic import JsonValue

from locum.contract.base import JsonObject
from locum.contract.errors import InvalidInput

_SIGNS = {"!=": "not", "<=": "at_most", ">=": "at_least", "<": "below", ">": "above", "=": ""}
_LINE = re.compile(rf"\s*([^\s!<>=]+)\s*({'|'.join(_SIGNS)})=?\s*(\S.*)")


def typed_amount(typed: str) -> str:
    """Commas may part the thousands, as in 1,000.50. What countries read differently, as 1.000, is refused."""
    text = "".join(typed.split())
    if re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", text, re.ASCII):
        whole, small = text.replace(".", ""), f"{float(text):g}"
        raise InvalidInput(
            f"{text} can be read in two ways. Write {whole}, or {small if small != text else text + '0'}."
        )
    if not re.fullmatch(r"-?(\d+|[1-9]\d{0,2}(,\d{3})+)(\.\d+)?", text, re.ASCII):
        raise InvalidInput(f"{typed[:40]} is not an amount. Write it like 1000, 1,000 or 1000.50.")
    return text.replace(",", "")


def typed_conditions(lines: Iterable[str]) -> JsonObject:
    """Each line is like `quantity >= 100` or `currency = USD or EUR`."""
    when: JsonObject = {}
    for line in filter(str.strip, lines):
        if (found := _LINE.fullmatch(line)) is None:
            raise InvalidInput(
                f"{line.strip()[:80]} is not a condition. Write one like quantity >= 100, or currency = EUR."
            )
        name, way, text = found[1], _SIGNS[found[2]], found[3].strip()
        values = [typed_value(each) for each in text.split(" or ")] if way in ("", "not") else [typed_amount(text)]
        value = values[0] if len(values) == 1 else values
        if name in when and not (way and isinstance(when[name], dict) and way not in when[name]):
            raise InvalidInput(f"{name} has two conditions that cannot be joined. For several values, write A or B.")
        when[name] = when.get(name, {}) | {way: value} if way else value
    return when


def typed_value(text: str) -> str:
    return typed_amount(text) if re.fullmatch(r"\d{1,3}(,\d{3})+(\.\d+)?", text.strip(), re.ASCII) else text.strip()


def typed_arguments(lines: Iterable[str]) -> tuple[JsonObject, JsonObject]:
    """The arguments and the precondition of a write to try, from lines like `amount = 7,000`."""
    whole: JsonObject = {"arguments": {}, "precondition": {}}
    for line in filter(str.strip, lines):
        name, equals, value = (part.strip() for part in line.partition("="))
        if not name or not equals:
            raise InvalidInput("Write each value as name = value.")
        *parents, last = (name if name.startswith("precondition.") else f"arguments.{name}").split(".")
        inner = whole
        for parent in parents:
            if not isinstance(inner := inner.setdefault(parent, {}), dict):
                raise InvalidInput(f"{parent} is given twice.")
        inner[last] = typed_value(value)
    return whole["arguments"], whole["precondition"]


def condition_lines(when: JsonObject) -> Iterator[str]:
    signs = {way: sign for sign, way in _SIGNS.items()}
    for name, wanted in when.items():
        for way, value in wanted.items() if isinstance(wanted, dict) else [("", wanted)]:
            yield f"{name} {signs[way]} {_spelt(value)}"


def _spelt(value: JsonValue) -> str:
    if isinstance(value, list):
        return " or ".join(map(_spelt, value))
    return str(value).lower() if isinstance(value, bool) else str(value)
