"""An upstream's chunks on their way to the client: guarded, with tool calls made whole, and counted."""

import json
from dataclasses import dataclass, field
from uuid import uuid4

from locum.contract.base import JsonObject
from locum_gateway.call import ModelCall
from locum_gateway.guards.scanner import Trickle
from locum_gateway.guards.screen import Screen, places_of_text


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


@dataclass
class _Choice:
    trickles: dict[str, Trickle] = field(default_factory=dict)
    said: dict[str, list[str]] = field(default_factory=dict)
    """Each text after the detectors."""
    tool_calls: ToolCalls = field(default_factory=ToolCalls)
    logprobs: list[object] = field(default_factory=list)
    ending: JsonObject | None = None
    """The last piece that had a finish reason. After tool calls it is held back, since more of them may follow."""
    went_on: bool = False
    """Whether a piece of a tool call has come since then."""
    closed: bool = False
    cut: bool = False

    @property
    def finished(self) -> bool:
        return self.ending is not None and (not self.went_on or self.tool_calls.complete)


class Relay:
    def __init__(self, screen: Screen, call: ModelCall) -> None:
        self.usage: object = None
        self.characters = 0
        self.envelope: JsonObject = {}
        self._screen = screen
        self._call = call
        self._choices: dict[int, _Choice] = {}
        # A webhook needs the whole reply, so one that may change it holds all of it back.
        self._holds_all = screen.webhook is not None and screen.webhook.settings.action != "flag"

    @property
    def finished(self) -> bool:
        return bool(self._choices) and all(choice.finished for choice in self._choices.values())

    @property
    def reply(self) -> list[JsonObject]:
        return [{name: "".join(pieces) for name, pieces in each.said.items()} for each in self._choices.values()]

    async def take(self, chunk: JsonObject) -> list[JsonObject]:
        """The chunks to send for this one: none, if all of it is held back."""
        self.usage = chunk.pop("usage", None) or self.usage
        if chunk["choices"]:
            self.envelope = {name: value for name, value in chunk.items() if name != "choices"}
        out = []
        for choice in chunk["choices"]:
            state = self._choices.get(choice["index"]) or self._choices.setdefault(choice["index"], _Choice())
            if state.closed:
                continue
            reason = choice.get("finish_reason")
            if delta := self._delta(choice, state):
                out.append(choice | {"delta": delta, "finish_reason": None, "logprobs": None})
            if reason:
                state.ending, state.went_on = choice | {"delta": {}}, False
                out += [] if state.tool_calls else await self._finish(state.ending, state)
        return [self.envelope | {"choices": [each]} for each in out]

    async def end(self) -> list[JsonObject]:
        """The chunks that waited for the end of the upstream's stream."""
        out = []
        for state in self._choices.values():
            if state.ending and not state.closed:
                reason = reason_after_tool_calls(state.ending["finish_reason"])
                out += await self._finish(state.ending | {"finish_reason": reason}, state)
        return [self.envelope | {"choices": [each]} for each in out]

    def _delta(self, choice: JsonObject, state: _Choice) -> JsonObject:
        delta: JsonObject = {}
        for name, value in choice["delta"].items():
            if name == "tool_calls":
                for piece in value or ():
                    state.went_on = True
                    self._within_size(state.tool_calls.add(piece), state)
            elif name == "role" or not isinstance(value, str):
                for holder, key in places_of_text(value):
                    holder[key] = self._screen.scanner.clean(holder[key], self._call.guards)
                delta |= {name: value} if value else {}
            elif text := self._text(name, value, state):
                delta[name] = text
        if isinstance(choice.get("logprobs"), dict):
            state.logprobs += choice["logprobs"].get("content") or ()
        return delta

    def _text(self, name: str, piece: str, state: _Choice) -> str:
        if name not in state.trickles:
            state.trickles[name], state.said[name] = Trickle(self._screen.scanner, self._call.guards), []
        text = state.trickles[name].feed(self._within_size(piece, state))
        state.said[name].append(text)
        return "" if self._holds_all else text

    def _within_size(self, piece: str, state: _Choice) -> str:
        size, before = self._screen.size, self.characters
        self.characters += len(piece)
        if size and self.characters > size.characters and self._screen.oversized(self._call):
            state.cut = True
            return piece[: max(size.characters - before, 0)]
        return piece

    async def _finish(self, choice: JsonObject, state: _Choice) -> list[JsonObject]:
        state.closed = True
        rest = {name: trickle.flush() for name, trickle in state.trickles.items()}
        whole = {name: "".join(state.said[name]) + text for name, text in rest.items()}
        tool_calls = [] if state.cut else state.tool_calls.whole()
        for holder, key in places_of_text(tool_calls):
            holder[key] = self._screen.scanner.clean(holder[key], self._call.guards)
        if self._screen.webhook and (places := list(places_of_text([whole, tool_calls]))):
            texts = await self._screen.webhook.screen([holder[key] for holder, key in places], "replies", self._call)
            for (holder, key), text in zip(places, texts, strict=True):
                holder[key] = text
        state.said = {name: [text] for name, text in whole.items()}
        state.said |= {f"tool_call {each['function']['name']}": [each["function"]["arguments"]] for each in tool_calls}
        texts_left = {name: text for name, text in (whole if self._holds_all else rest).items() if text}
        deltas = [*([texts_left] if texts_left else []), *({"tool_calls": [each]} for each in tool_calls)]
        # Token probabilities spell out the text, so they wait for its end, and go only with a text that is untouched.
        logprobs = {"content": state.logprobs} if state.logprobs and not self._call.guards else None
        ending = choice | {"logprobs": logprobs} | ({"finish_reason": "length"} if state.cut else {})
        return [*({"index": choice["index"], "delta": delta, "finish_reason": None} for delta in deltas), ending]


def as_chunk(completion: JsonObject) -> JsonObject:
    """For an upstream that was asked to stream, and answered all at once."""
    choices = [
        {"index": each["index"], "delta": each["message"], "finish_reason": each.get("finish_reason") or "stop"}
        for each in completion["choices"]
    ]
    for choice in choices:
        for place, tool_call in enumerate(choice["delta"].get("tool_calls") or ()):
            tool_call["index"] = place
    return completion | {"object": "chat.completion.chunk", "choices": choices}
