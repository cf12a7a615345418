"""Word a model's call of a write for the person who must judge it. Code does this, and never the model."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from textwrap import shorten

from locum.contract.action import MASK
from locum.contract.base import JsonObject
from locum.contract.skill import SLOT
from locum.tools.client import Described

MAX_NAME_CHARACTERS = 80
MAX_VALUE_CHARACTERS = 200
MAX_MESSAGE_BYTES = 4096
_ID_WORDS = frozenset({"id", "code", "number", "no", "sku", "key", "ref"})
_NAME_WORDS = ("name", "title", "label")

Names = dict[str, dict[str, str]]
"""By an id, and then by the kind of thing that has it: that thing's name."""


def note_names(names: Names, source: str, value: object) -> None:
    """Keep the names in what was read. `source` is the tool or the field that held it, which says what it is."""
    if isinstance(value, list):
        for item in value:
            note_names(names, source, item)
    elif isinstance(value, dict):
        for kind, identifier, name in _named(value, _kind(source)):
            names.setdefault(identifier, {})[" ".join(sorted(kind))] = name
        for field, item in value.items():
            note_names(names, source if field in ("result", "results") else field, item)


@dataclass(frozen=True)
class Wording:
    names: Mapping[str, Mapping[str, str]]
    masked: Collection[str]

    def message(self, tool: Described, says: str | None, arguments: JsonObject) -> str:
        """What the tool does, and then each argument that this has not mentioned."""
        first = re.split(r"(?<=[.!?])\s|\n\n", tool.description.strip(), maxsplit=1)[0]
        described = shorten(first, 300, placeholder="…") if first and first != tool.name else _label(tool.name)
        title = SLOT.sub(lambda slot: self._value(slot[1], arguments.get(slot[1])), says) if says else described
        rest = {name: value for name, value in arguments.items() if name not in SLOT.findall(says or "")}
        lines = [title if title.endswith((".", "!", "?")) else f"{title}."]
        lines += [f"{_label(name)}: {self._value(name, value)}" for name, value in rest.items() if value is not None]
        whole = "\n".join(lines)
        return whole if len(whole.encode()) <= MAX_MESSAGE_BYTES else f"{described}\nThe action has the details."

    def _value(self, field: str, value: object) -> str:
        if field in self.masked:
            return MASK
        if isinstance(value, list):
            joint = "; " if any(isinstance(item, dict) for item in value) else ", "
            return joint.join(self._value(field, item) for item in value) or "none"
        if isinstance(value, dict):
            return ", ".join(f"{_label(name).lower()} {self._value(name, item)}" for name, item in value.items())
        if value is None or isinstance(value, bool):
            return "none" if value is None else "yes" if value else "no"
        if len(text := " ".join(str(value).split())) > MAX_VALUE_CHARACTERS:
            return "a long text, which the action has in full"
        return f"{text} ({name})" if (name := self._name(field, text)) else text

    def _name(self, field: str, identifier: str) -> str | None:
        """A small number may be one thing's id and a count of another, so the kinds must agree."""
        known = self.names.get(identifier, {})
        fitting = {name for kind, name in known.items() if _kind(field) & set(kind.split())}
        if not fitting and (not re.fullmatch(r"[\d.]+", identifier) or not _kind(field)):
            fitting = set(known.values())
        return fitting.pop() if len(fitting) == 1 else None


def _named(record: JsonObject, context: set[str]) -> Iterator[tuple[set[str], str, str]]:
    """A name that says whose it is goes with that id. A bare one goes with the record's own id."""
    names = {field: name for field, value in record.items() if (name := _as_name(field, value))}
    scalars = {
        field: str(value)
        for field, value in record.items()
        if field not in names and isinstance(value, str | int) and not isinstance(value, bool)
    }
    ids = [field for field in scalars if _ID_WORDS & set(_words(field)[-1:])]
    own = [field for field in scalars if _kind(field) <= context] or ids[:1]
    for name_field, name in names.items():
        whose = _kind(name_field)
        for field in [field for field in scalars if _kind(field) == whose] if whose else own:
            yield _kind(field) or context, scalars[field], name


def _as_name(field: str, value: object) -> str | None:
    if isinstance(value, dict) and all(isinstance(part, str) for part in value.values()):
        value = " ".join(value.values())
    if not isinstance(value, str) or not set(_words(field)[-1:]) & set(_NAME_WORDS):
        return None
    name = " ".join(value.split())
    return name if len(name) <= MAX_NAME_CHARACTERS else None


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def _kind(name: str) -> set[str]:
    return {word.removesuffix("s") for word in _words(name)} - _ID_WORDS - set(_NAME_WORDS)


def _label(name: str) -> str:
    return " ".join(_words(name)).capitalize()
