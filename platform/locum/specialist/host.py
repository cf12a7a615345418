"""Serve a specialist over A2A. It is given identity's URL and its own credentials, and learns the rest."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from typing import Annotated
from uuid import uuid4

from fastapi import APIRouter, Depends, FastAPI
from sqlalchemy import Connection

from locum.a2a import store as tasks
from locum.a2a.card import build_card
from locum.a2a.routes import TaskHandler, agent_routes
from locum.a2a.runs import Runs
from locum.auth.claims import Caller
from locum.auth.client import Filings, IdentityClient
from locum.auth.credentials import Credentials
from locum.auth.provider import Provider
from locum.auth.verifier import personal_data_routes
from locum.contract.approval import WaitingTasks
from locum.contract.base import JsonObject
from locum.contract.diagnosis import DIAGNOSIS_PATH, Diagnosis
from locum.contract.errors import NotConnected, NotFound, Unavailable
from locum.contract.oauth import WAITING_PATH, WAKE_PATH
from locum.contract.origin import Provenance
from locum.contract.registry import MEMORIES_PATH
from locum.estate.registration import Reachable
from locum.service.app import create_app
from locum.service.background import every, in_background
from locum.service.database import INTERVAL_SECONDS, Database
from locum.service.diagnosis import database_check, tried
from locum.service.http import RequestError, refusal
from locum.service.migrations import migrate
from locum.service.setup import Member
from locum.specialist import memories
from locum.specialist.settler import Settler
from locum.specialist.specialist import Specialist
from locum.specialist.work import SkillWork
from locum.specialist.workplace import Workplaces
from locum.tools import sender
from locum.tools.client import Tools
from locum.tools.outside import Outside
from locum.tools.stdio import Program


def diagnosis_routes(
    name: str, database: Database, workplaces: Workplaces, identity: IdentityClient, outside: Outside
) -> APIRouter:
    router = APIRouter()

    @router.post(DIAGNOSIS_PATH)
    async def diagnose(caller: Annotated[Caller, Depends(workplaces.caller)]) -> Diagnosis:
        registration = (await workplaces.latest()).registration
        credentials = Credentials(identity, caller, caller.claims.turn_id or uuid4().hex)
        credentials.wanted = {each.audience: registration.read_scopes for each in registration.tool_servers.values()}

        async def reach(server: Reachable) -> None:
            """No tool is called."""
            tools, pool = Tools(registration, outside, credentials, Provenance("", {})), outside.pool
            try:
                await tools.require_credential(server)
            except NotConnected:
                return  # Nothing more can be tried as this person.
            kit = server.policy.kind == "kit"
            writes = set(server.policy.writes) if kit else set()
            found = await tools.describe(server, writes)
            if lacking := writes - {each.name for each in found if each.writes}:
                raise NotFound(f"{server.name} has no write named {min(lacking)}, which its entry lists.")
            if server.policy.kind == "mcp":
                return
            try:
                reply = await (pool.client.get(f"{server.url}/readyz") if kit else pool.outside.head(server.url))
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


def _export(connection: Connection, user: str) -> JsonObject:
    remembered = memories.export(connection, user)
    return tasks.export_tasks(connection, user) | (remembered if remembered["memories"] else {})


def _erase(connection: Connection, user: str) -> dict[str, int]:
    forgotten = memories.erase(connection, user)
    return tasks.erase_tasks(connection, user) | (forgotten if forgotten["memories"] else {})


def prepare(database: Database) -> None:
    migrate(database, tasks.REVISIONS, name="tasks")
    migrate(database, sender.REVISIONS, name="sendings")
    migrate(database, memories.REVISIONS, name="memories")


def build(
    member: Member, specialist: Specialist, database: Database, programs: Mapping[str, Program] | None = None
) -> FastAPI:
    pool = member.pool()
    provider = Provider(member.issuer, pool.client)
    identity = IdentityClient(provider, member.client)
    schemas = [skill.schema for skill in specialist.skills.values()]
    workplaces = Workplaces(provider, identity, pool, schemas, member.limits)
    store = tasks.TaskStore(database, workplaces.seal)
    outside = Outside(pool, identity, programs or {})
    writes = sender.Sender(outside, database, specialist.own_tools)
    settler = Settler(specialist, store, Filings(identity), workplaces, writes)
    runs = Runs(
        member.name,
        store,
        SkillWork(specialist, workplaces, identity, outside, memories.Memories(database), settler, store),
        settler,
        limits=member.limits,
    )
    card = build_card(
        specialist.name, specialist.description, specialist.version, member.url, schemas, a2a_0_3=specialist.a2a_0_3
    )

    async def expire() -> None:
        await store.expire((await workplaces.latest()).registration.tasks_days)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        async with aclosing(pool), AsyncExitStack() as running:
            children = (program.run() for program in (programs or {}).values())
            for work in (*children, settler.run(), every(INTERVAL_SECONDS, expire)):
                await running.enter_async_context(in_background(work))
            yield
            await runs.drain(app.state.drain_until)
            await settler.drain(app.state.drain_until)

    app = create_app(member.name, lifespan=lifespan, ready=[database.ping], limits=member.limits)
    app.include_router(personal_data_routes(provider, member.url, database, _export, _erase))
    app.include_router(
        personal_data_routes(provider, member.url, database, memories.export, memories.erase, MEMORIES_PATH)
    )
    app.include_router(diagnosis_routes(member.name, database, workplaces, identity, outside))
    app.router.routes.extend(agent_routes(card, TaskHandler(card, store, runs), workplaces.caller))

    @app.post(WAITING_PATH)
    async def waiting(caller: Annotated[Caller, Depends(workplaces.caller)], asked: WaitingTasks) -> WaitingTasks:
        """So that a thread with many open proposals need not ask about each."""
        return WaitingTasks(task_ids=await settler.still_waiting(caller.user, asked.task_ids))

    @app.post(WAKE_PATH, status_code=204)
    async def wake() -> None:
        """Anyone may call this: it only makes the next sweep come sooner."""
        settler.wake()

    return app
