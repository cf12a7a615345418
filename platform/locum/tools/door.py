"""The door of an MCP server, at which a bearer token is checked."""

from collections.abc import Awaitable, Callable
from typing import Any

from fastapi import FastAPI
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from locum.auth.claims import Caller
from locum.contract.base import JsonObject
from locum.contract.errors import Unauthenticated

MCP_PATH = "/mcp"
METADATA_PATH = "/.well-known/oauth-protected-resource"

_CALLER = "locum.caller"


class Door:
    """The SDK's own audience check compares URLs, and ours are names, so the token is verified here."""

    def __init__(self, server: Server[Any], url: str, verify: Callable[[Request], Awaitable[Caller]]) -> None:
        # Every request needs a bearer token, which a page that rebinds a host name cannot have. So any
        # host name is accepted, as a service behind a proxy needs.
        self.sessions = StreamableHTTPSessionManager(server, json_response=True, stateless=True)
        self._url = url
        self._verify = verify

    def add_to(self, app: FastAPI, name: str, issuer: str, scopes: list[str]) -> None:
        app.router.routes.append(Route(MCP_PATH, self))

        @app.get(METADATA_PATH)
        @app.get(METADATA_PATH + MCP_PATH)
        async def metadata() -> JsonObject:
            """RFC 9728 section 2."""
            return {
                "resource": self._url + MCP_PATH,
                "resource_name": name,
                "authorization_servers": [issuer],
                "scopes_supported": scopes,
                "bearer_methods_supported": ["header"],
            }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            scope[_CALLER] = await self._verify(Request(scope))
        except Unauthenticated as error:
            body = {"error": "invalid_token", "error_description": error.message}
            challenge = {"WWW-Authenticate": f'Bearer resource_metadata="{self._url}{METADATA_PATH}{MCP_PATH}"'}
            return await JSONResponse(body, error.status, challenge)(scope, receive, send)
        return await self.sessions.handle_request(scope, receive, send)


def caller_of(context: ServerRequestContext[Any]) -> Caller:
    assert context.request is not None
    caller: Caller = context.request.scope[_CALLER]
    return caller
