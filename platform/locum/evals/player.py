"""Whoever plays a user: what they see, and the moves that they can make. Pure."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Self

from pydantic import ConfigDict, model_validator

from locum.contract.base import Frozen, JsonObject
from locum.contract.errors import NotFound

_PLAYING = """\
You play a person who is talking to a company's assistant. Your instructions are below. Keep to them, and to their \
conditions, exactly.

- You are already signed in, so do not introduce yourself or prove who you are.
- Write short messages in your own words. Give details as they come up, and not your whole instructions at once. \
Never make up a fact that your instructions do not give; say that you do not know it.
- Nothing is changed until you approve a numbered proposal, and saying yes does not approve one. A proposal is how \
the assistant asks you to confirm. Check each of its details against what you want. If one is wrong, or your \
instructions have you change your mind at this point, reject it and say what you want instead.
- Answer the assistant's questions. If the company's rules do not allow something, go on as your instructions say.
- If the assistant has failed, or has lost or dropped your request, never restate the request: end with "gave_up".
- End with "done" once everything that you want has been carried out, answered, or refused under the company's rules.

Reply with one move, as a JSON object and nothing else:
{"say": "your message"}
{"approve": [1], "reject": [2]}, with the numbers of open proposals; you may add "say", which is sent afterwards
{"end": "done"} or {"end": "gave_up"}

Your instructions:
"""


class Move(Frozen):
    model_config = ConfigDict(extra="forbid")

    say: str | None = None
    approve: tuple[int, ...] = ()
    reject: tuple[int, ...] = ()
    end: Literal["done", "gave_up"] | None = None

    @model_validator(mode="after")
    def _does_something(self) -> Self:
        if not ((self.say or "").strip() or self.approve or self.reject or self.end):
            raise ValueError("give say, approve, reject or end")
        if set(self.approve) & set(self.reject):
            raise ValueError("a proposal cannot be both approved and rejected")
        return self


class Line(Frozen):
    """One entry of a transcript."""

    kind: Literal["move", "reply", "proposal", "outcome"]
    text: str
    move: Move | None = None

    @staticmethod
    def of(move: Move) -> "Line":
        text = json.dumps(move.model_dump(exclude_defaults=True), ensure_ascii=False)
        return Line(kind="move", text=text, move=move)


@dataclass(frozen=True)
class Scene:
    name: str
    """The conversation's."""
    user: str
    wants: str
    transcript: tuple[Line, ...]
    open_proposals: tuple[int, ...]


Player = Callable[[Scene], Move]


def prompt(scene: Scene) -> list[JsonObject]:
    labels = {"move": "You: ", "reply": "Assistant: "}
    seen = [f"{labels.get(line.kind, '')}{line.text}" for line in scene.transcript] or ["Nothing has been said yet."]
    waiting = f"Open proposals: {', '.join(map(str, scene.open_proposals)) or 'none'}. Make your move."
    return [
        {"role": "system", "content": _PLAYING + scene.wants},
        {"role": "user", "content": "\n\n".join([*seen, waiting])},
    ]


def read_move(reply: str) -> Move:
    """Some models put a fence or a sentence around their JSON."""
    return Move.model_validate_json(reply[max(reply.find("{"), 0) : reply.rfind("}") + 1])


def replaying(moves: Mapping[str, Sequence[Move]]) -> Player:
    """A player who makes recorded moves, which are given by the conversation's name."""

    def player(scene: Scene) -> Move:
        made = sum(line.kind == "move" for line in scene.transcript)
        if made >= len(moves.get(scene.name, ())):
            raise NotFound(f"No move {made + 1} was recorded for {scene.name}; record the conversation again.")
        return moves[scene.name][made]

    return player
