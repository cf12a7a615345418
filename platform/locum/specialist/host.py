"""Serve a specialist over A2A."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, closing

from fastapi import FastAPI

from locum.a2a.card import build_card
from locum.a2a.handler import TaskHandler
from locum.a2a.routes import agent_routes
from locum.a2a.runs import Runs
from locum.a2a.store import REVISIONS, TaskStore
from locum.auth.client import IdentityClient
from locum.auth.filings import Filings
from locum.auth.provider import Provider
from locum.auth.verify import Verifier
from locum.contract.oauth import WAKE_PATH
from locum.llm.embedder import Embedder
from locum.llm.endpoint import chat_endpoint, embedding_endpoint
from locum.routing.router import Router
from locum.routing.target import Target
from locum.service.app import create_app
from locum.service.background import in_background
from locum.service.database import Database
from locum.service.http import Pool
from locum.service.migrations import migrate
from locum.service.setup import Setup
from locum.specialist.gate import Gate
from locum.specialist.settler import Settler
from locum.specialist.specialist import Specialist
from locum.specialist.work import SkillWork
from locum.tools.client import ToolServerAddress


def build(setup: Setup, specialist: Specialist) -> FastAPI:
    estate, entry = setup.estate, setup.estate.agents[setup.name]
    database, pool = Database(setup.database), Pool(estate.trusted_cas)
    migrate(database, REVISIONS, name="tasks")
    provider = Provider(setup.issuer, pool.client)
    identity = IdentityClient(provider, setup.client_id, setup.secret)
    schemas = [skill.schema for skill in specialist.skills.values()]
    router = Router(
        [Target.of_skill(each.name, each) for each in schemas],
        Embedder(pool.client, endpoint) if (endpoint := embedding_endpoint(setup)) else None,
        identity,
    )
    servers = {
        name: ToolServerAddress(name, setup.addresses[name].url, estate.audiences[name]) for name in entry.tool_servers
    }
    store = TaskStore(database)
    filings = Filings(identity)
    settler = Settler(specialist, store, filings, servers, pool)
    work = SkillWork(
        specialist,
        frozenset(entry.scopes),
        servers,
        identity,
        router,
        pool,
        Gate(filings, servers),
        settler,
        chat_endpoint(setup),
    )
    runs = Runs(setup.name, store, work, settler)
    card = build_card(specialist.name, specialist.description, specialist.version, setup.url, schemas)

    @asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[None]:
        with closing(database):
            async with aclosing(pool), aclosing(runs), in_background(settler.run()):
                yield

    app = create_app(setup.name, lifespan=lifespan)
    app.router.routes.extend(agent_routes(card, TaskHandler(card, store, runs), Verifier(provider, setup.audience)))

    @app.post(WAKE_PATH, status_code=204)
    async def wake() -> None:
        """Anyone may call this: it only makes the next sweep come sooner."""
        settler.wake()

    return app
