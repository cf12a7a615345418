"""Whether a call's price was unknown, as against nothing."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("calls", sa.Column("unpriced", sa.Boolean, nullable=False, server_default=sa.false()))
