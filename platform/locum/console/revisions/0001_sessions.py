"""Browsers' sessions, and the thread behind each conversation of a chat client."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    for table, value in (("sessions", "sealed"), ("conversations", "thread_id")):
        op.create_table(
            table,
            sa.Column("hash", sa.String, primary_key=True),
            sa.Column("user", sa.String, nullable=False, index=True),
            sa.Column(value, sa.String, nullable=False),
            sa.Column("expires_at", sa.Float, nullable=False, index=True),
        )
