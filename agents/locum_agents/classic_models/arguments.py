"""The arguments and facts that several specialists have."""

from datetime import date
from decimal import Decimal
from typing import Annotated

from pydantic import Field

DOLLARS = Field(json_schema_extra={"x-currency": "USD"})
NO_RECORD = Field(json_schema_extra={"x-picks": False})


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
    str, NO_RECORD, Field(min_length=1, max_length=200, description="Give a name, a line or a scale.")
]
ProductCode = Annotated[str, Field(json_schema_extra={"pattern": r"^S\d{2,3}_\d{4,6}$"})]
"""Declared, so that a planner can read it, and not enforced: imported data may have other codes, which stay text."""
PaidOn = Annotated[date, Field(description="Give the day on which it was paid.")]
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
    str, Field(pattern=r"^[A-Z]{2}\d{3,8}$", description="Give the cheque's number, such as HQ336336.")
]

PAGE = 20

NO_SUCH_ORDER = "Order {order} was not found."
NO_SUCH_CUSTOMER = "Customer {customer} was not found."
NO_SUCH_PRODUCT = "Product {product} was not found."
