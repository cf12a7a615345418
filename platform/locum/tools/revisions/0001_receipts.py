"""Receipts of approved actions."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "locum_receipts",
        sa.Column("approval_id", sa.String, primary_key=True),
        sa.Column("outcome", sa.JSON, nullable=False),
        sa.Column("created_at", sa.Float, nullable=False),
    )
