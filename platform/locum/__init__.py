"""Locum: one assistant in front of many specialist agents."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from locum.contract.answer import Answer, Choice
    from locum.contract.errors import Conflict, Forbidden, LocumError, NotFound
    from locum.specialist.skill import ToolUse
    from locum.specialist.specialist import Specialist
    from locum.specialist.turn import Turn
    from locum.tools.names import NameMatch, match_name
    from locum.tools.server import ToolCall, ToolServer

__all__ = [
    "Answer",
    "Choice",
    "Conflict",
    "Forbidden",
    "LocumError",
    "NameMatch",
    "NotFound",
    "Specialist",
    "ToolCall",
    "ToolServer",
    "ToolUse",
    "Turn",
    "match_name",
]

# Imported on first use, so that `locum --help` does not wait for the protocol libraries.
_MODULES = {
    "Answer": "contract.answer",
    "Choice": "contract.answer",
    "Conflict": "contract.errors",
    "Forbidden": "contract.errors",
    "LocumError": "contract.errors",
    "NameMatch": "tools.names",
    "NotFound": "contract.errors",
    "Specialist": "specialist.specialist",
    "ToolCall": "tools.server",
    "ToolServer": "tools.server",
    "ToolUse": "specialist.skill",
    "Turn": "specialist.turn",
    "match_name": "tools.names",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'locum' has no attribute {name!r}")
    return getattr(import_module(f"locum.{_MODULES[name]}"), name)
