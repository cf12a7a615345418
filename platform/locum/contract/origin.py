"""Where an argument's value came from. Agents claim it, and nobody attests it."""

from typing import Annotated, Literal

from pydantic import Field

from locum.contract.base import Frozen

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
