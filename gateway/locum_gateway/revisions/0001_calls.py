"""The usage ledger."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "calls",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("at", sa.Float, nullable=False, index=True),
        sa.Column("day", sa.String, nullable=False),
        sa.Column("user", sa.String),
        sa.Column("agent", sa.String),
        sa.Column("turn_id", sa.String, index=True),
        sa.Column("model", sa.String, nullable=False),
        sa.Column("upstream", sa.String),
        sa.Column("status", sa.String, nullable=False),
        sa.Column("input_tokens", sa.Integer, nullable=False),
        sa.Column("output_tokens", sa.Integer, nullable=False),
        sa.Column("cost", sa.BigInteger, nullable=False),
        sa.Column("estimated", sa.Boolean, nullable=False),
        sa.Column("milliseconds", sa.Integer, nullable=False),
        sa.Column("guards", sa.String),
        sa.Column("prompt", sa.JSON),
        sa.Column("reply", sa.JSON),
    )
    op.create_index("calls_by_user", "calls", ["user", "at"])
