"""Put the identity service together."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager

from fastapi import Depends, FastAPI

from locum.service.app import create_app
from locum.service.background import every, in_background
from locum.service.database import INTERVAL_SECONDS, Database
from locum.service.migrations import migrate
from locum.service.setup import Setup
from locum_identity.approvals.conditions import Conditions
from locum_identity.approvals.ledger import Ledger
from locum_identity.approvals.notices import Notices
from locum_identity.approvals.routes import approval_routes
from locum_identity.approvals.webhooks import Webhooks
from locum_identity.audit import AuditLog
from locum_identity.callers import Callers
from locum_identity.connections.keeper import Keeper
from locum_identity.connections.routes import connection_routes
from locum_identity.health import Metrics, diagnosis_routes
from locum_identity.personal_data import PersonalData, personal_data_routes
from locum_identity.registry.agents import Agents
from locum_identity.registry.cards import Pinner
from locum_identity.registry.registrar import Registrar
from locum_identity.registry.routes import registry_routes
from locum_identity.routes import audit_routes, catalogue_routes, oauth_routes
from locum_identity.signin.accounts import account_routes
from locum_identity.signin.logout import logout_routes
from locum_identity.signin.pages import SignInPages
from locum_identity.signin.passwords import Passwords
from locum_identity.tables import REVISIONS
from locum_identity.tokens.server import TokenServer, forget_expired


def prepare(database: Database) -> None:
    migrate(database, REVISIONS, name="identity")


def build(setup: Setup, database: Database) -> FastAPI:
    pool = setup.pool()
    registrar, audit, passwords = Registrar(setup, database), AuditLog(database), Passwords(database)
    ledger = Ledger(database, lambda: registrar.registry)
    pinner, server = Pinner(registrar, pool, rolling=database.shared), TokenServer(registrar, database, ledger)
    callers, webhooks = Callers(server, pool.outside, audit), Webhooks(setup, database, pool.outside)
    metrics, agents = Metrics(database, webhooks), Agents(registrar, pool)

    notices = Notices(setup, database, registrar)

    @asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[None]:
        if registrar.has_sealed:
            await database.scrub()
        async with (
            aclosing(pool),
            in_background(pinner.run()),
            in_background(webhooks.run()),
            in_background(notices.run()),
            in_background(every(INTERVAL_SECONDS, lambda: database.write(forget_expired, "retention"))),
        ):
            yield

    app = create_app(
        setup.name,
        lifespan=lifespan,
        ready=[database.ping, registrar.catch_up, pinner.ready],
        metrics=metrics.registry,
        gauges=metrics.measure,
        limits=setup.estate.limits,
    )
    for router in (
        oauth_routes(server, callers, audit, metrics),
        catalogue_routes(registrar, callers),
        approval_routes(ledger, Conditions(registrar, ledger, audit, pool), callers, audit, pool.client),
        audit_routes(callers, audit, registrar, database),
        connection_routes(Keeper(registrar, database, pool.outside), callers, audit),
        logout_routes(registrar, pool.outside),
        account_routes(database, registrar, passwords, callers),
        personal_data_routes(PersonalData(registrar, database, audit, pool.client), callers),
        diagnosis_routes(agents, webhooks, callers),
        registry_routes(agents, callers),
        SignInPages(setup, database, registrar, passwords, audit, pool).routes(),
    ):
        app.include_router(router, dependencies=[Depends(registrar.catch_up)] if database.shared else [])
    return app
