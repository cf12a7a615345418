"""Checkpoints of running turns, and an index for retention."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "checkpoints",
        sa.Column("turn", sa.String, sa.ForeignKey("turns.key", ondelete="CASCADE"), primary_key=True),
        sa.Column("part", sa.String, primary_key=True),
        sa.Column("release", sa.String, nullable=False),
        sa.Column("encoding", sa.String, nullable=False),
        sa.Column("content", sa.LargeBinary, nullable=False),
        sa.Column("stored_at", sa.Float, nullable=False),
    )
    op.create_index("threads_by_age", "threads", ["updated_at"])
