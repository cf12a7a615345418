"""A specialist tries its own hops, with the token of whoever runs `locum doctor`."""

import asyncio
from typing import Annotated
from uuid import uuid4

from fastapi import APIRouter, Depends

from locum.auth.claims import Caller
from locum.auth.client import IdentityClient
from locum.auth.credentials import Credentials
from locum.contract.diagnosis import DIAGNOSIS_PATH, Diagnosis
from locum.contract.errors import NotFound, Unavailable
from locum.contract.provenance import Provenance
from locum.estate.registration import Reachable
from locum.service.database import Database
from locum.service.diagnosing import database_check, tried
from locum.service.http import Pool, RequestError
from locum.service.refusals import refusal
from locum.specialist.workplace import Workplaces
from locum.tools.client import Tools
from locum.tools.policy import authorization


def diagnosis_routes(
    name: str, database: Database, workplaces: Workplaces, identity: IdentityClient, pool: Pool
) -> APIRouter:
    router = APIRouter()

    @router.post(DIAGNOSIS_PATH)
    async def diagnose(caller: Annotated[Caller, Depends(workplaces.caller)]) -> Diagnosis:
        registration = (await workplaces.latest()).registration
        credentials = Credentials(identity, caller, caller.claims.turn_id or uuid4().hex)
        credentials.wanted = {each.audience: registration.read_scopes for each in registration.tool_servers.values()}

        async def reach(server: Reachable) -> None:
            """No tool is called."""
            authorization(server, None if server.policy.token_env else await credentials.token(server.audience))
            kit = server.policy.kind == "kit"
            writes = set(server.policy.writes) if kit else set()
            found = await Tools(registration, pool, credentials, Provenance("", {})).describe(server, writes)
            if lacking := writes - {each.name for each in found if each.writes}:
                raise NotFound(f"{server.name} has no write named {min(lacking)}, which its entry lists.")
            if server.policy.kind == "mcp":
                return
            try:
                reply = await (pool.client.get(f"{server.url}/readyz") if kit else pool.client.head(server.url))
            except RequestError:
                raise Unavailable(f"{server.name} could not be reached.") from None
            if kit and not reply.is_success:
                raise refusal(reply)

        advice = "Check that {0} is ready, that {1} can reach it, and that its entry has the names that its code has."
        hops = [
            tried(f"{name} > {each.name}", reach(each), advice.format(each.name, name))
            for each in registration.tool_servers.values()
            if each.policy.is_a_service
        ]
        return Diagnosis(checks=tuple(await asyncio.gather(database_check(name, database), *hops)))

    return router
