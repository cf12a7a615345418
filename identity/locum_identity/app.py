"""Put the identity service together."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, closing

from authlib.common.security import is_secure_transport
from fastapi import FastAPI

from locum.contract.errors import InvalidEstate
from locum.service.app import create_app
from locum.service.background import in_background
from locum.service.database import Database
from locum.service.http import Pool
from locum.service.migrations import migrate
from locum.service.setup import Setup
from locum_identity.approvals.ledger import Ledger
from locum_identity.approvals.routes import approval_routes
from locum_identity.approvals.webhooks import Webhooks
from locum_identity.audit import AuditLog
from locum_identity.callers import Callers
from locum_identity.oauth import TokenServer
from locum_identity.registry.agents import Agents
from locum_identity.registry.pinning import Pinner
from locum_identity.registry.registrar import Registrar
from locum_identity.registry.routes import registry_routes
from locum_identity.routes import audit_routes, catalogue_routes, oauth_routes
from locum_identity.signin.accounts import account_routes
from locum_identity.signin.pages import SignInPages
from locum_identity.signin.passwords import Passwords
from locum_identity.tables import REVISIONS


def build(setup: Setup) -> FastAPI:
    if not is_secure_transport(setup.url):
        raise InvalidEstate(f"identity.url is {setup.url}, and away from loopback it must be https.")
    database, pool = Database(setup.database), Pool(setup.estate.trusted_cas)
    migrate(database, REVISIONS, name="identity")
    registrar, audit, passwords = Registrar(setup, database), AuditLog(database), Passwords(database)
    ledger, pinner = Ledger(database, lambda: registrar.registry), Pinner(registrar, pool.client)
    server = TokenServer(registrar, database, ledger)
    callers, webhooks = Callers(server, pool.client), Webhooks(setup, database, pool.client)

    @asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[None]:
        with closing(database):
            async with aclosing(pool), in_background(pinner.run()), in_background(webhooks.run()):
                yield

    app = create_app(setup.name, lifespan=lifespan, ready=pinner.ready)
    app.include_router(oauth_routes(server, audit))
    app.include_router(catalogue_routes(registrar, callers))
    app.include_router(approval_routes(ledger, callers, audit, pool.client))
    app.include_router(audit_routes(callers, audit))
    app.include_router(account_routes(database, registrar, passwords, callers))
    app.include_router(registry_routes(Agents(registrar, pool.client), callers))
    app.include_router(SignInPages(setup, database, registrar, passwords, audit).routes())
    return app
