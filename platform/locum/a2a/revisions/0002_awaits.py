"""The approval on which a task is parked."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("tasks", sa.Column("awaits", sa.String))
    op.create_index("ix_tasks_awaits", "tasks", ["awaits"])
