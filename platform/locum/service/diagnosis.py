"""Try one hop, for `locum doctor`."""

import asyncio
from collections.abc import Awaitable

from locum.contract.diagnosis import Check
from locum.contract.errors import InvalidClient, LocumError
from locum.service.database import Database

SECONDS = 10

_ADVICE = {InvalidClient.code: "Give the service the secret that identity has for it, in LOCUM_CLIENT_SECRET."}


async def tried(hop: str, attempt: Awaitable[object], advice: str, seconds: float = SECONDS) -> Check:
    try:
        async with asyncio.timeout(seconds):
            await attempt
    except LocumError as error:
        return Check(hop=hop, ok=False, problem=error.message, advice=_ADVICE.get(error.code, advice))
    except TimeoutError:
        return Check(hop=hop, ok=False, problem=f"Nothing came back within {seconds:g} seconds.", advice=advice)
    return Check(hop=hop, ok=True)


async def database_check(service: str, database: Database) -> Check:
    advice = (
        f"Check LOCUM_DATABASE_URL of {service}, and that the server runs." if database.shared else "Check the disk."
    )
    return await tried(f"{service} > its database", database.ping(), advice)
