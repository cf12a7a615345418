"""JSON through protobuf, which knows only floating-point numbers."""

from typing import Any

from a2a.types import Part
from google.protobuf.json_format import MessageToDict, ParseDict, SerializeToJsonError
from google.protobuf.struct_pb2 import Struct, Value

from locum.contract.base import JsonObject
from locum.contract.errors import InvalidInput

_EXACT = 2**53


def data_part(data: JsonObject) -> Part:
    return Part(data=ParseDict(spell_large_integers(data), Value()), media_type="application/json")


def read_data(part: Part) -> Any:
    return restore_integers(as_json(part.data))


def as_json(value: Value | Struct) -> Any:
    try:
        return MessageToDict(value)
    except (ValueError, SerializeToJsonError):
        raise InvalidInput("A message holds a number that is not finite.") from None


def spell_large_integers(value: Any) -> Any:
    """An integer that a float would round travels as its digits."""
    if isinstance(value, dict):
        return {key: spell_large_integers(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [spell_large_integers(item) for item in value]
    return str(value) if isinstance(value, int) and abs(value) >= _EXACT else value


def restore_integers(value: Any) -> Any:
    """Turn 3.0 back into 3."""
    if isinstance(value, dict):
        return {key: restore_integers(item) for key, item in value.items()}
    if isinstance(value, list):
        return [restore_integers(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < _EXACT else value
