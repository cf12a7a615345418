"""Identity's tables, as the latest migration leaves them."""

from pathlib import Path

from sqlalchemy import JSON, BigInteger, Boolean, Column, Float, ForeignKey, Index, Integer, MetaData, String, Table

REVISIONS = Path(__file__).with_name("revisions")

metadata = MetaData()

signing_keys = Table(
    "signing_keys",
    metadata,
    Column("kid", String, primary_key=True),
    Column("jwk", JSON, nullable=False),
    Column("created_at", Float, nullable=False),
)

registry_entries = Table(
    "registry_entries",
    metadata,
    Column("kind", String, primary_key=True),
    Column("name", String, primary_key=True),
    Column("settings", JSON(none_as_null=True)),  # Null once the API has removed an entry of the file.
    Column("declared", JSON(none_as_null=True)),  # What the file said at the last start.
    Column("added_at", Float, nullable=False),
)

pins = Table(
    "pins",
    metadata,
    Column("agent", String, primary_key=True),
    Column("pin", JSON, nullable=False),
    Column("version", String, nullable=False),
)

secrets = Table(
    "secrets",
    metadata,
    Column("kind", String, primary_key=True),
    Column("name", String, primary_key=True),
    Column("hash", String, nullable=False),
    Column("previous", String),
    Column("previous_until", Float),
)

counters = Table(
    "counters", metadata, Column("name", String, primary_key=True), Column("value", BigInteger, nullable=False)
)

sign_ins = Table(
    "sign_ins",
    metadata,
    Column("id", String, primary_key=True),
    Column("user", String, nullable=False, index=True),
    Column("client_id", String, nullable=False),
    Column("created_at", Float, nullable=False),
    Column("expires_at", Float, nullable=False, index=True),
    Column("ended_at", Float, index=True),
    Column("provider_session", String),
)

# A sign-in's code, which has the request that it answers, and its refresh tokens. Each is good once.
tickets = Table(
    "tickets",
    metadata,
    Column("hash", String, primary_key=True),
    Column("sign_in", ForeignKey(sign_ins.c.id, ondelete="CASCADE"), nullable=False, index=True),
    Column("request", JSON(none_as_null=True)),
    Column("used", Boolean, nullable=False),
)

password_attempts = Table(
    "password_attempts",
    metadata,
    Column("key", String, primary_key=True),
    Column("count", Integer, nullable=False),
    Column("last_at", Float, nullable=False, index=True),
)

approvals = Table(
    "approvals",
    metadata,
    Column("id", String, primary_key=True),
    Column("state", String, nullable=False),
    Column("requester", String, nullable=False),
    Column("agent", String, nullable=False),
    Column("actors", JSON, nullable=False),
    Column("turn_id", String, nullable=False),
    Column("message", String, nullable=False),
    Column("action", JSON, nullable=False),
    Column("digest", String, nullable=False),
    Column("call_digest", String, nullable=False),
    Column("masked", JSON, nullable=False),
    Column("approver_role", String),
    Column("repeats", String),
    Column("created_at", Float, nullable=False),
    Column("expires_at", Float, nullable=False),
    Column("decided_by", String),
    Column("decided_at", Float),
    Column("comment", String),
    Column("redemption", JSON(none_as_null=True)),
    Column("outcome", JSON(none_as_null=True)),
    Column("settled_at", Float),
    Column("origins", JSON, nullable=False, server_default="{}"),
    Column("more", JSON, nullable=False, server_default="{}"),
    Column("requester_id", String, nullable=False, server_default=""),
    Column("work_digest", String, nullable=False, server_default=""),
    Column("first_approver", String),
    Column("sealed", String),
    Index("approvals_by_id", "requester_id"),
    Index("approvals_by_work", "work_digest"),
    Index("approvals_by_turn", "turn_id"),
    Index("approvals_by_age", "created_at"),
    Index("approvals_by_state", "state", "expires_at"),
    Index("approvals_by_requester", "requester", "state"),
    Index("approvals_by_role", "approver_role"),
    Index("approvals_by_call", "call_digest"),
)

filings = Table(
    "filings",
    metadata,
    Column("requester", String, primary_key=True),
    Column("agent", String, primary_key=True),
    Column("turn_id", String, primary_key=True),
    Column("step", String, primary_key=True),
    Column("approval_id", ForeignKey(approvals.c.id), nullable=False, index=True),
)

audit_log = Table(
    "audit_log",
    metadata,
    Column("sequence", BigInteger().with_variant(Integer, "sqlite"), primary_key=True, autoincrement=False),
    Column("at", String, nullable=False),
    Column("event", String, nullable=False),
    Column("user", String, index=True),
    Column("agent", String, index=True),
    Column("turn_id", String, index=True),
    Column("details", JSON, nullable=False),
    Column("previous", String, nullable=False),
    Column("hash", String, nullable=False),
)

personal_keys = Table(
    "personal_keys",
    metadata,
    Column("id", String, primary_key=True),
    Column("hash", String, nullable=False, unique=True),
    Column("user", String, nullable=False, index=True),
    Column("label", String, nullable=False),
    Column("created_at", Float, nullable=False),
    Column("expires_at", Float, nullable=False),
    Column("used_at", Float),
)

assertions = Table(
    "assertions", metadata, Column("hash", String, primary_key=True), Column("expires_at", Float, nullable=False)
)

notices = Table(
    "notices",
    metadata,
    *(Column(name, String, primary_key=True) for name in ("channel", "recipient", "turn_id", "kind")),
    Column("approval_id", String, nullable=False),
    Column("made_at", Float, nullable=False),
    Column("due_at", Float, nullable=False),
)

tenures = Table(
    "tenures",
    metadata,
    Column("key", String, primary_key=True),
    Column("number", Integer, nullable=False),
    Column("revision", BigInteger, nullable=False),
    Column("cut_at", Float, nullable=False),
    Column("signed_in_at", Float, nullable=False),
)

connections = Table(
    "connections",
    metadata,
    Column("owner", String, primary_key=True),
    Column("server", String, primary_key=True),
    Column("sealed", String, nullable=False),
    Column("connected_at", Float, nullable=False),
    Column("renewing_until", Float, nullable=False),
)

outside_clients = Table(
    "outside_clients", metadata, Column("key", String, primary_key=True), Column("sealed", String, nullable=False)
)
