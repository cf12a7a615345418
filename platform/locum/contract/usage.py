"""What model calls have used."""

from decimal import Decimal
from typing import Annotated, Literal

from pydantic import Field, PlainSerializer

from locum.contract.base import Frozen

Count = Annotated[int, Field(ge=0)]
Dimension = Literal["user", "agent", "model", "turn", "day"]


class Usage(Frozen):
    chat_calls: Count = 0
    embedding_calls: Count = 0
    tokens: Count = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(**{name: count + getattr(other, name) for name, count in self})

    def __sub__(self, other: "Usage") -> "Usage":
        return Usage(**{name: count - getattr(other, name) for name, count in self})


class UsageRow(Frozen):
    group: dict[Dimension, str | None]
    calls: int
    failed: int
    """Calls that were refused, blocked, cut short or given up."""
    flagged: int
    estimated: int
    """Calls whose tokens are an estimate, since the upstream reported none."""
    input_tokens: int
    output_tokens: int
    cost: Annotated[Decimal, PlainSerializer(lambda cost: f"{cost:f}", str, when_used="json")]
    unpriced: int = 0
    """Calls to a model whose price is not known. The cost leaves them out."""

    def cost_in_words(self, figure: str) -> str:
        """`figure` is the cost as it would be shown if every call had a price."""
        if not self.unpriced:
            return figure
        return f"at least {figure}" if self.cost else "no price is set"


class UsageReport(Frozen):
    rows: tuple[UsageRow, ...]
    total: UsageRow
