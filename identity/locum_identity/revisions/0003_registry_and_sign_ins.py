"""A registry that the admin API can change, pinned cards, secrets and sign-ins."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    # Both held only copies of what the file and the agents say, which are read again at start.
    op.drop_table("registry_entries")
    op.drop_table("cards")
    op.create_table(
        "registry_entries",
        sa.Column("kind", sa.String, primary_key=True),
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("settings", sa.JSON),
        sa.Column("declared", sa.JSON),
        sa.Column("added_at", sa.Float, nullable=False),
    )
    op.create_table(
        "pins",
        sa.Column("agent", sa.String, primary_key=True),
        sa.Column("pin", sa.JSON, nullable=False),
        sa.Column("version", sa.String, nullable=False),
    )
    op.create_table(
        "secrets",
        sa.Column("kind", sa.String, primary_key=True),
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("hash", sa.String, nullable=False),
        sa.Column("previous", sa.String),
        sa.Column("previous_until", sa.Float),
    )
    counters = op.create_table(
        "counters", sa.Column("name", sa.String, primary_key=True), sa.Column("value", sa.BigInteger, nullable=False)
    )
    op.bulk_insert(counters, [{"name": "registry", "value": 0}, {"name": "bootstraps", "value": 0}])
    op.create_table(
        "sign_ins",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("user", sa.String, nullable=False, index=True),
        sa.Column("client_id", sa.String, nullable=False),
        sa.Column("created_at", sa.Float, nullable=False),
        sa.Column("expires_at", sa.Float, nullable=False, index=True),
        sa.Column("ended_at", sa.Float, index=True),
    )
    op.create_table(
        "tickets",
        sa.Column("hash", sa.String, primary_key=True),
        sa.Column("sign_in", sa.String, sa.ForeignKey("sign_ins.id", ondelete="CASCADE"), nullable=False, index=True),
        sa.Column("request", sa.JSON),
        sa.Column("used", sa.Boolean, nullable=False),
    )
    op.create_table(
        "password_attempts",
        sa.Column("key", sa.String, primary_key=True),
        sa.Column("count", sa.Integer, nullable=False),
        sa.Column("last_at", sa.Float, nullable=False, index=True),
    )
