"""Identity tries its own hops, for `locum doctor`."""

import asyncio

from fastapi import APIRouter, Depends

from locum.auth.provider import Provider
from locum.contract.diagnosis import DIAGNOSIS_PATH, Check, Diagnosis
from locum.service.diagnosing import tried
from locum_identity.approvals.webhooks import Webhooks
from locum_identity.callers import Callers
from locum_identity.registry.agents import Agents

LATE_SECONDS = 10


def diagnosis_routes(agents: Agents, webhooks: Webhooks, callers: Callers) -> APIRouter:
    router = APIRouter()

    @router.post(DIAGNOSIS_PATH, dependencies=[Depends(callers.admin)])
    async def diagnose() -> Diagnosis:
        registry = agents.registrar.registry
        providers = [
            tried(
                f"identity > the provider {name}",
                Provider(each.issuer, agents.http).metadata(),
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
