"""The eight tables of the company, and where their rows came from."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _text(*names: str, nullable: bool = False) -> list[sa.Column[str]]:
    return [sa.Column(name, sa.String, nullable=nullable) for name in names]


def upgrade() -> None:
    op.create_table(
        "offices",
        sa.Column("code", sa.String, primary_key=True),
        *_text("city", "phone", "address", "country"),
        *_text("address_2", "state", "postal_code", "territory", nullable=True),
    )
    op.create_table(
        "employees",
        sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
        *_text("last_name", "first_name", "extension", "email", "job_title"),
        sa.Column("office", sa.String, sa.ForeignKey("offices.code"), nullable=False),
        sa.Column("reports_to", sa.Integer, sa.ForeignKey("employees.number", deferrable=True, initially="DEFERRED")),
    )
    op.create_table(
        "customers",
        sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
        *_text("name", "contact_last_name", "contact_first_name", "phone", "address", "city", "country"),
        *_text("address_2", "state", "postal_code", nullable=True),
        sa.Column("rep", sa.Integer, sa.ForeignKey("employees.number")),
        sa.Column("credit_limit", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "product_lines", sa.Column("name", sa.String, primary_key=True), sa.Column("description", sa.String)
    )
    op.create_table(
        "products",
        sa.Column("code", sa.String, primary_key=True),
        *_text("name", "scale", "vendor"),
        sa.Column("description", sa.String),
        sa.Column("line", sa.String, sa.ForeignKey("product_lines.name"), nullable=False),
        sa.Column("in_stock", sa.Integer, nullable=False, index=True),
        sa.Column("buy_price", sa.BigInteger, nullable=False),
        sa.Column("list_price", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "orders",
        sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("ordered_on", sa.Date, nullable=False),
        sa.Column("required_by", sa.Date, nullable=False),
        sa.Column("shipped_on", sa.Date),
        sa.Column("status", sa.String, nullable=False),
        sa.Column("note", sa.String),
        sa.Column("customer", sa.Integer, sa.ForeignKey("customers.number"), nullable=False, index=True),
    )
    op.create_table(
        "order_lines",
        sa.Column("order_number", sa.Integer, sa.ForeignKey("orders.number"), primary_key=True),
        sa.Column("product", sa.String, sa.ForeignKey("products.code"), primary_key=True, index=True),
        sa.Column("quantity", sa.Integer, nullable=False),
        sa.Column("price", sa.BigInteger, nullable=False),
        sa.Column("position", sa.Integer, nullable=False),
    )
    op.create_table(
        "payments",
        sa.Column("customer", sa.Integer, sa.ForeignKey("customers.number"), primary_key=True),
        sa.Column("reference", sa.String, primary_key=True),
        sa.Column("paid_on", sa.Date, nullable=False),
        sa.Column("amount", sa.BigInteger, nullable=False),
    )
    op.create_table("origin", sa.Column("fingerprint", sa.String, primary_key=True), *_text("description"))
