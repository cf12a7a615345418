"""The arguments that several specialists take."""

from typing import Annotated

from pydantic import Field

OrderNumber = Annotated[int, Field(ge=10000, le=999_999_999, description="Give its number, such as 10425.")]
CustomerNumber = Annotated[int, Field(ge=0, le=999_999_999)]
CustomerName = Annotated[str, Field(min_length=1, max_length=200, description="Give a name or a number.")]
ProductName = Annotated[str, Field(min_length=1, max_length=200, description="Give a name or a code.")]
Quantity = Annotated[int, Field(ge=1, le=1_000_000, description="Give a whole number.")]

NO_SUCH_ORDER = "Order {order} was not found."
NO_SUCH_CUSTOMER = "Customer {customer} was not found."
NO_SUCH_PRODUCT = "Product {product} was not found."
