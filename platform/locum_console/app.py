"""Put the console together."""

import secrets
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from pathlib import Path
from typing import Any

from fastapi import FastAPI

from locum.auth.provider import Provider
from locum.auth.verifier import Verifier, personal_data_routes
from locum.contract.errors import NotFound
from locum.service.app import create_app
from locum.service.database import Database
from locum.service.errors import error_response
from locum.service.migrations import migrate
from locum.service.pages import Cookies, Pages
from locum.service.setup import Setup
from locum.tools.door import Door
from locum_console import tables
from locum_console.account import add_account, add_connections
from locum_console.admin.access import add_access
from locum_console.admin.agents import add_agents
from locum_console.admin.entries import add_entries
from locum_console.admin.records import add_records
from locum_console.approvals import add_approvals
from locum_console.chat import add_chat
from locum_console.completions import Completions, Conversations
from locum_console.filters import FILTERS, STATES
from locum_console.inspection import add_inspection
from locum_console.mcp_door import mcp_server
from locum_console.services import Services
from locum_console.sessions import Sessions
from locum_console.sign_in import add_sign_in, failed
from locum_console.submissions import Submissions
from locum_console.tables import REVISIONS
from locum_console.visit import Site, Visiting

MAX_BODY_BYTES = 2 * 1024 * 1024
"""A chat client sends its whole history each time."""


def prepare(database: Database) -> None:
    migrate(database, REVISIONS, name="console")


def build(setup: Setup, database: Database) -> FastAPI:
    estate, pool = setup.estate, setup.pool()
    pages = Pages(setup.url, Path(__file__).with_name("templates"), estate=estate.name)
    pages.templates.filters |= FILTERS
    pages.templates.globals |= {"states": STATES, "nonce": secrets.token_hex}
    services, cookies = Services(setup, pool), Cookies(setup.url, f"cookies {setup.secret}")
    site = Site(setup, pages, services, Sessions(database, cookies, services, estate.identity.session_seconds), cookies)
    verifier = Verifier(
        provider := Provider(setup.issuer, pool.client), estate.assistant.audience, limits=estate.limits
    )

    completions = Completions(setup.url, services, verifier, Conversations(database))
    door = Door(mcp_server(estate.name, setup.url, services), setup.url, completions.caller)

    @asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[None]:
        async with aclosing(pool), door.sessions.run():
            yield

    app = create_app(
        setup.name,
        lifespan=lifespan,
        ready=[database.ping],
        respond=error_response,
        max_body_bytes=MAX_BODY_BYTES,
        limits=estate.limits,
    )
    app.state.site = site
    app.include_router(personal_data_routes(provider, setup.url, database, tables.export, tables.erase))
    app.include_router(completions.routes())
    door.add_to(app, estate.name, setup.issuer, [])

    @app.get("/v1/estate")
    async def frontage() -> Any:
        """So that `locum login` can be given the address that people know."""
        return await services.call("GET", "identity", "/v1/estate", None)

    router = pages.router(failed, Submissions().once)
    add_sign_in(router, site, pool)
    for add in (
        add_chat,
        add_inspection,
        add_approvals,
        add_account,
        add_connections,
        add_agents,
        add_access,
        add_records,
        add_entries,
    ):
        add(router)

    async def unknown(_visit: Visiting, _page: str) -> None:
        raise NotFound("There is no such page.")

    for section in ("account", "admin", "approvals", "threads", "turns"):
        router.get(f"/{section}/{{_page:path}}")(unknown)
    router.get("/{_page}")(unknown)

    app.include_router(router)
    return app
