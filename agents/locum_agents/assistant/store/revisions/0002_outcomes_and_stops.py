"""What became of a proposal, and whether a turn was told to stop."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("parked", sa.Column("outcome", sa.JSON))
    op.add_column("parked", sa.Column("told", sa.Boolean, nullable=False, server_default=sa.false()))
    op.add_column("turns", sa.Column("stopped", sa.Boolean, nullable=False, server_default=sa.false()))
