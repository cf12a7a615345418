"""An agent's HTTP routes: a public card, and A2A 1.0 and 0.3 over JSON-RPC and REST behind a token."""

from collections.abc import Awaitable, Callable
from email.utils import formatdate

from a2a.extensions.common import HTTP_EXTENSION_HEADER, get_requested_extensions
from a2a.server.context import ServerCallContext
from a2a.server.request_handlers.response_helpers import build_error_response
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes, create_rest_routes
from a2a.server.routes.common import ServerCallContextBuilder
from a2a.types import AgentCard
from a2a.utils.errors import ContentTypeNotSupportedError
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route

from locum.a2a.card import REST_PATH, RPC_PATH
from locum.a2a.handler import CALLER, REFUSALS, TaskHandler
from locum.auth.claims import Caller


class _Contexts(ServerCallContextBuilder):
    def build(self, request: Request) -> ServerCallContext:
        headers = {name: value for name, value in request.headers.items() if name != "authorization"}
        return ServerCallContext(
            state={CALLER: request.scope[CALLER], REFUSALS: request.scope[REFUSALS], "headers": headers},
            requested_extensions=get_requested_extensions(request.headers.getlist(HTTP_EXTENSION_HEADER)),
        )


def _dated(route: Route) -> Route:
    """A card is as old as the process that serves it."""
    started = formatdate(usegmt=True)

    async def endpoint(request: Request) -> Response:
        response: Response = await route.endpoint(request)
        response.headers["Last-Modified"] = started
        return response

    return Route(route.path, endpoint, methods=route.methods)


def agent_routes(
    card: AgentCard, handler: TaskHandler, verify: Callable[[Request], Awaitable[Caller]]
) -> list[BaseRoute]:
    def guarded(route: Route) -> Route:
        async def endpoint(request: Request) -> Response:
            request.scope[CALLER], request.scope[REFUSALS] = await verify(request), []
            kind = request.headers.get("content-type", "application/json").partition(";")[0].strip().lower()
            if route.path.rstrip("/") == RPC_PATH and not kind.endswith(("/json", "+json")):
                return JSONResponse(build_error_response(None, ContentTypeNotSupportedError("Send application/json.")))
            response: Response = await route.endpoint(request)
            for refusal in request.scope[REFUSALS]:
                raise refusal
            return response

        return Route(route.path, endpoint, methods=route.methods)

    old = any(each.protocol_version == "0.3" for each in card.supported_interfaces)
    operations = [
        *create_jsonrpc_routes(handler, RPC_PATH, _Contexts(), enable_v0_3_compat=old),
        # A client that takes the card's address as a base adds a slash.
        *create_jsonrpc_routes(handler, f"{RPC_PATH}/", _Contexts(), enable_v0_3_compat=old),
        *create_rest_routes(handler, _Contexts(), enable_v0_3_compat=old, path_prefix=REST_PATH),
    ]
    # The SDK also mounts its routes under any tenant's name. There are no tenants, so that mount is left out.
    return [
        *map(_dated, create_agent_card_routes(card, cache_control="max-age=60")),
        *(guarded(each) for each in operations if isinstance(each, Route)),
    ]
