"""Approvals, the audit log, and the registry as it was last audited."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def _required(kind: Any, names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names.split()]


def _optional(kind: Any, names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind) for name in names.split()]


def upgrade() -> None:
    op.create_table(
        "approvals",
        sa.Column("id", sa.String, primary_key=True),
        *_required(sa.String, "state requester agent turn_id message digest call_digest"),
        *_required(sa.JSON, "actors action masked"),
        *_required(sa.Float, "created_at expires_at"),
        *_optional(sa.String, "approver_role repeats decided_by comment"),
        *_optional(sa.JSON, "redemption outcome"),
        *_optional(sa.Float, "decided_at settled_at"),
    )
    op.create_index("approvals_by_state", "approvals", ["state", "expires_at"])
    op.create_index("approvals_by_requester", "approvals", ["requester", "state"])
    op.create_index("approvals_by_role", "approvals", ["approver_role"])
    op.create_index("approvals_by_call", "approvals", ["call_digest"])
    op.create_table(
        "filings",
        *(sa.Column(name, sa.String, primary_key=True) for name in ("requester", "agent", "turn_id", "step")),
        sa.Column("approval_id", sa.String, sa.ForeignKey("approvals.id"), nullable=False, index=True),
    )
    op.create_table(
        "registry_entries",
        sa.Column("kind", sa.String, primary_key=True),
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("entry", sa.JSON, nullable=False),
    )
    op.create_table(
        "audit_log",
        sa.Column(
            "sequence", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True, autoincrement=False
        ),
        *_required(sa.String, "at event previous hash"),
        *(sa.Column(name, sa.String, index=True) for name in ("user", "agent", "turn_id")),
        *_required(sa.JSON, "details"),
    )
    if op.get_bind().dialect.name == "postgresql":
        op.execute(
            "CREATE FUNCTION audit_log_refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "
            "RAISE integrity_constraint_violation USING MESSAGE = 'The audit log is append-only.'; END $$"
        )
        op.execute(
            "CREATE TRIGGER audit_log_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON audit_log "
            "EXECUTE FUNCTION audit_log_refuse()"
        )
        return
    for change in ("update", "delete"):
        op.execute(
            f"CREATE TRIGGER audit_log_no_{change} BEFORE {change} ON audit_log "
            "BEGIN SELECT RAISE(ABORT, 'The audit log is append-only.'); END"
        )
