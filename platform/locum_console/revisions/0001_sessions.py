"""Browsers' sessions, and the thread behind each conversation of a chat client."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "sessions",
        sa.Column("hash", sa.String, primary_key=True),
        sa.Column("user", sa.String, nullable=False, index=True),
        sa.Column("sealed", sa.String, nullable=False),
        sa.Column("expires_at", sa.Float, nullable=False, index=True),
    )
    op.create_table(
        "conversations",
        sa.Column("thread_id", sa.String, primary_key=True),
        sa.Column("user", sa.String, nullable=False, index=True),
        sa.Column("history", sa.String, nullable=False),
        sa.Column("ending", sa.String, nullable=False, index=True),
        sa.Column("expires_at", sa.Float, nullable=False, index=True),
    )
