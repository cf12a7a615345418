"""What the shop keeps, and the arguments that pick it. A record's `str` is how a customer reads it."""

from decimal import Decimal
from typing import Annotated, Literal

from pydantic import BaseModel, Field

ORDER = Field(pattern=r"^#?W\d{7}$", description="Such as #W1000001.", json_schema_extra={"x-picks": "order"})
METHOD = Field(pattern=r"^(credit_card|gift_card|paypal)_\d{7}$", json_schema_extra={"x-picks": "method"})
WORDED = Field(max_length=100, json_schema_extra={"x-picks": False})
OrderId = Annotated[str, ORDER]
MethodId = Annotated[str, METHOD]
ItemId = Annotated[str, Field(pattern=r"^\d{10}$", json_schema_extra={"x-picks": "item"})]
ProductId = Annotated[str, Field(pattern=r"^\d{10}$", json_schema_extra={"x-picks": "product"})]
ItemIds = Annotated[list[ItemId], Field(min_length=1, max_length=20, json_schema_extra={"x-picks": "item"})]
Reason = Literal["no longer needed", "ordered by mistake"]
Closed = Literal["processed", "cancelled", "return requested", "exchange requested"]
Status = Literal["pending", "pending (item modified)", "delivered", Closed]


class Address(BaseModel):
    address1: Annotated[str, WORDED, Field(min_length=1, description="The number and street.")]
    address2: Annotated[str, WORDED, Field(description="Such as Suite 12, or empty.")] = ""
    city: Annotated[str, WORDED, Field(min_length=1)]
    state: Annotated[str, WORDED, Field(pattern=r"^[A-Z]{2}$", description="Two letters, such as TX.")]
    zip: Annotated[str, WORDED, Field(pattern=r"^\d{5}$")]
    country: Annotated[Literal["USA"], Field(json_schema_extra={"x-picks": False})] = "USA"

    @property
    def place(self) -> str:
        return ", ".join(filter(None, [self.address1, self.address2, self.city, f"{self.state} {self.zip}"]))


class Swap(BaseModel):
    item: ItemId = Field(description="The item in the order.")
    new_item: ItemId = Field(description="Another available variant of the same product.")


class Method(BaseModel):
    method: MethodId
    kind: Literal["credit_card", "gift_card", "paypal"]
    brand: str | None = None
    last_four: Annotated[str, Field(pattern=r"^\d{4}$")] | None = None
    balance: Decimal | None = None

    def __str__(self) -> str:
        card = f"{self.brand} ending in {self.last_four}" if self.last_four else self.kind.replace("_", " ")
        return f"{card} ({self.method})"


class Product(BaseModel):
    product: ProductId
    name: str


class Variant(Product):
    item: ItemId
    options: str
    price: Decimal

    def __str__(self) -> str:
        return f"{self.name} ({self.options}; item {self.item}) at ${self.price:,}"


class Offer(Variant):
    available: bool

    def __str__(self) -> str:
        return super().__str__() + ("" if self.available else ", not available")


class OrderSummary(Address):
    order: OrderId
    status: Status
    total: Decimal
    paid_with: MethodId
    tracking: str
    item_names: str


class Order(OrderSummary):
    items: list[Variant]
    ledger: list[dict[MethodId, Decimal]]  # What each method was charged. A refund is negative.
    request: dict[str, str | list[str]] = {}  # The particulars of a cancellation, a return or an exchange.


class Profile(Address):
    name: str
    email: str
    methods: list[Method]


class Account(Profile):
    customer: str
    orders: list[Order]
