"""An agent's HTTP routes: a public card, and A2A 1.0 and 0.3 over JSON-RPC and REST behind a token."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from contextlib import aclosing, contextmanager
from email.utils import formatdate
from typing import NoReturn

from a2a import types
from a2a.extensions.common import HTTP_EXTENSION_HEADER, get_requested_extensions
from a2a.server.context import ServerCallContext
from a2a.server.events import Event
from a2a.server.request_handlers.request_handler import RequestHandler, validate_request_params
from a2a.server.request_handlers.response_helpers import build_error_response
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes, create_rest_routes
from a2a.server.routes.common import ServerCallContextBuilder
from a2a.types import AgentCard
from a2a.utils.constants import TERMINAL_TASK_STATES
from a2a.utils.errors import (
    A2AError,
    ContentTypeNotSupportedError,
    InternalError,
    InvalidParamsError,
    PushNotificationNotSupportedError,
    UnsupportedOperationError,
)
from a2a.utils.input_mode_validator import validate_input_modes
from a2a.utils.task import apply_history_length, validate_history_length, validate_page_size
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route

from locum.a2a.card import REST_PATH, RPC_PATH
from locum.a2a.jobs import Run, status_update
from locum.a2a.runs import Runs
from locum.a2a.store import TaskStore
from locum.auth.claims import Caller
from locum.contract.errors import LocumError, TooMany, Unavailable
from locum.service.errors import told_of

CALLER = "locum.caller"
REFUSALS = "locum.refusals"
"""A list in the call's state. What is put there is answered with its own HTTP status, so that a client tries again."""
WATCH_SECONDS = 0.2

Again = Callable[[], Awaitable[Run]]


def _caller(context: ServerCallContext) -> Caller:
    caller: Caller = context.state[CALLER]
    return caller


class TaskHandler(RequestHandler):
    def __init__(self, card: types.AgentCard, store: TaskStore, runs: Runs) -> None:
        self._card = card
        self._store = store
        self._runs = runs

    @validate_request_params
    async def on_message_send(
        self, params: types.SendMessageRequest, context: ServerCallContext
    ) -> types.Task | types.Message:
        run = await self._accept(params, context)
        while not params.configuration.return_immediately and (run.driver or run.elsewhere):
            await run.at_rest()
            run = await _later(run, lambda: self._accept(params, context)) if run.elsewhere else run
        task = run.snapshot()
        if run.taskless:
            parts = task.artifacts[-1].parts
            return types.Message(
                message_id=task.id, context_id=task.context_id, role=types.Role.ROLE_AGENT, parts=parts
            )
        return apply_history_length(task, params.configuration)

    @validate_request_params
    async def on_message_send_stream(
        self, params: types.SendMessageRequest, context: ServerCallContext
    ) -> AsyncGenerator[Event]:
        run = await self._accept(params, context)
        async with aclosing(_followed(run, lambda: self._accept(params, context))) as events:
            async for event in events:
                yield (apply_history_length(event, params.configuration) if isinstance(event, types.Task) else event)

    @validate_request_params
    async def on_get_task(self, params: types.GetTaskRequest, context: ServerCallContext) -> types.Task:
        validate_history_length(params)
        with _faults(context):
            run = await self._runs.current(_caller(context).user, params.id)
        return apply_history_length(run.snapshot(), params)

    @validate_request_params
    async def on_list_tasks(
        self, params: types.ListTasksRequest, context: ServerCallContext
    ) -> types.ListTasksResponse:
        validate_history_length(params)
        if params.HasField("page_size"):
            validate_page_size(params.page_size)
        with _faults(context):
            page = await self._store.list(_caller(context).user, params)
        for task in page.tasks:
            if not params.include_artifacts:
                task.ClearField("artifacts")
            task.CopyFrom(apply_history_length(task, params))
        return page

    @validate_request_params
    async def on_cancel_task(self, params: types.CancelTaskRequest, context: ServerCallContext) -> types.Task:
        with _faults(context):
            return await self._runs.cancel(_caller(context), params.id)

    @validate_request_params
    async def on_subscribe_to_task(
        self, params: types.SubscribeToTaskRequest, context: ServerCallContext
    ) -> AsyncGenerator[Event]:
        async def again() -> Run:
            with _faults(context):
                run = await self._runs.existing(_caller(context).user, params.id)
                return await self._runs.current(run.record.owner, params.id) if run.elsewhere else run

        if (run := await again()).record.task.status.state in TERMINAL_TASK_STATES:
            raise UnsupportedOperationError("The task has ended.")
        async with aclosing(_followed(run, again, parked=not (run.driver or run.elsewhere))) as events:
            async for event in events:
                yield event

    async def on_get_extended_agent_card(self, params: object, context: ServerCallContext) -> NoReturn:
        raise UnsupportedOperationError("This agent has only its public card.")

    async def _no_push(self, params: object, context: ServerCallContext) -> NoReturn:
        raise PushNotificationNotSupportedError

    on_create_task_push_notification_config = _no_push
    on_get_task_push_notification_config = _no_push
    on_list_task_push_notification_configs = _no_push
    on_delete_task_push_notification_config = _no_push

    async def _accept(self, params: types.SendMessageRequest, context: ServerCallContext) -> Run:
        validate_history_length(params.configuration)
        validate_input_modes(params.message, self._card)
        with _faults(context):
            return await self._runs.accept(_caller(context), params.message)


async def _followed(run: Run, again: Again, *, parked: bool = False) -> AsyncGenerator[Event]:
    """Until the task next comes to rest. What this process is not working on is read from the store."""
    first, said, told = run.snapshot(), run.record.progress, False
    while True:
        if run.driver:
            async with aclosing(run.follow()) as events:
                async for event in events:
                    yield status_update(event) if told and isinstance(event, types.Task) else event
            return
        if not told:
            yield first
        elif run.elsewhere and run.record.progress != said:
            yield status_update(run.snapshot())
        if not run.elsewhere and not (parked and run.record.task.status == first.status):
            break
        told, said, run = True, run.record.progress, await _later(run, again)
    if told:
        task = run.record.task
        for artifact in task.artifacts[len(first.artifacts) :]:
            yield types.TaskArtifactUpdateEvent(task_id=task.id, context_id=task.context_id, artifact=artifact)
        yield status_update(task)


async def _later(run: Run, again: Again) -> Run:
    await asyncio.sleep(WATCH_SECONDS)
    try:
        return await again()
    except InternalError as error:
        if not isinstance(error.__cause__, Unavailable):
            raise
    return run


@contextmanager
def _faults(context: ServerCallContext) -> Iterator[None]:
    """The SDK would send any other exception's text to the caller."""
    refusals: list[LocumError] = context.state[REFUSALS]
    refusals.clear()
    try:
        yield
    except A2AError:
        raise
    except (Unavailable, TooMany) as error:
        refusals.append(error)
        raise InternalError(error.message) from error
    except LocumError as error:
        raise InvalidParamsError(error.message) from None
    except Exception as error:  # noqa: BLE001 - it is logged under an id
        raise InternalError(told_of(error, "The agent").message) from None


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
