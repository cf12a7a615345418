"""The A2A operations, for every binding and version that the SDK routes here.

The SDK's default handler would run two replies to one parked task, make a second task for a repeated
message, and send an exception's text to the caller. This one works from Locum's own store.
"""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import NoReturn

from a2a import types
from a2a.server.context import ServerCallContext
from a2a.server.events import Event
from a2a.server.request_handlers.request_handler import RequestHandler, validate_request_params
from a2a.utils.constants import TERMINAL_TASK_STATES
from a2a.utils.errors import PushNotificationNotSupportedError, UnsupportedOperationError
from a2a.utils.input_mode_validator import validate_input_modes
from a2a.utils.task import apply_history_length, validate_history_length, validate_page_size

from locum.a2a.runs import Run, Runs, status_update
from locum.a2a.store import TaskStore
from locum.auth.claims import Caller

CALLER = "locum.caller"
WATCH_SECONDS = 0.25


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
        task = run.snapshot() if params.configuration.return_immediately else await run.at_rest()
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
        async with aclosing(run.follow()) as events:
            async for event in events:
                yield (apply_history_length(event, params.configuration) if isinstance(event, types.Task) else event)

    @validate_request_params
    async def on_get_task(self, params: types.GetTaskRequest, context: ServerCallContext) -> types.Task:
        validate_history_length(params)
        run = await self._runs.current(_caller(context).user, params.id)
        return apply_history_length(run.snapshot(), params)

    @validate_request_params
    async def on_list_tasks(
        self, params: types.ListTasksRequest, context: ServerCallContext
    ) -> types.ListTasksResponse:
        validate_history_length(params)
        if params.HasField("page_size"):
            validate_page_size(params.page_size)
        page = await self._store.list(_caller(context).user, params)
        for task in page.tasks:
            if not params.include_artifacts:
                task.ClearField("artifacts")
            task.CopyFrom(apply_history_length(task, params))
        return page

    @validate_request_params
    async def on_cancel_task(self, params: types.CancelTaskRequest, context: ServerCallContext) -> types.Task:
        return await self._runs.cancel(_caller(context).user, params.id)

    @validate_request_params
    async def on_subscribe_to_task(
        self, params: types.SubscribeToTaskRequest, context: ServerCallContext
    ) -> AsyncGenerator[Event]:
        owner = _caller(context).user
        run = await self._runs.existing(owner, params.id)
        if run.record.task.status.state in TERMINAL_TASK_STATES:
            raise UnsupportedOperationError("The task has ended.")
        parked = None if run.driver else run.snapshot()
        async with aclosing(run.follow()) as events:
            async for event in events:
                yield event
        # Any process may settle a parked task, so its next state is read from the store.
        while parked and run.record.task.status == parked.status:
            await asyncio.sleep(WATCH_SECONDS)
            run = await self._runs.existing(owner, params.id)
        if parked:
            task = await run.at_rest()
            for artifact in task.artifacts[len(parked.artifacts) :]:
                yield types.TaskArtifactUpdateEvent(task_id=task.id, context_id=task.context_id, artifact=artifact)
            yield status_update(task)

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
        return await self._runs.accept(_caller(context), params.message)
