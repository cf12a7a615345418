"""The names that go with ids in what a skill has read, so that a person is not asked to judge a bare number."""

import re
from collections.abc import Iterator, Mapping

from locum.contract.base import JsonObject
from locum.contract.text import words_of

MAX_NAME_CHARACTERS = 80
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


def name_of(names: Mapping[str, Mapping[str, str]], field: str, identifier: str) -> str | None:
    """A small number may be one thing's id and a count of another, so the kinds must agree."""
    known = names.get(identifier, {})
    fitting = {name for kind, name in known.items() if _kind(field) & set(kind.split())}
    if not fitting and (not re.fullmatch(r"[\d.]+", identifier) or not _kind(field)):
        fitting = set(known.values())
    return fitting.pop() if len(fitting) == 1 else None


def names_among(names: Names, value: object, path: tuple[str, ...] = (), field: str = "") -> Iterator[tuple[str, str]]:
    """For each id among an action's arguments, its path and its name."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from names_among(names, item, (*path, key), key)
    elif isinstance(value, list):
        for place, item in enumerate(value):
            yield from names_among(names, item, (*path, str(place)), field)
    elif name := name_of(names, field, str(value)):
        yield ".".join(path), name


def _named(record: JsonObject, context: set[str]) -> Iterator[tuple[set[str], str, str]]:
    """A name that says whose it is goes with that id. A bare one goes with the record's own id."""
    names = {field: name for field, value in record.items() if (name := _as_name(field, value))}
    scalars = {
        field: str(value)
        for field, value in record.items()
        if field not in names and isinstance(value, str | int) and not isinstance(value, bool)
    }
    ids = [field for field in scalars if _ID_WORDS & set(words_of(field)[-1:])]
    own = [field for field in scalars if _kind(field) <= context] or ids[:1]
    for name_field, name in names.items():
        whose = _kind(name_field)
        for field in [field for field in scalars if _kind(field) == whose] if whose else own:
            yield _kind(field) or context, scalars[field], name


def _as_name(field: str, value: object) -> str | None:
    if isinstance(value, dict) and all(isinstance(part, str) for part in value.values()):
        value = " ".join(value.values())
    if not isinstance(value, str) or not set(words_of(field)[-1:]) & set(_NAME_WORDS):
        return None
    name = " ".join(value.split())
    return name if len(name) <= MAX_NAME_CHARACTERS else None


def _kind(name: str) -> set[str]:
    return {word.removesuffix("s") for word in words_of(name)} - _ID_WORDS - set(_NAME_WORDS)
