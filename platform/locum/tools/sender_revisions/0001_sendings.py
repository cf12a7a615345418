"""The writes that have been sent to servers which keep no receipts."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "sendings",
        sa.Column("approval_id", sa.String, primary_key=True),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("sending_until", sa.Float, nullable=False),
        sa.Column("outcome", sa.JSON),
    )
