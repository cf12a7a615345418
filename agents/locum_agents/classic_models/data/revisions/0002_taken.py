"""Whether a line's goods have left the stock."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("order_lines", sa.Column("taken", sa.Boolean, nullable=False, server_default=sa.false()))
