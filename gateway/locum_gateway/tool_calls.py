"""Put streamed tool calls back together. Upstreams number their pieces rightly, all alike, or not at all."""

import json
from dataclasses import dataclass, field
from uuid import uuid4

from locum.contract.base import JsonObject


@dataclass
class _ToolCall:
    index: object
    id: str | None
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    extra: JsonObject = field(default_factory=dict)

    @property
    def complete(self) -> bool:
        if not self.arguments or not self.arguments[-1].rstrip().endswith("}"):
            return False
        try:
            json.loads("".join(self.arguments))
        except (ValueError, RecursionError):
            return False
        return True


def reason_after_tool_calls(given: object) -> object:
    """Some upstreams say `stop`, at which a client would not run the tools."""
    return "tool_calls" if given in (None, "stop") else given


class ToolCalls:
    def __init__(self) -> None:
        self._calls: list[_ToolCall] = []

    def __bool__(self) -> bool:
        return bool(self._calls)

    @property
    def complete(self) -> bool:
        return all(call.complete for call in self._calls)

    def add(self, piece: JsonObject) -> str:
        """Returns the text that it adds to the arguments."""
        function = piece["function"] if isinstance(piece.get("function"), dict) else {}
        name, arguments = str(function.get("name") or ""), function.get("arguments")
        text = arguments if isinstance(arguments, str) else "" if arguments is None else json.dumps(arguments)
        call = self._continued(piece.get("index"), piece.get("id"), name)
        if call is None:
            self._calls.append(call := _ToolCall(piece.get("index"), piece.get("id")))
        call.id, call.name = call.id or piece.get("id"), call.name or name
        call.extra |= {key: value for key, value in piece.items() if key not in ("index", "id", "function") and value}
        call.arguments += [text] if text else []
        return text

    def whole(self) -> list[JsonObject]:
        ids = [call.id for call in self._calls]
        return [
            {"type": "function", **call.extra}
            | {"index": place, "id": call.id if call.id and ids.index(call.id) == place else f"call_{uuid4().hex[:24]}"}
            | {"function": {"name": call.name, "arguments": "".join(call.arguments)}}
            for place, call in enumerate(self._calls)
        ]

    def _continued(self, index: object, call_id: object, name: str) -> _ToolCall | None:
        for call in reversed(self._calls):
            same_index = index is None or call.index is None or index == call.index
            if same_index and (not call_id or not call.id or call_id == call.id):
                # A name starts a new call, unless it repeats that of one which is still being spelt out.
                return None if name and call.name and (name != call.name or call.complete) else call
        return None
