"""People's own credentials for outside systems, and the clients that identity has registered there."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.create_table(
        "connections",
        sa.Column("owner", sa.String, primary_key=True),
        sa.Column("server", sa.String, primary_key=True),
        sa.Column("sealed", sa.String, nullable=False),
        sa.Column("connected_at", sa.Float, nullable=False),
        sa.Column("renewing_until", sa.Float, nullable=False),
    )
    op.create_table(
        "outside_clients", sa.Column("key", sa.String, primary_key=True), sa.Column("sealed", sa.String, nullable=False)
    )
