"""What the matcher has fitted, so that a later start need not fit it again."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.create_table(
        "fits",
        sa.Column("key", sa.String, primary_key=True),
        sa.Column("content", sa.LargeBinary, nullable=False),
    )
