"""What a set of approvals needs, users' ids, and the notices that are still to be sent."""

import hashlib
import time

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("approvals", sa.Column("more", sa.JSON, nullable=False, server_default="{}"))
    for name in ("requester_id", "work_digest"):
        op.add_column("approvals", sa.Column(name, sa.String, nullable=False, server_default=""))
    for name in ("first_approver", "sealed"):
        op.add_column("approvals", sa.Column(name, sa.String))
    op.execute("UPDATE approvals SET requester_id = requester")
    for name, column in (("id", "requester_id"), ("work", "work_digest"), ("turn", "turn_id"), ("age", "created_at")):
        op.create_index(f"approvals_by_{name}", "approvals", [column])
    op.add_column("sign_ins", sa.Column("provider_session", sa.String))
    op.create_table(
        "notices",
        *(sa.Column(name, sa.String, primary_key=True) for name in ("channel", "recipient", "turn_id", "kind")),
        sa.Column("approval_id", sa.String, nullable=False),
        sa.Column("made_at", sa.Float, nullable=False),
        sa.Column("due_at", sa.Float, nullable=False),
    )
    tenures = op.create_table(
        "tenures",
        sa.Column("key", sa.String, primary_key=True),
        sa.Column("number", sa.Integer, nullable=False),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Column("cut_at", sa.Float, nullable=False),
        sa.Column("signed_in_at", sa.Float, nullable=False),
    )

    def names(query: str) -> set[str]:
        return set(op.get_bind().scalars(sa.text(query)))

    present = names("SELECT name FROM registry_entries WHERE kind = 'users' AND settings IS NOT NULL")
    gone = names("""SELECT "user" FROM audit_log WHERE event = 'registry_changed' AND "user" IS NOT NULL""") - present
    # The names of users who have been removed are spent. A key that works today goes on working for a while.
    rows = [(name, 2, 0.0) for name in gone]
    rows += [(name, 1, time.time()) for name in names('SELECT "user" FROM personal_keys') & present]
    op.bulk_insert(
        tenures,
        [
            {"key": hashlib.sha256(name.encode()).hexdigest(), "number": number, "signed_in_at": at}
            | {"revision": 0, "cut_at": 0}
            for name, number, at in rows
        ],
    )
