"""The arguments that several specialists take."""

from decimal import Decimal
from typing import Annotated

from pydantic import Field

DOLLARS = Field(json_schema_extra={"x-currency": "USD"})

OrderNumber = Annotated[int, Field(ge=10000, le=999_999_999, description="Give its number, such as 10425.")]
CustomerNumber = Annotated[int, Field(ge=0, le=999_999_999)]
CustomerName = Annotated[str, Field(min_length=1, max_length=200, description="Give a name or a number.")]
ProductName = Annotated[str, Field(min_length=1, max_length=200, description="Give a name or a code.")]
Quantity = Annotated[int, Field(ge=1, le=1_000_000, description="Give a whole number.")]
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

NO_SUCH_ORDER = "Order {order} was not found."
NO_SUCH_CUSTOMER = "Customer {customer} was not found."
NO_SUCH_PRODUCT = "Product {product} was not found."
