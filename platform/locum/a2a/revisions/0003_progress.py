"""What a running task last said, for other replicas; and an index for retention."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("tasks", sa.Column("progress", sa.String))
    op.create_index("tasks_by_age", "tasks", ["updated_ns"])
