"""Serve a specialist over A2A. It is given identity's URL and its own credentials, and learns the rest."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager

from fastapi import FastAPI

from locum.a2a import store as tasks
from locum.a2a.card import build_card
from locum.a2a.handler import TaskHandler
from locum.a2a.routes import agent_routes
from locum.a2a.runs import Runs
from locum.auth.client import IdentityClient
from locum.auth.filings import Filings
from locum.auth.personal_data import personal_data_routes
from locum.auth.provider import Provider
from locum.contract.oauth import WAKE_PATH
from locum.service.app import create_app
from locum.service.background import every, in_background
from locum.service.database import Database
from locum.service.migrations import migrate
from locum.service.retention import INTERVAL_SECONDS
from locum.service.setup import Member
from locum.specialist.diagnosis import diagnosis_routes
from locum.specialist.settler import Settler
from locum.specialist.specialist import Specialist
from locum.specialist.work import SkillWork
from locum.specialist.workplace import Workplaces
from locum.tools import sending


def prepare(database: Database) -> None:
    migrate(database, tasks.REVISIONS, name="tasks")
    migrate(database, sending.REVISIONS, name="sendings")


def build(member: Member, specialist: Specialist, database: Database) -> FastAPI:
    pool = member.pool()
    provider = Provider(member.issuer, pool.client)
    identity = IdentityClient(provider, member.client)
    schemas = [skill.schema for skill in specialist.skills.values()]
    workplaces, store = Workplaces(provider, identity, pool, schemas), tasks.TaskStore(database)
    sender = sending.Sender(pool, database, specialist.own_tools)
    settler = Settler(specialist, store, Filings(identity), workplaces, sender)
    runs = Runs(member.name, store, SkillWork(specialist, workplaces, identity, pool, settler, store), settler)
    card = build_card(
        specialist.name, specialist.description, specialist.version, member.url, schemas, a2a_0_3=specialist.a2a_0_3
    )

    async def expire() -> None:
        await store.expire((await workplaces.latest()).registration.tasks_days)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        async with aclosing(pool), in_background(settler.run()), in_background(every(INTERVAL_SECONDS, expire)):
            yield
            await runs.drain(app.state.drain_until)
            await settler.drain(app.state.drain_until)

    app = create_app(member.name, lifespan=lifespan, ready=[database.ping])
    app.include_router(personal_data_routes(provider, member.url, database, tasks.export_tasks, tasks.erase_tasks))
    app.include_router(diagnosis_routes(member.name, database, workplaces, identity, pool))
    app.router.routes.extend(agent_routes(card, TaskHandler(card, store, runs), workplaces.caller))

    @app.post(WAKE_PATH, status_code=204)
    async def wake() -> None:
        """Anyone may call this: it only makes the next sweep come sooner."""
        settler.wake()

    return app
