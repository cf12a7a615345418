"""A specialist that exists only on a mocked network."""

import asyncio
import json
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from uuid import uuid4

import httpx
import respx
from a2a import types
from a2a.utils.constants import AGENT_CARD_WELL_KNOWN_PATH
from google.protobuf.json_format import MessageToDict, ParseDict

from locum.a2a.card import RPC_PATH, build_card
from locum.a2a.wire import read_call, settle, text_of
from locum.contract.answer import Reply
from locum.contract.oauth import WAITING_PATH
from locum.contract.skill import SkillCall, SkillSchema
from locum.specialist.specialist import Specialist


@dataclass(frozen=True)
class Received:
    text: str
    call: SkillCall | None
    message: types.Message
    token: str = field(repr=False)


Behaviour = Callable[[Received], Awaitable[Reply | types.Task | httpx.Response]]


class FakePeer:
    """Serves a specialist's card at `url`, and does with each message what it was told to do next."""

    def __init__(self, network: respx.MockRouter, url: str, specialist: Specialist | Sequence[SkillSchema]) -> None:
        self.url = url
        self.received: list[Received] = []
        self._unexpected = 0
        self._script: deque[Behaviour] = deque()
        if isinstance(specialist, Specialist):
            schemas = [skill.schema for skill in specialist.skills.values()]
            self.card = build_card(specialist.name, specialist.description, specialist.version, url, schemas)
        else:
            self.card = build_card("fake", "A fake peer.", "1.0.0", url, specialist)
        self.card.capabilities.streaming = False
        network.get(url + AGENT_CARD_WELL_KNOWN_PATH).side_effect = self._serve_card
        network.post(url + WAITING_PATH).respond(404)
        network.post(url + RPC_PATH).mock(side_effect=self._handle)

    def does(self, behaviour: Behaviour) -> None:
        self._script.append(behaviour)

    def answers(self, message: str, **reply: object) -> None:
        """`reply` takes the other fields of an answer, such as `verdict` and `facts`."""
        self._replies(Reply.model_validate({"message": message, **reply}))

    def parks(self, message: str, **reply: object) -> None:
        self.answers(message, needs_the_user=True, **reply)

    def fails(self, status: int = 503, times: int = 1) -> None:
        for _ in range(times):
            self._replies(httpx.Response(status, text="A fake failure."))

    def hangs(self) -> None:
        self.does(lambda _received: asyncio.get_running_loop().create_future())

    def reset(self) -> None:
        """Forget the messages, and fail if one was not expected or some of the script was never used."""
        unused, unexpected, self._unexpected = len(self._script), self._unexpected, 0
        self._script.clear()
        self.received.clear()
        if unused or unexpected:
            raise AssertionError(f"The fake peer had {unexpected} unexpected messages and {unused} unused steps.")

    def _replies(self, reply: Reply | httpx.Response) -> None:
        async def behaviour(_received: Received) -> Reply | httpx.Response:
            return reply

        self.does(behaviour)

    def _serve_card(self, _request: httpx.Request) -> httpx.Response:
        return httpx.Response(200, json=MessageToDict(self.card))

    async def _handle(self, request: httpx.Request) -> httpx.Response:
        body = json.loads(request.content)
        if body["method"] != "SendMessage":
            return httpx.Response(503, text="A fake peer keeps no tasks.")
        message = ParseDict(body["params"], types.SendMessageRequest()).message
        token = request.headers["authorization"].removeprefix("Bearer ")
        self.received.append(received := Received(text_of(message.parts), read_call(message), message, token))
        if not self._script:
            self._unexpected += 1
            return httpx.Response(400, text="The fake peer did not expect this message.")
        outcome = await self._script.popleft()(received)
        if isinstance(outcome, httpx.Response):
            return outcome
        task = types.Task(id=message.task_id or uuid4().hex, context_id=message.context_id)
        if isinstance(outcome, Reply):
            settle(task, outcome)
        else:
            task.MergeFrom(outcome)
        return httpx.Response(200, json={"jsonrpc": "2.0", "id": body["id"], "result": {"task": MessageToDict(task)}})
