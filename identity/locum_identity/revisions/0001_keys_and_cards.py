"""Signing keys, and the agents' cards."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "signing_keys",
        sa.Column("kid", sa.String, primary_key=True),
        sa.Column("jwk", sa.JSON, nullable=False),
        sa.Column("created_at", sa.Float, nullable=False),
    )
    op.create_table(
        "cards",
        sa.Column("agent", sa.String, primary_key=True),
        sa.Column("card", sa.JSON, nullable=False),
        sa.Column("fetched_at", sa.Float, nullable=False),
    )
