"""The company's tables, as the latest migration leaves them."""

from decimal import Decimal
from enum import StrEnum
from pathlib import Path

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Date,
    Dialect,
    ForeignKey,
    Integer,
    MetaData,
    String,
    Table,
    TypeDecorator,
    false,
)

REVISIONS = Path(__file__).with_name("revisions")

Row = dict[str, object]
Company = dict[Table, list[Row]]


class Status(StrEnum):
    IN_PROCESS = "In Process"
    ON_HOLD = "On Hold"
    SHIPPED = "Shipped"
    CANCELLED = "Cancelled"
    DISPUTED = "Disputed"
    RESOLVED = "Resolved"


class Money(TypeDecorator[Decimal]):
    """Stored in cents, so that sums are exact in every database."""

    impl = BigInteger
    cache_ok = True

    def process_bind_param(self, value: Decimal | None, dialect: Dialect) -> int | None:
        return None if value is None else int(value * 100)

    def process_result_value(self, value: int | None, dialect: Dialect) -> Decimal | None:
        return None if value is None else Decimal(value).scaleb(-2)


metadata = MetaData()

offices = Table(
    "offices",
    metadata,
    Column("code", String, primary_key=True),
    Column("city", String, nullable=False),
    Column("phone", String, nullable=False),
    Column("address", String, nullable=False),
    Column("address_2", String),
    Column("state", String),
    Column("country", String, nullable=False),
    Column("postal_code", String),
    Column("territory", String),
)

employees = Table(
    "employees",
    metadata,
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("last_name", String, nullable=False),
    Column("first_name", String, nullable=False),
    Column("extension", String, nullable=False),
    Column("email", String, nullable=False),
    Column("office", ForeignKey(offices.c.code), nullable=False),
    Column("reports_to", Integer, ForeignKey("employees.number", deferrable=True, initially="DEFERRED")),
    Column("job_title", String, nullable=False),
)

customers = Table(
    "customers",
    metadata,
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("name", String, nullable=False),
    Column("contact_last_name", String, nullable=False),
    Column("contact_first_name", String, nullable=False),
    Column("phone", String, nullable=False),
    Column("address", String, nullable=False),
    Column("address_2", String),
    Column("city", String, nullable=False),
    Column("state", String),
    Column("postal_code", String),
    Column("country", String, nullable=False),
    Column("rep", ForeignKey(employees.c.number)),
    Column("credit_limit", Money, nullable=False),
)

product_lines = Table(
    "product_lines", metadata, Column("name", String, primary_key=True), Column("description", String)
)

products = Table(
    "products",
    metadata,
    Column("code", String, primary_key=True),
    Column("name", String, nullable=False),
    Column("line", ForeignKey(product_lines.c.name), nullable=False),
    Column("scale", String, nullable=False),
    Column("vendor", String, nullable=False),
    Column("description", String),
    Column("in_stock", Integer, nullable=False, index=True),
    Column("buy_price", Money, nullable=False),
    Column("list_price", Money, nullable=False),
)

orders = Table(
    "orders",
    metadata,
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("ordered_on", Date, nullable=False),
    Column("required_by", Date, nullable=False),
    Column("shipped_on", Date),
    Column("status", String, nullable=False),
    Column("note", String),
    Column("customer", ForeignKey(customers.c.number), nullable=False, index=True),
)

order_lines = Table(
    "order_lines",
    metadata,
    Column("order_number", ForeignKey(orders.c.number), primary_key=True),
    Column("product", ForeignKey(products.c.code), primary_key=True, index=True),
    Column("quantity", Integer, nullable=False),
    Column("price", Money, nullable=False),
    Column("position", Integer, nullable=False),
    # Whether its goods have left the stock. Only orders that were placed here take them when they are placed.
    Column("taken", Boolean, nullable=False, server_default=false()),
)

payments = Table(
    "payments",
    metadata,
    Column("customer", ForeignKey(customers.c.number), primary_key=True),
    Column("reference", String, primary_key=True),
    Column("paid_on", Date, nullable=False),
    Column("amount", Money, nullable=False),
)

origin = Table(
    "origin", metadata, Column("fingerprint", String, primary_key=True), Column("description", String, nullable=False)
)
"""One row, which says where the data came from."""

COMPANY_TABLES = (offices, employees, customers, product_lines, products, orders, order_lines, payments)
"""Each comes after those that it refers to."""
