"""Routes about a person's account: who they are, their password, signing out, and the first admin."""

from typing import Annotated

from fastapi import APIRouter, Depends, Request
from pydantic import ConfigDict, Field
from sqlalchemy import Connection, update

from locum.contract.base import Frozen
from locum.contract.errors import Conflict, Forbidden, NotFound
from locum.contract.oauth import ADMIN_SCOPE, BOOTSTRAP_CLIENT, BUILT_IN_SCOPES
from locum.contract.registry import Account, Entry, PersonalKey
from locum.service.database import Database
from locum.service.pages import form_of
from locum_identity.callers import Callers
from locum_identity.registry import edits, store
from locum_identity.registry.edits import Changes
from locum_identity.registry.entries import Client, Person
from locum_identity.registry.registrar import Registrar
from locum_identity.signin import personal_keys, sessions
from locum_identity.signin.passwords import Passwords, has_password, set_password
from locum_identity.tables import counters

FIRST_ROLE = "admin"


class NewPassword(Frozen):
    model_config = ConfigDict(extra="forbid")

    password: str = Field(repr=False)
    current: str | None = Field(default=None, repr=False)
    """Needed from anyone who has one, but not from an admin."""


class NewKey(Frozen):
    model_config = ConfigDict(extra="forbid")

    label: str = Field(min_length=1, max_length=100, pattern=r"^[^\x00]*$")
    days: float = Field(default=90, gt=0, le=366)


class FirstAdmin(Frozen):
    model_config = ConfigDict(extra="forbid")

    name: str
    password: str = Field(repr=False)


def account_routes(database: Database, registrar: Registrar, passwords: Passwords, callers: Callers) -> APIRouter:
    router = APIRouter()

    @router.get("/v1/account")
    async def account(person: Annotated[Person, Depends(callers.signed_in)]) -> Account:
        user = registrar.registry.estate.users[person.id]
        held: dict[str, object] = {"id": person.uid, "roles": sorted(person.roles), "scopes": sorted(person.scopes)}
        held["has_password"] = await database.read(lambda connection: has_password(connection, person.id))
        return Account.model_validate({"user": person.id, "name": user.name, "provider": user.provider, **held})

    @router.put("/v1/users/{name:path}/password", status_code=204)
    async def change_password(
        person: Annotated[Person, Depends(callers.signed_in)], name: str, new: NewPassword
    ) -> None:
        if ADMIN_SCOPE not in person.scopes:
            if name != person.id:
                raise Forbidden("Only an admin can set someone else's password.")
            has_one = await database.read(lambda connection: has_password(connection, name))
            if has_one and not await passwords.check(name, new.current or ""):
                raise Forbidden("The current password is not right.")
        if (edits.existing(registrar, "users", name).settings or {}).get("provider"):
            raise Conflict(f"{name} signs in at a provider, and so has no password here.")
        password_hash = await passwords.hash(new.password)
        await registrar.change(lambda connection: set_password(connection, name, password_hash, person.id))

    @router.post("/v1/users/{name:path}/sign-out", status_code=204, dependencies=[Depends(callers.admin)])
    async def sign_out_everywhere(name: str) -> None:
        edits.existing(registrar, "users", name)
        await registrar.change(lambda connection: sessions.end_access(connection, name))

    @router.get("/v1/issued-keys", dependencies=[Depends(callers.admin)])
    async def issued_keys() -> dict[str, list[PersonalKey]]:
        """Everyone's, by user."""
        return await database.read(personal_keys.all_keys)

    @router.get("/v1/personal-keys")
    async def list_keys(person: Annotated[Person, Depends(callers.signed_in)]) -> dict[str, list[PersonalKey]]:
        return {"personal_keys": await database.read(lambda connection: personal_keys.keys_of(connection, person.id))}

    @router.post("/v1/personal-keys", status_code=201)
    async def make_key(person: Annotated[Person, Depends(callers.signed_in)], new: NewKey) -> PersonalKey:
        return await database.write(
            lambda connection: personal_keys.make_key(connection, person.id, new.label, new.days)
        )

    @router.delete("/v1/personal-keys/{key_id}", status_code=204)
    async def revoke_key(person: Annotated[Person, Depends(callers.signed_in)], key_id: str) -> None:
        if not await database.write(lambda connection: personal_keys.revoke_keys(connection, person.id, id=key_id)):
            raise NotFound("You have no such key.")

    @router.post("/revoke")
    async def revoke(request: Request) -> dict[str, str]:
        """RFC 7009. Whoever holds a refresh token may end its sign-in, and an unknown one is no error."""
        secret = (await form_of(request)).get("token", "")
        if ticket := await database.read(lambda connection: sessions.find(connection, secret)):
            await registrar.change(lambda connection: sessions.end_sign_ins(connection, "asked", id=ticket.sign_in))
        return {}

    @router.post("/v1/bootstrap", status_code=201)
    async def bootstrap(client: Annotated[Client, Depends(callers.client)], first: FirstAdmin) -> Entry:
        """It takes identity's own root secret, and works once."""
        if client.id != BOOTSTRAP_CLIENT:
            raise Forbidden("Only `locum bootstrap`, with identity's own secret, can make the first admin.")
        password_hash = await passwords.hash(first.password)
        await registrar.change(lambda connection: _first_admin(connection, registrar, first.name, password_hash))
        return store.entry(first.name, edits.existing(registrar, "users", first.name))

    return router


def _first_admin(connection: Connection, registrar: Registrar, name: str, password_hash: str) -> None:
    unused = update(counters).where(counters.c.name == "bootstraps", counters.c.value == 0).values(value=1)
    if not connection.execute(unused).rowcount:
        raise Conflict("This estate has its first admin already; they can add others.", code="already_bootstrapped")
    roles = registrar.registry.estate.roles
    role = next((each for each in roles if ADMIN_SCOPE in roles[each].scopes), None)
    if role is None:
        role = f"locum-{FIRST_ROLE}" if FIRST_ROLE in roles else FIRST_ROLE
        before = store.row(connection, "roles", role)
        store.put(
            connection, "roles", role, before, before._replace(settings={"scopes": list(BUILT_IN_SCOPES)}), "bootstrap"
        )
    before = store.row(connection, "users", name)
    settings = Changes(set={"disabled": None, "provider": None}, add={"roles": [role]})(before.settings)
    store.put(
        connection, "users", name, before, before._replace(settings=store.normal("users", name, settings)), "bootstrap"
    )
    set_password(connection, name, password_hash, "bootstrap")
