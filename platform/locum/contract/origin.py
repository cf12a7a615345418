"""Where a value came from. Text that a tool returned may have been planted, so it picks no target."""

import re
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from typing import Annotated, Literal, get_args

from pydantic import Field

from locum.contract.base import Frozen, JsonObject

MAX_DETAIL_CHARACTERS = 200

Source = Literal["user", "playbook", "fact", "sum", "agent", "model"]
"""From the nearest to what the user said, to the furthest."""

_WORDS: dict[Source, str] = {
    "user": "said by the requester",
    "playbook": "set by a playbook",
    "fact": "looked up",
    "sum": "worked out",
    "agent": "set by the agent",
    "model": "worded or chosen by a model",
}


class Origin(Frozen):
    source: Source
    detail: str = Field(default="", max_length=MAX_DETAIL_CHARACTERS)

    @property
    def words(self) -> str:
        return f"{_WORDS[self.source]}: {self.detail}" if self.detail else _WORDS[self.source]

    @staticmethod
    def of(source: Source, detail: str = "") -> "Origin":
        fits = len(detail) <= MAX_DETAIL_CHARACTERS
        return Origin(source=source, detail=detail if fits else f"{detail[: MAX_DETAIL_CHARACTERS - 1]}\u2026")


Origins = Annotated[dict[Annotated[str, Field(max_length=200)], Origin], Field(max_length=100)]
"""By the name of the argument."""


USER = Origin(source="user")
_NUMBER = re.compile(r"-?\d{1,30}(?:\.\d{1,30})?", re.ASCII)


class Provenance:
    def __init__(
        self,
        text: str,
        arguments: JsonObject,
        origins: Mapping[str, Origin] | None = None,
        found: dict[str, Origin] | None = None,
    ) -> None:
        """`arguments` are the skill's: the user's words, their choices, or what their caller made of those.

        `found` holds the values of earlier look-ups, and gains those of later ones.
        """
        self._text = text.casefold()
        self._arguments = arguments
        self._origins = {name: (origins or {}).get(name, USER) for name in arguments}
        self._found = {} if found is None else found
        self._given: dict[str, Origin] = {}
        for name, origin in self._origins.items():
            for scalar in _scalars(arguments[name]):
                self._given[scalar] = furthest([origin, self._given.get(scalar, USER)])

    def is_the_users(self, value: object) -> bool:
        return all(self._origin(scalar) for scalar in _scalars(value))

    def resolved(self, asked: JsonObject, result: JsonObject) -> None:
        """A look-up of the user's words stands for them: its whole fields do, and nothing inside their text.

        So does one that asks for nothing. A search for blank text does not, since it may find every record.
        """
        words = {name: value for name, value in asked.items() if value is not None and not isinstance(value, bool)}
        if (words and not any(_scalars(words))) or not self.is_the_users(words):
            return
        origin = self._looked_up(words)
        for scalar in _scalars(result):
            self._found.setdefault(scalar, origin)

    def origin_of(self, name: str, value: object, author: Origin, *, computed: bool = False) -> Origin:
        """Of a write's argument. `author` is whoever put the write together, and gets what is nobody else's."""
        if name in self._arguments and _same(value, self._arguments[name]):
            return self._origins[name]
        if computed:  # It may equal one of the user's values by chance.
            return furthest([author, *(self._given[scalar] for scalar in _scalars(value) if scalar in self._given)])
        return furthest([self._origin(scalar) or author for scalar in _scalars(value)] or [author])

    def _origin(self, scalar: str) -> Origin | None:
        if scalar in self._given:
            return self._given[scalar]
        return USER if re.search(rf"(?<!\w){re.escape(scalar)}(?!\w)", self._text) else self._found.get(scalar)

    def _looked_up(self, asked: JsonObject) -> Origin:
        asked = {name: value for name, value in asked.items() if any(_scalars(value))}
        if not asked:
            return Origin(source="fact")
        behind = furthest(self.origin_of(name, value, USER) for name, value in asked.items())
        # A whole message, passed as context, says less than the words that were picked from it.
        picked = [value for value in asked.values() if f"\n{value}\n".casefold() not in f"\n{self._text}\n"]
        words = ", ".join(dict.fromkeys(f'"{value}"' for value in picked or asked.values()))
        if behind.source == "user":
            return Origin.of("fact", words)
        if behind.source in ("playbook", "fact"):
            return Origin.of("fact", f"by a value that was itself {Origin(source=behind.source).words}, {words}")
        return Origin.of(behind.source, f"looked up by {words}")


def furthest(origins: Iterable[Origin]) -> Origin:
    """The one that is furthest from what the user said."""
    return max(origins, key=lambda origin: get_args(Source).index(origin.source))


def _same(one: object, other: object) -> bool:
    return one == other or (bool(spelt := list(_scalars(one))) and spelt == list(_scalars(other)))


def _scalars(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _scalars(item)
    elif value is not None and not isinstance(value, bool) and (text := str(value).strip().casefold()):
        yield f"{Decimal(text).normalize():f}" if _NUMBER.fullmatch(text) else text
