"""A person connects and disconnects their accounts, and a specialist is lent one."""

from typing import Annotated

from fastapi import APIRouter, Depends
from pydantic import Field

from locum.contract.base import Frozen
from locum.contract.errors import Forbidden, Unauthenticated
from locum.contract.registry import OwnAccount
from locum_identity.audit import AuditLog, Event
from locum_identity.callers import Callers
from locum_identity.connections.keeper import Keeper
from locum_identity.registry.entries import Client, Person


class PastedToken(Frozen):
    token: str = Field(repr=False)


class CredentialRequest(Frozen):
    token: str = Field(repr=False)
    """The agent's for the tool server: exchanged in the person's turn, or issued for their approved action."""
    refused: str | None = Field(default=None, repr=False)


def connection_routes(keeper: Keeper, callers: Callers, audit: AuditLog) -> APIRouter:
    router, signed_in = APIRouter(prefix="/v1/connections"), Depends(callers.signed_in)

    @router.get("")
    async def list_connections(person: Annotated[Person, signed_in]) -> dict[str, list[OwnAccount]]:
        return {"connections": await keeper.accounts(person)}

    @router.put("/{server}", status_code=204)
    async def paste_token(person: Annotated[Person, signed_in], server: str, pasted: PastedToken) -> None:
        await keeper.paste(person, server, pasted.token)

    @router.post("/{server}/authorization")
    async def begin_connecting(person: Annotated[Person, signed_in], server: str) -> dict[str, str]:
        return {"url": await keeper.begin(person, server)}

    @router.post("/{server}/callback", status_code=204)
    async def finish_connecting(person: Annotated[Person, signed_in], server: str, query: dict[str, str]) -> None:
        await keeper.finish(person, server, query)

    @router.delete("/{server}", status_code=204)
    async def disconnect(person: Annotated[Person, signed_in], server: str) -> None:
        await keeper.disconnect(person, server)

    @router.post("/{server}/credential")
    async def lend_credential(
        client: Annotated[Client, Depends(callers.client)], server: str, asked: CredentialRequest
    ) -> dict[str, str]:
        registry = keeper.registrar.registry
        agent, details = registry.estate.agents.get(client.name), {"tool_server": server[:64]}
        try:
            if agent is None or server not in agent.tool_servers:
                raise Unauthenticated("This client is not registered for that tool server.")
            claims = await callers.read(asked.token, registry.estate.audiences[server])
            if claims.client_id != client.id or claims.service or claims.sub not in registry.people:
                raise Unauthenticated("The token was not issued to this client, for a current user.")
        except Unauthenticated as error:
            await audit.record(
                Event("refused", None, client.name, None, details | {"request": "credential", "code": "forbidden"})
            )
            raise Forbidden(error.message) from None
        token = await keeper.token(claims.uid or claims.sub, server, asked.refused)
        await audit.record(Event("credential_lent", claims.sub, client.name, claims.turn_id, details))
        return {"access_token": token}

    return router
