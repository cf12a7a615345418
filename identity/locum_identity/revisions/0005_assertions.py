"""Clients' assertions that have been used."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "assertions", sa.Column("hash", sa.String, primary_key=True), sa.Column("expires_at", sa.Float, nullable=False)
    )
