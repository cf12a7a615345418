"""Send an approved action. A kit server takes it exactly once; any other gets it at most once."""

import time
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError
from sqlalchemy import JSON, Column, Connection, Float, Integer, MetaData, String, Table, insert, select, update

from locum.auth.claims import unverified
from locum.contract.action import Authorization
from locum.contract.approval import Outcome
from locum.contract.base import JsonObject
from locum.contract.errors import InvalidAnswer, LocumError, NotConnected, Unavailable
from locum.estate.config.hosted import Write
from locum.estate.registration import Reachable
from locum.service.database import Database
from locum.tools import client, policy
from locum.tools.checks import as_receipt, check_unchanged
from locum.tools.failures import NotSent, Refused
from locum.tools.local import REFUSALS, OwnTools, own_tool
from locum.tools.outside import Outside
from locum.tools.requests import prepared

REVISIONS = Path(__file__).with_name("sender_revisions")
MAX_ATTEMPTS = 5
MARGIN_SECONDS = 2
MAX_FACTS, MAX_FACT_CHARACTERS = 20, 200
MAX_SAID_CHARACTERS = 1000

metadata = MetaData()
sendings = Table(
    "sendings",
    metadata,
    Column("approval_id", String, primary_key=True),
    Column("attempts", Integer, nullable=False),  # Those that may have reached the server.
    Column("sending_until", Float, nullable=False),
    Column("outcome", JSON(none_as_null=True)),
)


class Sender:
    def __init__(self, outside: Outside, database: Database, own: OwnTools) -> None:
        self._own = own
        self._outside = outside
        self._database = database

    async def send(self, server: Reachable, token: str, bound: Authorization) -> Outcome:
        """Raises while there is no outcome yet. It is always safe to call again."""
        if server.policy.kind == "kit":
            return await self._to_kit(server, token, bound)
        key = bound.approval_id
        attempts, outcome = await self._database.write(lambda c: _claim(c, key, 2 * server.policy.seconds))
        if outcome is None:
            outcome = as_receipt(await self._attempt(server, token, bound, attempts), bound)
            await self._store(key, outcome=outcome.model_dump(mode="json"))
        return outcome

    async def _to_kit(self, server: Reachable, token: str, bound: Authorization) -> Outcome:
        """The receipt. Any other reply leaves it open whether the write happened, so it is raised."""
        result = await client.call_tool(self._outside.pool, server, token, bound.action.tool, bound.action.arguments)
        try:
            return Outcome.model_validate((result.structured_content or {})["receipt"])
        except (ValidationError, KeyError, TypeError):
            client.content_of(result, server.name)
            raise InvalidAnswer(f"{server.name} replied without a receipt.") from None

    async def _attempt(self, server: Reachable, issued: str, bound: Authorization, earlier: int) -> Outcome:
        action, key, tool = bound.action, bound.approval_id, server.policy.writes.get(bound.action.tool)
        if earlier and not (tool and tool.idempotent and earlier < MAX_ATTEMPTS and not bound.called_off):
            return _unknown(server, "Its reply never came.")
        try:
            if not earlier:
                await self._check(server, issued, bound)
        except Unavailable:
            await self._store(key, attempts=earlier, sending_until=0)
            raise
        except LocumError as error:
            return _failed(error)
        try:
            result = await self._call(server, issued, action.tool, action.arguments, key)
        except LocumError as error:
            if isinstance(error, NotSent) or (isinstance(error, Unavailable) and tool and tool.idempotent):
                await self._store(key, attempts=earlier + (not isinstance(error, NotSent)), sending_until=0)
                raise
            refused = isinstance(error, REFUSALS if server.policy.kind == "local" else Refused | NotConnected)
            return _failed(error) if refused and not earlier else _unknown(server, error.message)
        return _executed(server, action.tool, result)

    async def _call(
        self, server: Reachable, issued: str, name: str, arguments: JsonObject, key: str | None = None
    ) -> JsonObject:
        """`key` is given for the write, and not for the read of its record."""
        if server.policy.kind == "local":
            tool = own_tool(self._own, server, name, writes=key is not None)
            return await tool.call(server, unverified(issued)["sub"], arguments, key)
        if key is None:
            return await self._outside.read(server, issued, name, arguments)
        return await self._outside.write(server, issued, name, arguments, key)

    async def _check(self, server: Reachable, issued: str, bound: Authorization) -> None:
        """All that can be found wrong without sending the write."""
        action, limited_to = bound.action, unverified(issued).get("limited_to", {})
        if not isinstance(tool := policy.declared(server, action.tool), Write):
            raise Refused(f"{action.name} is no longer a write.")
        policy.admit(server, tool, frozenset({tool.scope}), limited_to)
        await self._outside.secret(server, issued)
        if server.policy.kind == "http":
            prepared(server, action.tool, tool, action.arguments)
        record: JsonObject = {}
        if tool.record and (action.precondition or limited_to):
            takes = (read := server.policy.reads[tool.record]).takes
            asked = {name: value for name, value in action.arguments.items() if name in takes}
            record = policy.visible(server, read, limited_to, await self._call(server, issued, tool.record, asked))
        check_unchanged(bound, record)

    async def _store(self, key: str, **values: object) -> None:
        await self._database.write(lambda c: c.execute(update(sendings).filter_by(approval_id=key).values(values)))


def _claim(connection: Connection, key: str, seconds: float) -> tuple[int, Outcome | None]:
    """Record `sending` before anything is sent. Returns the earlier attempts, or the outcome."""
    row = connection.execute(select(sendings).filter_by(approval_id=key)).first()
    if row and row.outcome:
        return row.attempts, Outcome.model_validate(row.outcome)
    if row and row.sending_until > time.time():
        raise Unavailable("Another process may be sending it.")
    claim = {
        "attempts": (earlier := row.attempts if row else 0) + 1,
        "sending_until": time.time() + seconds + MARGIN_SECONDS,
    }
    change = update(sendings).filter_by(approval_id=key) if row else insert(sendings).values(approval_id=key)
    connection.execute(change.values(claim))
    return earlier, None


def _executed(server: Reachable, tool: str, result: JsonObject) -> Outcome:
    """An agent's own tool may say in a sentence what it did."""
    said = result.get("message", result.get("result")) if server.policy.kind == "local" else None
    if isinstance(said, str) and said.strip() and len(said) <= MAX_SAID_CHARACTERS:
        facts = {name: value for name, value in result.items() if value != said}
        return Outcome(state="executed", message=said.encode(errors="replace").decode(), facts=_brief(facts))
    title = server.policy.writes[tool].title.rstrip(".") if tool in server.policy.writes else ""
    return Outcome(
        state="executed",
        message=f"Done: {title}." if title else f"{server.name} has carried out {tool}.",
        facts=_brief(result),
    )


def _failed(error: LocumError) -> Outcome:
    return Outcome(state="failed", code=error.code, message=error.message)


def _unknown(server: Reachable, why: str) -> Outcome:
    message = f"It is not known whether {server.name} carried it out; look there before you ask again. {why}"
    return Outcome(state="unknown", code="unknown", message=message)


def _brief(result: JsonObject) -> JsonObject:
    short = {}
    for name, value in result.items():
        with suppress(UnicodeError):
            if isinstance(value, str | int | bool) and len(f"{name}{value}".encode()) <= MAX_FACT_CHARACTERS:
                short[name] = value
    return dict(list(short.items())[:MAX_FACTS])
