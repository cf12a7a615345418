"""Export or erase one user's data: identity's own, and that of each service, which identity asks in turn."""

import asyncio
import time
from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Any

from fastapi import APIRouter, Depends
from sqlalchemy import Connection, delete, or_, select, update

from locum.contract.base import JsonObject
from locum.contract.errors import Conflict, Forbidden, LocumError, NotFound, Unavailable
from locum.contract.oauth import ADMIN_SCOPE
from locum.contract.registry import (
    ERASE_SCOPE,
    EXPORT_SCOPE,
    MEMORIES_PATH,
    PERSONAL_DATA_PATH,
    AllRemembered,
    Erasure,
    Export,
)
from locum.service.database import Database
from locum.service.http import AsyncClient, RequestError, Timeout, bearer, refusal
from locum.service.retry import retrying
from locum_identity.approvals import store as approvals_store
from locum_identity.approvals.card import shown
from locum_identity.audit import AuditLog, Event, append
from locum_identity.callers import Callers
from locum_identity.registry import edits
from locum_identity.registry.entries import Person, hashed
from locum_identity.registry.registrar import Registrar
from locum_identity.signin.personal_keys import keys_of
from locum_identity.tables import approvals, audit_log, connections, filings, notices, password_attempts, sign_ins
from locum_identity.tokens.signer import Entitlement

SECONDS = 120
_INCOMPLETE = "The erasure is not complete"


@dataclass(frozen=True)
class PersonalData:
    registrar: Registrar
    database: Database
    audit: AuditLog
    http: AsyncClient

    async def export(self, user: str, by: str) -> Export:
        await self.audit.record(Event("exported", user, details={"by": by}))
        # Whoever has the name now gets nothing of those who had it before.
        ids, present = self.registrar.signer.tenures.ids_of(user), user in self.registrar.registry.estate.users
        uid = ids[-1] if present or len(ids) == 1 else ids[-2]
        own = await self.database.read(lambda connection: self._own(connection, user, uid))
        others = await self._from_each("GET", EXPORT_SCOPE, uid, "Nothing was exported")
        return Export(user=user, services={"identity": own, **others}, not_asked=self._not_asked)

    async def erase(self, user: str, by: str) -> Erasure:
        """The user goes first, so that nothing new is stored for them. It can be repeated until all have answered."""
        if (found := self.registrar.snapshot.rows.get(("users", user))) and found.settings is not None:
            await edits.apply(self.registrar, "users", user, edits.removed, by)
        # Removal has ended all of their approvals but those that are being carried out.
        await self.database.read(lambda connection: _require_settled(connection, user))
        ids, others = self.registrar.signer.tenures.ids_of(user), defaultdict[str, Counter[str]](Counter)
        for uid in ids[:-1] or ids:
            for name, counts in (await self._from_each("DELETE", ERASE_SCOPE, uid, _INCOMPLETE)).items():
                others[name].update(counts)
        own = await self.database.write(lambda connection: _erase(connection, user, ids, by))
        await self.database.scrub()
        return Erasure(user=user, services={"identity": own, **others}, not_asked=self._not_asked)

    @property
    def _not_asked(self) -> tuple[str, ...]:
        estate = self.registrar.registry.estate
        return (*(name for name, agent in estate.agents.items() if agent.foreign), *estate.tool_servers)

    async def _from_each(self, method: str, scope: str, user: str, failure: str) -> dict[str, Any]:
        addresses, skipped = self.registrar.registry.addresses, ("identity", *self._not_asked)
        known = ("console", "gateway", "assistant", *self.registrar.registry.estate.agents)
        names = [name for name in known if name in addresses and name not in skipped]

        replies = dict(
            zip(names, await asyncio.gather(*(self._ask(name, method, scope, user) for name in names)), strict=True)
        )
        if failed := [
            f"{name}: {each.message[:200]}" for name, each in replies.items() if isinstance(each, LocumError)
        ]:
            raise Conflict(f"{failure}; try again when every service answers. {' '.join(failed)}", code="incomplete")
        return replies

    async def _ask(
        self, service: str, method: str, scope: str, user: str, path: str = PERSONAL_DATA_PATH, seconds: int = SECONDS
    ) -> Any:
        """Its reply, or the error."""
        url = self.registrar.registry.addresses[service].url + path

        async def ask() -> Any:
            entitlement = Entitlement(
                user, url, "identity", int(time.time()) + SECONDS, frozenset({scope}), service=True
            )
            token = self.registrar.signer.issue(entitlement)["access_token"]
            try:
                response = await self.http.request(
                    method, url, headers=bearer(token), timeout=Timeout(seconds, connect=3)
                )
                if not response.is_success:
                    raise refusal(response)
                return response.json()
            except (RequestError, ValueError):
                raise Unavailable("It cannot be reached.") from None

        try:
            return await retrying(ask)
        except LocumError as error:
            return error

    async def memories(self, person: Person) -> AllRemembered:
        """A specialist of an earlier release keeps none, and has no such route."""
        names = [name for name, agent in self.registrar.registry.estate.agents.items() if not agent.foreign]
        asked = (self._ask(name, "GET", EXPORT_SCOPE, person.uid, MEMORIES_PATH, 5) for name in names)
        replies = dict(zip(names, await asyncio.gather(*asked), strict=True))
        found = {
            name: each["memories"] for name, each in replies.items() if isinstance(each, dict) and each.get("memories")
        }
        failed = [name for name, each in replies.items() if not isinstance(each, dict | NotFound)]
        return AllRemembered(agents=found, unreachable=tuple(failed))

    async def forget(self, person: Person, agent: str) -> None:
        if agent not in self.registrar.registry.estate.agents or agent in self._not_asked:
            raise NotFound("There is no such specialist.")
        if isinstance(await self._ask(agent, "DELETE", ERASE_SCOPE, person.uid, MEMORIES_PATH), LocumError):
            raise Unavailable(f"{agent} did not answer, so its notes may still be there. Try again in a moment.")

    def _own(self, connection: Connection, user: str, uid: str) -> JsonObject:
        registry, entry = self.registrar.registry, self.registrar.snapshot.rows.get(("users", user))
        since = entry.added_at if entry and uid != user else 0
        decided = or_(approvals.c.decided_by == user, approvals.c.first_approver == user) & (
            approvals.c.decided_at >= since
        )
        theirs = approvals_store.find(connection, or_(approvals.c.requester_id == uid, decided))
        logged = audit_log.c.at >= datetime.fromtimestamp(since, UTC).isoformat(timespec="milliseconds")
        entries = select(audit_log).where(audit_log.c.user == user, logged).order_by(audit_log.c.sequence)
        signed_in = select(sign_ins).filter_by(user=user).where(sign_ins.c.created_at >= since)
        return {
            "account": entry.settings if entry else None,
            "approvals": [shown(each, [each.turn_id], registry, None) for each in theirs],
            "sign_ins": [dict(row) for row in connection.execute(signed_in).mappings()],
            "personal_keys": keys_of(connection, user),
            "connections": list(connection.scalars(select(connections.c.server).filter_by(owner=uid))),
            "audit_log": [dict(row) for row in connection.execute(entries).mappings()],
        }


def _require_settled(connection: Connection, user: str) -> None:
    for filed in approvals_store.find(connection, approvals.c.requester == user, approvals.c.state == "approved"):
        message = f"{user} is removed, but their action {filed.id} is being carried out; erase again when it has ended."
        raise Conflict(message, code="incomplete")


def _erase(connection: Connection, user: str, ids: list[str], by: str) -> dict[str, int]:
    """The audit log stays as it is: to change it would break its chain."""
    connection.execute(delete(filings).where(filings.c.requester.in_(ids)))
    connection.execute(delete(connections).where(connections.c.owner.in_(ids)))
    connection.execute(delete(notices).filter_by(recipient=user))
    connection.execute(delete(password_attempts).filter_by(key=hashed(user)))
    # An ended sign-in is what refuses its last tokens, so it stays, without a name.
    connection.execute(update(sign_ins).filter_by(user=user).values(user=""))
    append(connection, [Event("erased", user, details={"by": by})])
    return {"approvals": connection.execute(delete(approvals).filter_by(requester=user)).rowcount}


def personal_data_routes(data: PersonalData, callers: Callers) -> APIRouter:
    router = APIRouter(prefix="/v1")

    @router.get("/memories")
    async def list_memories(person: Annotated[Person, Depends(callers.signed_in)]) -> AllRemembered:
        return await data.memories(person)

    @router.delete("/memories/{agent}", status_code=204)
    async def clear_memories(person: Annotated[Person, Depends(callers.signed_in)], agent: str) -> None:
        await data.forget(person, agent)

    @router.post("/users/{name:path}/export")
    async def export(person: Annotated[Person, Depends(callers.signed_in)], name: str) -> Export:
        if ADMIN_SCOPE not in person.scopes and name != person.id:
            raise Forbidden(f"Another user's data needs the scope {ADMIN_SCOPE}.")
        return await data.export(name, person.id)

    @router.post("/users/{name:path}/erasure")
    async def erase(admin: Annotated[Person, Depends(callers.admin)], name: str) -> Erasure:
        if name == admin.id:
            raise Conflict("Another admin must erase you, since you could not repeat it if it stopped halfway.")
        return await data.erase(name, admin.id)

    return router
