"""Carry out an approved action, once. The write and its receipt commit together, in the database that it changes."""

import json
import time
from pathlib import Path

from pydantic_core import to_jsonable_python
from sqlalchemy import JSON, Column, Connection, Float, MetaData, String, Table, insert, select, update

from locum.auth.claims import Claims
from locum.contract.action import Authorization, canonical
from locum.contract.answer import MAX_ANSWER_BYTES
from locum.contract.approval import Outcome
from locum.contract.base import JsonObject
from locum.contract.errors import Conflict, Forbidden, InvalidEstate, LocumError, Unavailable
from locum.service.database import Database
from locum.service.errors import told_of
from locum.tools.checks import admit, as_receipt, check_unchanged, parsed, visible
from locum.tools.server import Tool, ToolCall

REVISIONS = Path(__file__).with_name("revisions")

metadata = MetaData()

receipts = Table(
    "locum_receipts",
    metadata,
    Column("approval_id", String, primary_key=True),
    Column("outcome", JSON, nullable=False),
    Column("created_at", Float, nullable=False),
)
MAX_RECEIPT_BYTES = MAX_ANSWER_BYTES - 1024

# Stands only if a tool commits by itself, which it must not.
_BEGUN = Outcome(state="unknown", code="unknown", message="The write began, and it is not known whether it ended.")


def find(connection: Connection, approval_id: str) -> Outcome | None:
    stored = connection.scalar(select(receipts.c.outcome).where(receipts.c.approval_id == approval_id))
    return Outcome.model_validate(stored) if stored else None


def add(connection: Connection, approval_id: str, outcome: Outcome) -> Outcome:
    row = {"approval_id": approval_id, "outcome": outcome.model_dump(mode="json"), "created_at": time.time()}
    connection.execute(insert(receipts), row)
    return outcome


def replace(connection: Connection, approval_id: str, outcome: Outcome) -> None:
    change = update(receipts).where(receipts.c.approval_id == approval_id)
    connection.execute(change, {"outcome": outcome.model_dump(mode="json")})


def carry_out(tool: Tool | None, name: str, given: JsonObject, claims: Claims, database: Database) -> Outcome:
    bound, *others = claims.authorization_details
    # This refusal leaves no receipt: the call that was approved may still come.
    if others or name != bound.action.tool or canonical(given) != canonical(bound.action.arguments):
        raise Forbidden("This is not the call that was approved.", code="not_approved")
    try:
        with database.writing() as connection:
            if earlier := find(connection, bound.approval_id):
                return earlier
            add(connection, bound.approval_id, _BEGUN)
            outcome = as_receipt(_write(tool, bound, claims, connection), bound)
            replace(connection, bound.approval_id, outcome)
        return outcome
    except Exception as error:
        if isinstance(error, Unavailable):
            raise Unavailable(f"{name} cannot run at the moment.") from error
        fault = told_of(error, name)
    refusal = Outcome(state="failed", code=fault.code[:64], message=fault.message[:1000] or "The tool refused.")
    with database.writing() as connection:
        return find(connection, bound.approval_id) or add(connection, bound.approval_id, as_receipt(refusal, bound))


def _write(tool: Tool | None, bound: Authorization, claims: Claims, connection: Connection) -> Outcome:
    if tool is None or not tool.writes:
        raise LocumError(f"There is no write tool named {bound.action.tool}.", code="unknown_tool")
    admit(tool, claims)
    call, arguments = (
        ToolCall(claims.sub, claims.limited_to, connection, claims.user_id),
        parsed(tool, bound.action.arguments),
    )
    record: JsonObject = {}
    if read := tool.record:
        if not bound.action.precondition:
            raise Conflict(f"{tool.name} needs a precondition, and the proposal had none.", code="no_precondition")
        wanted = parsed(read, {k: v for k, v in bound.action.arguments.items() if k in read.arguments.model_fields})
        record = visible(read, claims, wanted, read.function(call, **wanted))
    check_unchanged(bound, record)

    returned = to_jsonable_python(tool.function(call, **arguments))
    facts = dict(returned) if isinstance(returned, dict) else {"message": returned}
    if not isinstance(message := facts.pop("message", None), str) or not message:
        raise InvalidEstate(f"The tool {tool.name} must return a sentence, or something with a `message`.")
    if len(json.dumps(returned, ensure_ascii=False).encode()) > MAX_RECEIPT_BYTES:
        raise InvalidEstate(f"What the tool {tool.name} returned is over {MAX_RECEIPT_BYTES:,} bytes.")
    return Outcome(state="executed", message=message, facts=facts)
