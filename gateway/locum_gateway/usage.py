"""`/v1/usage`."""

from datetime import UTC, datetime
from typing import Annotated

from fastapi import APIRouter, Depends, Query

from locum.auth.claims import Caller
from locum.auth.verify import Verifier
from locum.contract.errors import Forbidden
from locum.contract.oauth import USAGE_SCOPE
from locum.contract.usage import Dimension, UsageReport
from locum_gateway.ledger import Ledger
from locum_gateway.tables import calls


def usage_routes(verifier: Verifier, ledger: Ledger) -> APIRouter:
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
        if USAGE_SCOPE not in claims.scopes and (user := user or claims.sub) != claims.sub:
            raise Forbidden(f"Other people's usage needs the scope {USAGE_SCOPE}.")
        equal_to = {"user": user, "agent": agent, "model": model, "turn_id": turn_id}
        conditions = [calls.c[name] == value for name, value in equal_to.items() if value is not None]
        conditions += [calls.c.at >= _seconds(since)] if since else []
        conditions += [calls.c.at < _seconds(until)] if until else []
        return await ledger.report(list(dict.fromkeys(by or ())), *conditions)

    return router


def _seconds(moment: datetime) -> float:
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
