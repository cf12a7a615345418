"""Word a model's call of a write for the person who must judge it. Code does this, and never the model."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from textwrap import shorten

from locum.contract.base import JsonObject
from locum.contract.masking import MASK
from locum.contract.skill import SLOT
from locum.contract.text import as_label
from locum.specialist.names import name_of
from locum.tools.client import Described

MAX_VALUE_CHARACTERS = 200
MAX_MESSAGE_BYTES = 4096
MAX_SEEN_CHARACTERS = 80


def short_fields(record: JsonObject) -> JsonObject:
    """The precondition of a write whose skill names none."""
    return {
        name: value
        for name, value in record.items()
        if not isinstance(value, dict | list) and len(str(value)) <= MAX_SEEN_CHARACTERS
    }


@dataclass(frozen=True)
class Wording:
    names: Mapping[str, Mapping[str, str]]
    masked: Collection[str]

    def message(self, tool: Described, says: str | None, arguments: JsonObject) -> str:
        """What the tool does, and then each argument that this has not mentioned."""
        first = re.split(r"(?<=[.!?])\s|\n\n", tool.description.strip(), maxsplit=1)[0]
        described = shorten(first, 300, placeholder="…") if first and first != tool.name else as_label(tool.name)
        title = SLOT.sub(lambda slot: self._value(slot[1], arguments.get(slot[1])), says) if says else described
        rest = {name: value for name, value in arguments.items() if name not in SLOT.findall(says or "")}
        lines = [title if title.endswith((".", "!", "?")) else f"{title}."]
        lines += [f"{as_label(name)}: {self._value(name, value)}" for name, value in rest.items() if value is not None]
        whole = "\n".join(lines)
        return whole if len(whole.encode()) <= MAX_MESSAGE_BYTES else f"{described}\nThe action has the details."

    def _value(self, field: str, value: object) -> str:
        if field in self.masked:
            return MASK
        if isinstance(value, list):
            joint = "; " if any(isinstance(item, dict) for item in value) else ", "
            return joint.join(self._value(field, item) for item in value) or "none"
        if isinstance(value, dict):
            return ", ".join(f"{as_label(name).lower()} {self._value(name, item)}" for name, item in value.items())
        if value is None or isinstance(value, bool):
            return "none" if value is None else "yes" if value else "no"
        if len(text := " ".join(str(value).split())) > MAX_VALUE_CHARACTERS:
            return "a long text, which the action has in full"
        return f"{text} ({name})" if (name := name_of(self.names, field, text)) else text
