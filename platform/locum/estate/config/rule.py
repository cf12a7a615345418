"""An approval rule: which writes it covers, under which conditions, and who decides."""

from contextlib import suppress
from decimal import Decimal, InvalidOperation
from fnmatch import fnmatchcase
from typing import Self

from pydantic import Field, JsonValue, field_validator, model_validator

from locum.estate.config.fields import Name, Section, Word
from locum.plan.model import COMPARISONS

REQUESTER = "requester"


class Rule(Section):
    tools: tuple[Word, ...] = Field(min_length=1)
    """Each as `server.tool`, where `*` stands for any characters."""
    approver: Name
    """`requester`, or a role, one of whose other holders must approve."""
    second_approver: Name | None = None
    """A role. One of its holders, who is neither the requester nor the first approver, must approve as well."""
    above: Decimal | None = Field(default=None, ge=0)
    when: dict[Word, JsonValue] = Field(default_factory=dict, max_length=20)
    """For each argument a value, a list of values, or comparisons such as `{at_least: 100}`."""
    approval_seconds: float | None = Field(default=None, gt=0, le=90 * 86_400)
    """How long its approvals last, in place of the estate's."""
    priority: int = 0
    """Rules with a higher one are tried first."""

    @field_validator("when")
    @classmethod
    def _compares(cls, when: dict[str, JsonValue]) -> dict[str, JsonValue]:
        for name, wanted in when.items():
            ways = wanted if isinstance(wanted, dict) else {"not": wanted}
            if not ways or not set(ways) <= set(COMPARISONS) or not all(map(values_in, ways.values())):
                raise ValueError(f"compare {name} with a value or a list of values, or by {', '.join(COMPARISONS)}")
            if any(way != "not" and as_decimal(value) is None for way, value in ways.items()):
                raise ValueError(f"{name} is compared by size, so give a number, without separators")
        return when

    @model_validator(mode="after")
    def _second_is_a_role(self) -> Self:
        if self.second_approver == REQUESTER:
            raise ValueError("the second approver is a role; the requester can only be the first")
        return self

    @property
    def role(self) -> str | None:
        """None when the requester approves."""
        return None if self.approver == REQUESTER else self.approver

    @property
    def strictness(self) -> tuple[bool, bool]:
        return self.second_approver is not None, self.role is not None

    def covers(self, tool: str) -> bool:
        return any(fnmatchcase(tool, pattern) for pattern in self.tools)


def values_in(wanted: JsonValue) -> list[JsonValue]:
    """The plain values that a condition names."""
    if isinstance(wanted, dict):
        return [value for part in wanted.values() for value in values_in(part)]
    values: list[JsonValue] = wanted if isinstance(wanted, list) else [wanted]
    return values if all(isinstance(value, str | int | float) for value in values) else []


def as_decimal(value: object) -> Decimal | None:
    with suppress(InvalidOperation):
        return number if (number := Decimal(str(value))).is_finite() else None
    return None


def meets(value: object, wanted: JsonValue) -> bool | None:
    """None if that cannot be told: the value is missing, or is no number where it is compared by size."""
    if value is None or isinstance(value, dict | list):
        return None
    if not isinstance(wanted, dict):
        return _spelt(value) in map(_spelt, values_in(wanted))
    number = as_decimal(value)
    if number is None and set(wanted) != {"not"}:
        return None
    return all(
        not meets(value, limit) if way == "not" else COMPARISONS[way](number, as_decimal(limit))
        for way, limit in wanted.items()
    )


def _spelt(value: object) -> object:
    """A system that reads `0141` as 141, or `usd` as `USD`, must not be a way past a rule."""
    return number if (number := as_decimal(value)) is not None else str(value).strip().casefold()
