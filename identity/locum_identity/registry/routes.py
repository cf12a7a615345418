"""The admin API."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Depends, Query
from pydantic import ConfigDict
from sqlalchemy import Connection

from locum.contract.base import Frozen
from locum.contract.registry import (
    KINDS,
    Ability,
    AgentView,
    Approvers,
    Entry,
    Kind,
    Reach,
    Refresh,
    Rotation,
    Trial,
    path_of,
)
from locum.estate.checks.shadows import shadows
from locum_identity.audit import append
from locum_identity.callers import Callers
from locum_identity.registry import edits, questions, store
from locum_identity.registry.agents import Agents
from locum_identity.registry.edits import Changes, NewEntry
from locum_identity.registry.entries import Client, Person, Registry
from locum_identity.registry.registrar import Registrar
from locum_identity.tokens.keys import add_key


class KeyRotation(Frozen):
    model_config = ConfigDict(extra="forbid")

    revoke: bool = False


def registry_routes(agents: Agents, callers: Callers) -> APIRouter:
    router, registrar, an_admin = APIRouter(), agents.registrar, Depends(callers.admin)

    @router.get("/v1/agents", dependencies=[an_admin])
    async def list_agents() -> dict[str, list[AgentView]]:
        views = (agents.view(name, warn=False) for name in registrar.registry.estate.agents)
        return {"agents": await asyncio.gather(*views)}

    @router.get("/v1/agents/{name}", dependencies=[an_admin])
    async def get_agent(name: str) -> AgentView:
        return await agents.view(name, quickly=False)

    @router.post("/v1/agents", status_code=201)
    async def add_agent(admin: Annotated[Person, an_admin], new: NewEntry, later: bool = False) -> AgentView:
        return await agents.add(new, admin.id, later=later)

    @router.patch("/v1/agents/{name}")
    async def change_agent(admin: Annotated[Person, an_admin], name: str, changes: Changes) -> AgentView:
        return await agents.change(name, changes, admin.id)

    @router.post("/v1/agents/{name}/refresh")
    async def refresh(admin: Annotated[Person, an_admin], name: str, asked: Refresh | None = None) -> AgentView:
        return await agents.refresh(name, asked.digest if asked else None, admin.id)

    @router.post("/v1/agents/{name}/secret")
    async def rotate(admin: Annotated[Person, an_admin], name: str, asked: Rotation | None = None) -> AgentView:
        return await agents.rotate(name, asked.keep_seconds if asked else 0, admin.id)

    @router.post("/v1/keys", status_code=201)
    async def rotate_key(admin: Annotated[Person, an_admin], asked: KeyRotation | None = None) -> dict[str, str]:
        def work(connection: Connection) -> str:
            kid = add_key(connection, revoke=(revoke := bool(asked and asked.revoke)))
            append(connection, [store.changed("key", kid, None, {"revokes_others": revoke}, admin.id)])
            return kid

        return {"kid": await registrar.change(work)}

    @router.get("/v1/access", dependencies=[an_admin])
    async def access() -> dict[str, list[Reach]]:
        registry = registrar.registry
        return {
            "access": [
                _reach(registry, each) for each in registry.clients.values() if each.name in registry.estate.model_users
            ]
        }

    @router.post("/v1/approvers", dependencies=[an_admin])
    async def who_would_approve(trial: Trial) -> Approvers:
        return questions.approvers(registrar.registry, trial)

    @router.get("/v1/abilities", dependencies=[an_admin])
    async def who_can(search: Annotated[str, Query(max_length=200)]) -> dict[str, list[Ability]]:
        return {"abilities": await asyncio.to_thread(questions.abilities, registrar.registry, search)}

    for kind in KINDS:
        router.include_router(_entry_routes(kind, registrar, callers))
    return router


def _reach(registry: Registry, client: Client) -> Reach:
    """From what the token endpoint decides by, and not from the entries."""
    estate = registry.estate
    reached = {name for name, audience in estate.audiences.items() if audience in client.reaches}
    return Reach(
        agent=client.name,
        agents=tuple(name for name in estate.agents if name in reached),
        tool_servers={name: tuple(sorted(client.scopes)) for name in estate.tool_servers if name in reached},
        models="gateway" in reached or bool(estate.llm and estate.llm.audience in client.reaches),
    )


def _entry_routes(kind: Kind, registrar: Registrar, callers: Callers) -> APIRouter:
    router, an_admin = APIRouter(prefix=path_of(kind)), Depends(callers.admin)

    @router.delete("/{name:path}", status_code=204, name=f"remove_{kind}")
    async def remove(admin: Annotated[Person, an_admin], name: str) -> None:
        edits.existing(registrar, kind, name)
        await edits.apply(registrar, kind, name, edits.removed, admin.id)

    if kind == "agents":
        return router

    def warned(entry: Entry) -> Entry:
        found = shadows(registrar.registry.estate, entry.name) if kind == "rules" else ()
        return entry.model_copy(update={"warnings": tuple(found)})

    @router.get("", dependencies=[an_admin], name=f"list_{kind}")
    async def list_entries() -> dict[str, list[Entry]]:
        registry, _, rows = registrar.snapshot
        return {kind: [warned(store.entry(name, rows[kind, name])) for name in getattr(registry.estate, kind)]}

    @router.get("/{name:path}", dependencies=[an_admin], name=f"get_{kind}")
    async def get(name: str) -> Entry:
        return warned(store.entry(name, edits.existing(registrar, kind, name)))

    @router.post("", status_code=201, name=f"add_{kind}")
    async def add(admin: Annotated[Person, an_admin], new: NewEntry) -> Entry:
        await edits.apply(registrar, kind, new.name, new, admin.id)
        return await get(new.name)

    @router.patch("/{name:path}", name=f"change_{kind}")
    async def change(admin: Annotated[Person, an_admin], name: str, changes: Changes) -> Entry:
        edits.existing(registrar, kind, name)
        await edits.apply(registrar, kind, name, changes, admin.id)
        return await get(name)

    return router
