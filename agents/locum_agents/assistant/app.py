"""Put the assistant together."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, closing

from fastapi import FastAPI

from locum.a2a import store as tasks
from locum.a2a.handler import TaskHandler
from locum.a2a.routes import agent_routes
from locum.a2a.runs import Runs
from locum.auth.client import IdentityClient
from locum.auth.provider import Provider
from locum.auth.verify import Verifier
from locum.estate.endpoints import chat_endpoint, embedding_endpoint
from locum.llm.embedder import Embedder
from locum.service.app import create_app
from locum.service.database import Database
from locum.service.http import Pool
from locum.service.migrations import migrate
from locum.service.setup import Setup
from locum_agents.assistant.a2a_door import as_a_turn, assistant_card
from locum_agents.assistant.checkpoints import open_checkpoints
from locum_agents.assistant.directory import Directories
from locum_agents.assistant.models import Models
from locum_agents.assistant.routes import assistant_routes
from locum_agents.assistant.tables import REVISIONS
from locum_agents.assistant.threads import Threads
from locum_agents.assistant.turns import Turns


def build(setup: Setup) -> FastAPI:
    database, pool = Database(setup.database), Pool(setup.estate.trusted_cas)
    migrate(database, REVISIONS, name="assistant")
    migrate(database, tasks.REVISIONS, name="tasks")
    provider = Provider(setup.issuer, pool.client)
    identity = IdentityClient(provider, setup.client_id, setup.secret, setup.outside_secret)
    embedder = (
        Embedder(pool.client, endpoint) if (endpoint := embedding_endpoint(setup.estate, setup.addresses)) else None
    )
    directories = Directories(setup.estate, embedder, identity)

    verifier, store, card = Verifier(provider, setup.audience), tasks.TaskStore(database), assistant_card(setup)
    console = setup.addresses.get("console")
    runs = Runs(setup.name, store, lambda job: as_a_turn(job, app.state.turns, console.url if console else None))

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        with closing(database):
            async with aclosing(pool), open_checkpoints(setup.database.with_suffix(".checkpoints.db")) as saver:
                app.state.turns = Turns(
                    Threads(database),
                    directories,
                    identity,
                    pool,
                    saver,
                    Models.of(setup.estate.assistant, chat_endpoint(setup.estate, setup.addresses, setup.name)),
                    setup.estate.assistant.turn_seconds,
                )
                async with aclosing(app.state.turns), aclosing(runs):
                    yield

    app = create_app(setup.name, lifespan=lifespan, ready=directories.warm)
    app.include_router(assistant_routes(verifier))
    app.router.routes.extend(agent_routes(card, TaskHandler(card, store, runs), verifier.caller))
    return app
