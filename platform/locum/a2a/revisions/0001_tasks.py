"""Tasks that have parked or ended."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "tasks",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("owner", sa.String, nullable=False),
        sa.Column("context_id", sa.String, nullable=False),
        sa.Column("state", sa.String, nullable=False),
        sa.Column("task", sa.JSON, nullable=False),
        sa.Column("memo", sa.JSON, nullable=False),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("updated_ns", sa.BigInteger, nullable=False),
        sa.Column("claimed_by", sa.String),
        sa.Column("claimed_until", sa.Float),
    )
    op.create_index("tasks_by_owner", "tasks", ["owner", "updated_ns"])
