"""The route through which identity has a service export or erase what it holds about a user."""

from collections.abc import Callable

from fastapi import APIRouter, Request
from sqlalchemy import Connection

from locum.auth.provider import Provider
from locum.auth.verify import Verifier
from locum.contract.base import JsonObject
from locum.contract.errors import Forbidden
from locum.contract.personal_data import ERASE_SCOPE, EXPORT_SCOPE, PERSONAL_DATA_PATH
from locum.service.database import Database


def personal_data_routes(
    provider: Provider,
    url: str,
    database: Database,
    export: Callable[[Connection, str], JsonObject],
    erase: Callable[[Connection, str], dict[str, int]],
) -> APIRouter:
    router, verifier = APIRouter(), Verifier(provider, url + PERSONAL_DATA_PATH, services=True)

    async def user_of(request: Request, scope: str) -> str:
        claims = (await verifier.caller(request)).claims
        # No grant gives a token of this kind: identity makes them for its own use.
        if not claims.service or claims.outside is not None or claims.scope != scope:
            raise Forbidden("Only identity can ask for this.")
        return claims.sub

    @router.get(PERSONAL_DATA_PATH)
    async def export_personal_data(request: Request) -> JsonObject:
        user = await user_of(request, EXPORT_SCOPE)
        return await database.read(lambda connection: export(connection, user))

    @router.delete(PERSONAL_DATA_PATH)
    async def erase_personal_data(request: Request) -> dict[str, int]:
        user = await user_of(request, ERASE_SCOPE)
        erased = await database.write(lambda connection: erase(connection, user), user)
        await database.scrub()
        return erased

    return router
