"""The usage ledger, and what is read from it. Calls are stored in batches, a moment after they end."""

import asyncio
import itertools
import logging
import secrets
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from decimal import Decimal
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query
from sqlalchemy import Connection, Row, case, func, select, update
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import SQLAlchemyError

from locum.auth.claims import Caller
from locum.auth.verifier import Verifier
from locum.contract.base import JsonObject
from locum.contract.errors import Forbidden, LocumError, Unavailable
from locum.contract.oauth import USAGE_SCOPE
from locum.contract.usage import Dimension, UsageReport, UsageRow
from locum.service.database import Database
from locum.service.errors import Refusal
from locum.service.logs import without_tokens_in
from locum_gateway.call import ModelCall
from locum_gateway.tables import calls

log = logging.getLogger(__name__)

BATCH_SECONDS = 0.25
MAX_UNSTORED = 10_000
MAX_ROWS = 10_000

_COLUMNS = {
    "user": calls.c.user,
    "agent": calls.c.agent,
    "model": calls.c.model,
    "turn": calls.c.turn_id,
    "day": calls.c.day,
}
_SUMS = {
    "calls": func.count(),
    "failed": func.count(case((calls.c.status != "ok", 1))),
    "flagged": func.count(calls.c.guards),
    "estimated": func.count(case((calls.c.estimated, 1))),
    "unpriced": func.count(case((calls.c.unpriced, 1))),
    **{name: func.coalesce(func.sum(calls.c[name]), 0) for name in ("input_tokens", "output_tokens", "cost")},
}
ERASED = "erased user"
"""No user can have this name."""


class UsageLedger:
    def __init__(self, database: Database, *, log_prompts: bool) -> None:
        self.log_prompts = log_prompts
        self._database = database
        self._unstored: list[JsonObject] = []
        self._serial = itertools.count(secrets.randbits(21))
        self._insert = (postgresql if database.shared else sqlite).insert(calls).on_conflict_do_nothing()
        self._waiting = asyncio.Event()
        self._storing = asyncio.Lock()

    def check(self) -> None:
        """No call is made that could not be accounted for."""
        if len(self._unstored) >= MAX_UNSTORED:
            raise Refusal(503, "ledger_unavailable", "The usage ledger cannot be written.", retry_after=5)

    def record(self, call: ModelCall) -> None:
        row = vars(call) | {
            # It is chosen here, so that a batch whose commit was in doubt can be stored again without doubling.
            "id": int(call.at * 1000) << 21 | next(self._serial) % 2**21,
            "day": time.strftime("%Y-%m-%d", time.gmtime(call.at)),
            "milliseconds": round((time.time() - call.at) * 1000),
            "guards": " ".join(sorted(call.guards)) or None,
            "prompt": without_tokens_in(call.prompt) if self.log_prompts else None,
            "reply": without_tokens_in(call.reply) if self.log_prompts else None,
        }
        self._unstored.append(row)
        self._waiting.set()

    async def keep_up(self) -> None:
        while True:
            await self._waiting.wait()
            await asyncio.sleep(BATCH_SECONDS)
            self._waiting.clear()
            try:
                await asyncio.shield(self.store())
            except Unavailable:
                self._waiting.set()
            except (SQLAlchemyError, LocumError):
                log.exception("The ledger could not be written, and will be tried again")
                self._waiting.set()

    async def aclose(self) -> None:
        try:
            await self.store()
        except Unavailable:
            log.error("%s calls never reached the ledger", len(self._unstored))

    async def store(self) -> None:
        async with self._storing:
            if rows := self._unstored[:]:
                await self._database.write(lambda connection: connection.execute(self._insert, rows))
                del self._unstored[: len(rows)]

    async def report(self, by: Sequence[Dimension], *conditions: Any, limit: int | None = MAX_ROWS) -> UsageReport:
        """The costliest groups first."""
        await self.store()
        totals = select(*(each.label(name) for name, each in _SUMS.items())).select_from(calls).where(*conditions)
        groups = [_COLUMNS[name].label(f"by_{name}") for name in by]
        ranking = (_SUMS["cost"].desc(), (_SUMS["input_tokens"] + _SUMS["output_tokens"]).desc(), *groups)

        def read(connection: Connection) -> UsageReport:
            rows = connection.execute(totals.add_columns(*groups).group_by(*groups).order_by(*ranking).limit(limit))
            return UsageReport(
                rows=tuple(_row(row, by) for row in rows), total=_row(connection.execute(totals).one(), ())
            )

        return await self._database.read(read)


def _row(row: Row[Any], by: Sequence[Dimension]) -> UsageRow:
    found, cost = row._mapping, f"{Decimal(row.cost).scaleb(-9):.9f}"
    return UsageRow.model_validate({**found, "group": {name: found[f"by_{name}"] for name in by}, "cost": cost})


def usage_routes(verifier: Verifier, ledger: UsageLedger) -> APIRouter:
    router, signed_in = APIRouter(), Depends(verifier.caller)

    @router.get("/v1/usage")
    async def usage(
        caller: Annotated[Caller, signed_in],
        by: Annotated[list[Dimension] | None, Query()] = None,
        since: datetime | None = None,
        until: datetime | None = None,
        user: str | None = None,
        agent: str | None = None,
        model: str | None = None,
        turn_id: str | None = None,
    ) -> UsageReport:
        """A person sees their own calls, and with the scope everyone's. An agent sees none."""
        claims = caller.claims
        if claims.act or claims.service:
            raise Forbidden("Usage is shown to people, and not to agents.")
        if USAGE_SCOPE not in claims.scopes and (user := user or caller.user) != caller.user:
            raise Forbidden(f"Other people's usage needs the scope {USAGE_SCOPE}.")
        equal_to = {"user": user, "agent": agent, "model": model, "turn_id": turn_id}
        conditions = [calls.c[name] == value for name, value in equal_to.items() if value is not None]
        conditions += [calls.c.at >= _seconds(since)] if since else []
        conditions += [calls.c.at < _seconds(until)] if until else []
        return await ledger.report(list(dict.fromkeys(by or ())), *conditions)

    return router


def _seconds(moment: datetime) -> float:
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def export(connection: Connection, user: str) -> JsonObject:
    theirs = select(calls).filter_by(user=user).order_by(calls.c.at)
    return {"calls": [row._asdict() for row in connection.execute(theirs)]}


def erase(connection: Connection, user: str) -> dict[str, int]:
    """The calls stay, as nobody's, so that the totals still match the provider's bill."""
    nobodys = {"user": ERASED, "turn_id": None, "prompt": None, "reply": None}
    return {"calls": connection.execute(update(calls).where(calls.c.user == user).values(nobodys)).rowcount}
