"""Identity's own metrics, and the hops that it tries for `locum doctor`."""

import asyncio
import time

from fastapi import APIRouter, Depends
from prometheus_client import CollectorRegistry, Counter, Gauge
from sqlalchemy import func, select

from locum.auth.provider import Provider
from locum.contract.approval import OPEN_STATES
from locum.contract.diagnosis import DIAGNOSIS_PATH, Check, Diagnosis
from locum.service.database import Database
from locum.service.diagnosis import tried
from locum_identity.approvals.webhooks import Webhooks
from locum_identity.callers import Callers
from locum_identity.registry.agents import Agents
from locum_identity.tables import approvals

LATE_SECONDS = 10


class Metrics:
    def __init__(self, database: Database, webhooks: Webhooks) -> None:
        self.registry = registry = CollectorRegistry()
        self.tokens = Counter("locum_token_requests", "Requests for a token.", ["result"], registry=registry)
        self._open = Gauge("locum_approvals_open", "Approvals that have not ended.", ["state"], registry=registry)
        self._oldest = Gauge(
            "locum_approval_unsettled_seconds", "The longest that an approved action has waited.", registry=registry
        )
        self._delay = Gauge(
            "locum_webhook_delay_seconds", "How long a webhook's next event has waited.", ["webhook"], registry=registry
        )
        self._database = database
        self._webhooks = webhooks

    async def measure(self) -> None:
        # One that is overdue and was never redeemed only waits to be marked as expired.
        live = (approvals.c.expires_at > time.time()) | approvals.c.redemption.is_not(None)
        query = select(approvals.c.state, func.count(), func.min(approvals.c.decided_at))
        query = query.where(approvals.c.state.in_(OPEN_STATES), live).group_by(approvals.c.state)
        found = {row[0]: row for row in await self._database.read(lambda c: c.execute(query).all())}
        for state in OPEN_STATES:
            self._open.labels(state).set(found[state][1] if state in found else 0)
        self._oldest.set(time.time() - found["approved"][2] if "approved" in found else 0)
        for name, seconds in (await self._webhooks.delays()).items():
            self._delay.labels(name).set(seconds)


def diagnosis_routes(agents: Agents, webhooks: Webhooks, callers: Callers) -> APIRouter:
    router = APIRouter()

    @router.post(DIAGNOSIS_PATH, dependencies=[Depends(callers.admin)])
    async def diagnose() -> Diagnosis:
        registry = agents.registrar.registry
        providers = [
            tried(
                f"identity > the provider {name}",
                Provider(each.issuer, agents.pool.outside).metadata(),
                f"Check that identity can reach {each.issuer}.",
            )
            for name, each in registry.estate.identity.providers.items()
        ]
        cards = [_card(agents, each.name) for each in registry.catalogue.agents]
        hooks = [_webhook(name, seconds) for name, seconds in (await webhooks.delays()).items()]
        return Diagnosis(checks=(*await asyncio.gather(*providers, *cards), *hooks))

    return router


async def _card(agents: Agents, name: str) -> Check:
    hop, view = f"identity > {name}", await agents.view(name, warn=False)
    if view.change:
        problem = "Its card has changed, and requests still follow the pinned one."
        return Check(hop=hop, ok=False, problem=problem, advice=f"Run `locum agents refresh {name}`.")
    advice = view.problem and f"See `locum agents show {name}`."
    return Check(hop=hop, ok=not view.problem, problem=view.problem, advice=advice)


def _webhook(name: str, seconds: float) -> Check:
    hop = f"identity > the webhook {name}"
    if seconds <= LATE_SECONDS:
        return Check(hop=hop, ok=True)
    problem = f"An event has waited for {seconds:.0f} seconds, and later ones wait behind it."
    return Check(hop=hop, ok=False, problem=problem, advice="The log of identity says how the receiver answers.")
