"""What skills keep about a user from one thread to the next."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "memories",
        *(sa.Column(name, sa.String, primary_key=True) for name in ("owner", "namespace", "key")),
        sa.Column("value", sa.JSON, nullable=False),
        sa.Column("created_at", sa.Float, nullable=False),
        sa.Column("updated_at", sa.Float, nullable=False),
    )
