"""An agent's HTTP routes: a public card, and A2A 1.0 and 0.3 over JSON-RPC and REST behind a token."""

from a2a.extensions.common import HTTP_EXTENSION_HEADER, get_requested_extensions
from a2a.server.context import ServerCallContext
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes, create_rest_routes
from a2a.server.routes.common import ServerCallContextBuilder
from a2a.types import AgentCard
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from locum.a2a.card import REST_PATH, RPC_PATH
from locum.a2a.handler import CALLER, TaskHandler
from locum.auth.verify import Verifier


class _Contexts(ServerCallContextBuilder):
    def build(self, request: Request) -> ServerCallContext:
        headers = {name: value for name, value in request.headers.items() if name != "authorization"}
        return ServerCallContext(
            state={CALLER: request.scope[CALLER], "headers": headers},
            requested_extensions=get_requested_extensions(request.headers.getlist(HTTP_EXTENSION_HEADER)),
        )


def agent_routes(card: AgentCard, handler: TaskHandler, verifier: Verifier) -> list[BaseRoute]:
    def guarded(route: Route) -> Route:
        async def endpoint(request: Request) -> Response:
            request.scope[CALLER] = await verifier.caller(request)
            response: Response = await route.endpoint(request)
            return response

        return Route(route.path, endpoint, methods=route.methods)

    operations = [
        *create_jsonrpc_routes(handler, RPC_PATH, _Contexts(), enable_v0_3_compat=True),
        *create_rest_routes(handler, _Contexts(), enable_v0_3_compat=True, path_prefix=REST_PATH),
    ]
    # The SDK also mounts its routes under any tenant's name. There are no tenants, so that mount is left out.
    return [*create_agent_card_routes(card), *(guarded(each) for each in operations if isinstance(each, Route))]
