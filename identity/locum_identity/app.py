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
from locum_identity.audit import AuditLog
from locum_identity.callers import Callers
from locum_identity.oauth import TokenServer
from locum_identity.registry.catalogue import Cataloguer
from locum_identity.registry.changes import record_changes
from locum_identity.registry.declared import declared_registry
from locum_identity.routes import audit_routes, catalogue_routes, oauth_routes
from locum_identity.signer import Signer, load_keys
from locum_identity.tables import REVISIONS


def build(setup: Setup) -> FastAPI:
    if not is_secure_transport(setup.url):
        raise InvalidEstate(f"identity.url is {setup.url}, and away from loopback it must be https.")
    database, pool = Database(setup.database), Pool(setup.estate.trusted_cas)
    migrate(database, REVISIONS, name="identity")
    registry = declared_registry(setup.estate, setup.addresses, setup.secret)
    with database.writing() as connection:
        signer = Signer(setup.url, load_keys(connection))
        record_changes(connection, registry)
    ledger, audit = Ledger(database, registry), AuditLog(database)
    server, cataloguer = TokenServer(registry, signer, ledger), Cataloguer(registry, database, pool.client)
    callers = Callers(server)

    @asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[None]:
        with closing(database):
            await cataloguer.load()
            async with aclosing(pool), in_background(cataloguer.fetch_all()):
                yield

    app = create_app(setup.name, lifespan=lifespan, ready=cataloguer.ready)
    app.include_router(oauth_routes(server, audit))
    app.include_router(catalogue_routes(registry, callers, cataloguer))
    app.include_router(approval_routes(ledger, callers, audit, pool.client))
    app.include_router(audit_routes(callers, audit))
    return app
