"""Put the assistant together."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from functools import partial

from fastapi import FastAPI

from locum.a2a import store as tasks
from locum.a2a.routes import TaskHandler, agent_routes
from locum.a2a.runs import Runs
from locum.auth.client import IdentityClient
from locum.auth.provider import Provider
from locum.auth.verifier import Verifier, personal_data_routes
from locum.estate.registration import chat_endpoint, embedding_endpoint
from locum.llm.embedder import Embedder
from locum.service.app import create_app
from locum.service.background import every, in_background
from locum.service.database import INTERVAL_SECONDS, Database
from locum.service.fair_queue import FairQueue
from locum.service.migrations import migrate
from locum.service.setup import Setup
from locum_agents.assistant.api.a2a_door import as_a_turn, assistant_card, withdraw_proposals
from locum_agents.assistant.api.diagnosis import Doctor
from locum_agents.assistant.api.routes import assistant_routes
from locum_agents.assistant.context import Means
from locum_agents.assistant.directories import Directories
from locum_agents.assistant.models import Models
from locum_agents.assistant.store import personal_data
from locum_agents.assistant.store.fits import Fits
from locum_agents.assistant.store.tables import REVISIONS
from locum_agents.assistant.store.threads import Threads
from locum_agents.assistant.turn.turns import Turns


def prepare(database: Database) -> None:
    migrate(database, REVISIONS, name="assistant")
    migrate(database, tasks.REVISIONS, name="tasks")


def build(setup: Setup, database: Database) -> FastAPI:
    estate, pool, console = setup.estate, setup.pool(), setup.addresses.get("console")
    provider = Provider(setup.issuer, pool.client)
    identity, verifier = (
        IdentityClient(provider, setup.client),
        Verifier(provider, setup.audience, limits=estate.limits),
    )
    embedder = Embedder(pool.client, endpoint) if (endpoint := embedding_endpoint(estate, setup.addresses)) else None
    models = Models(chat_endpoint(estate, setup.addresses, setup.name), estate.assistant)
    directories = Directories(estate, embedder, identity, Fits(database))
    queue = FairQueue(estate.limits.queue_seconds)
    means = Means(Threads(database), directories, identity, pool, models, console.url if console else None, queue)
    turns = Turns(means, estate.assistant.turn_seconds, estate.limits)
    store, card = tasks.TaskStore(database), assistant_card(setup)
    runs = Runs(
        setup.name,
        store,
        lambda job: as_a_turn(job, turns, console.url if console else None),
        undo=partial(withdraw_proposals, means=means),
        limits=estate.limits,
    )

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        expiring = every(INTERVAL_SECONDS, lambda: personal_data.expire_old(database, estate.retention))
        async with aclosing(pool), aclosing(directories), in_background(expiring):
            yield
            await turns.drain(app.state.drain_until)
            await runs.drain(app.state.drain_until)

    ready = [database.ping, directories.warm]
    app = create_app(setup.name, lifespan=lifespan, ready=ready, metrics=turns.telemetry.registry, limits=estate.limits)
    app.include_router(assistant_routes(verifier, turns, means, Doctor(database, means, embedder)))
    app.include_router(personal_data_routes(provider, setup.url, database, personal_data.export, personal_data.erase))
    app.router.routes.extend(agent_routes(card, TaskHandler(card, store, runs), verifier.caller))
    return app
