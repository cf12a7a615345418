"""The arguments that the skills share, and how a typed name is settled or asked about."""

from datetime import date
from decimal import Decimal
from typing import Annotated, Any, Literal

from pydantic import Field

from locum import Answer, Choice, NotFound, Turn
from locum_agents.classic_models.lookup import Found

DOLLARS = Field(json_schema_extra={"x-currency": "USD"})
NO_RECORD = Field(json_schema_extra={"x-picks": False})
Kind = Literal["customer", "product"]


def _picks(kind: str) -> object:
    """A model may not make such a value up."""
    return Field(json_schema_extra={"x-picks": kind})


OrderNumber = Annotated[
    int, _picks("order"), Field(ge=10000, le=999_999_999, description="Give its number, such as 10425.")
]
CustomerNumber = Annotated[int, Field(ge=0, le=999_999_999)]
CustomerName = Annotated[
    str, _picks("customer"), Field(min_length=1, max_length=200, description="Give a name or a number.")
]
ProductName = Annotated[
    str, _picks("product"), Field(min_length=1, max_length=200, description="Give a name or a code.")
]
ProductWords = Annotated[
    str,
    NO_RECORD,
    Field(
        min_length=1,
        max_length=200,
        description="Give a name, a line or a scale.",
        examples=["Ships", "Trucks", "Trains", "Planes"],
    ),
]
ProductCode = Annotated[str, Field(json_schema_extra={"pattern": r"^S\d{2,3}_\d{4,6}$"})]
"""Declared, so that a planner can read it, and not enforced: imported data may have other codes, which stay text."""
PaidOn = Annotated[date, Field(description="Give the day on which it was paid.", json_schema_extra={"x-past": True})]
Offset = Annotated[int, Field(ge=0, le=999_999_999)]
Quantity = Annotated[int, NO_RECORD, Field(ge=1, le=1_000_000, description="Give a whole number.")]
Amount = Annotated[
    Decimal, DOLLARS, Field(gt=0, le=999_999_999, decimal_places=2, description="Give it in dollars, such as 1200.50.")
]
Limit = Annotated[
    Decimal, DOLLARS, Field(ge=0, le=999_999_999, decimal_places=2, description="Give it in dollars, such as 50000.")
]
Remark = Annotated[str, Field(min_length=1, max_length=500)]
Reference = Annotated[
    str, Field(pattern=r"^(?:[A-Z]{2}-?)?\d{3,8}$", description="Give the cheque's number, such as HQ336336.")
]

PAGE = 20

NO_SUCH_ORDER = "Order {order} was not found."
NO_SUCH_CUSTOMER = "Customer {customer} was not found."
NO_SUCH_PRODUCT = "Product {product} was not found."


async def identify(turn: Turn, kind: Kind, words: str, argument: str | None = None) -> str | Answer[Any]:
    """The record's key, or the question to put to the user. `argument` is where the words stand, if not `kind`."""
    found = Found.model_validate(await turn.tools.resolve(f"find_{kind}", words=words, context=turn.text))
    if not found.candidates:
        raise NotFound(f'A {kind} matching "{words}" was not found.')
    if found.sure:
        return found.candidates[0].key
    choices = [Choice(label=f"{each.name} ({each.key})", value=each.key) for each in found.candidates]
    if len(choices) == 1:
        return Answer.ask(f'By "{words}", do you mean {choices[0].label}?', argument=argument or kind, choices=choices)
    lines = [f'Which {kind} do you mean by "{words}"?']
    lines += [f"{place}. {choice.label}" for place, choice in enumerate(choices, start=1)]
    if found.total > len(choices):
        lines.append(f"{found.total - len(choices):,} more fit as well; if it is one of those, give its full name.")
    return Answer.ask("\n".join(lines), argument=argument or kind, choices=choices)
