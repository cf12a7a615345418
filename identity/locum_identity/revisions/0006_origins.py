"""Where an agent says that each argument of an action came from."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("approvals", sa.Column("origins", sa.JSON, nullable=False, server_default="{}"))
