"""Which values came from the user. Text that a tool returned may have been planted, so it picks no target."""

import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import get_args

from locum.contract.base import JsonObject
from locum.contract.origin import Origin, Source

_NUMBER = re.compile(r"-?\d{1,30}(?:\.\d{1,30})?", re.ASCII)


class Provenance:
    def __init__(self, text: str, arguments: JsonObject) -> None:
        """`arguments` are the skill's: the user's words, their choices, or a playbook's bindings."""
        self._text = text.casefold()
        self._values = set(_scalars(arguments))

    def is_the_users(self, value: object) -> bool:
        return all(each in self._values or self._was_typed(each) for each in _scalars(value))

    def resolved(self, asked: JsonObject, result: JsonObject) -> None:
        """A lookup of the user's words stands for them: its whole fields do, and nothing inside their text."""
        if any(_scalars(asked)) and self.is_the_users(asked):
            self._values.update(_scalars(result))

    def _was_typed(self, value: str) -> bool:
        return bool(re.search(rf"(?<!\w){re.escape(value)}(?!\w)", self._text))


def furthest(origins: Iterable[Origin]) -> Origin:
    """The one that is furthest from what the user said."""
    return max(origins, key=lambda origin: get_args(Source).index(origin.source))


def _scalars(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _scalars(item)
    elif value is not None and not isinstance(value, bool) and (text := str(value).strip().casefold()):
        yield f"{Decimal(text).normalize():f}" if _NUMBER.fullmatch(text) else text
