"""A skill's calls to other specialists."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field

from pydantic_core import to_jsonable_python

from locum.a2a.call import Peer, Request, Response
from locum.a2a.card import for_calling
from locum.a2a.jobs import Job
from locum.a2a.wire import read_turn
from locum.auth.credentials import Credentials
from locum.contract.action import digest_of
from locum.contract.answer import Reply
from locum.contract.base import JsonObject
from locum.contract.errors import Forbidden, LocumError, NotFound, TooMany, Unavailable
from locum.contract.schemas import check_facts
from locum.contract.skill import Operation, SkillCall
from locum.estate.registration import Registration
from locum.service.http import Pool
from locum.service.retry import retrying
from locum.specialist.memos import Asking, Kept, PeerQuestion

MAX_CALLS = 16
DEADLINE_SECONDS = 15


@dataclass
class Peers:
    registration: Registration
    pool: Pool
    credentials: Credentials
    kept: Kept
    job: Job
    called: list[str] = field(default_factory=list)

    async def ask(self, skill: str, arguments: JsonObject) -> Reply:
        name, _, skill_name = skill.partition(".")
        if name not in self.registration.peers:
            raise Forbidden(f"{name} is not among the peers of {self.registration.name}.", code="not_a_peer")
        if (agent := self.registration.peers[name]) is None:
            raise Unavailable(f"{name} is not available.")
        if (schema := next((each for each in agent.skills if each.name == skill_name), None)) is None:
            raise NotFound(f"{name} has no skill named {skill_name}.", code="unknown_skill")
        if schema.writes:
            raise Forbidden(f"{skill} is a write, and only the user can ask for one.", code="not_a_peer")
        if len(self.called) >= MAX_CALLS:
            raise TooMany(f"One skill may ask its peers at most {MAX_CALLS} times in a turn.", code="call_limit")
        self.called.append(skill)
        call = SkillCall(skill=skill_name, arguments=to_jsonable_python(arguments))
        peer = Peer(name, for_calling(agent.card), self.pool, await self.credentials.token(agent.audience))
        # Parked tasks are stored under this key, so it must not change when a call gains a field.
        key = digest_of([name, call.model_dump_json(include={"skill", "arguments"})])
        seconds = agent.deadline_seconds or DEADLINE_SECONDS
        try:
            async with asyncio.timeout(seconds):
                response = await retrying(lambda: self._exchange(peer, key, call))
        except TimeoutError:
            await peer.cancel()
            raise LocumError(f"{name} did not answer within {seconds:g} seconds.", code="deadline") from None
        reply = response.reply
        self.credentials.usage += reply.usage
        if reply.error:
            raise LocumError(f"{name} could not answer: {reply.message}", code=reply.error.code)
        if reply.needs_the_user and response.task_id:
            self.kept.tasks[key] = response.task_id
            reads = bool(reply.asks_for) and not reply.choices
            self.kept.questions[key] = PeerQuestion(agent=name, reads_the_reply=reads)
            raise Asking(key, Reply(message=reply.message, needs_the_user=True, choices=reply.choices))
        check_facts(name, schema, reply.facts)
        return reply

    async def drop(self) -> None:
        """End the peer's question that the task waits on, if it waits on one. The user's ends in any case."""
        key = self.kept.waiting or ""
        asking = self.kept.questions.get(key)
        if asking and (agent := self.registration.peers.get(asking.agent)) and not self.credentials.dry_run:
            with suppress(LocumError, TimeoutError):
                async with asyncio.timeout(DEADLINE_SECONDS):
                    token = await self.credentials.token(agent.audience)
                    peer = Peer(agent.name, for_calling(agent.card), self.pool, token)
                    await peer.send(self._request(key, "", None, Operation(kind="drop")), self.job.progress)

    async def _exchange(self, peer: Peer, key: str, call: SkillCall) -> Response:
        """A skill that has parked runs again from its top, and takes up the tasks that asked the user."""
        task_id, said = self.kept.tasks.get(key), self.kept.replies.get(key)
        if task_id is None:
            return await peer.send(self._request(key, self.kept.text, call, None), self.job.progress)
        if said is None or self.kept.waiting != key:
            return await peer.follow(task_id, self.job.progress)
        operation, asking = read_turn(self.job.message).operation, self.kept.questions.get(key)
        if operation and operation.value is None and asking and asking.reads_the_reply:
            operation = None
        return await peer.send(self._request(key, said, None, operation), self.job.progress)

    def _request(self, key: str, text: str, call: SkillCall | None, operation: Operation | None) -> Request:
        return Request(
            message_id=digest_of([self.job.message.message_id, key, len(self.called)])[:32],
            context_id=digest_of([self.credentials.caller.user, self.registration.name, self.kept.text])[:32],
            text=text,
            call=call,
            task_id=self.kept.tasks.get(key),
            turn_id=self.credentials.turn_id,
            dry_run=self.credentials.dry_run,
            timezone=read_turn(self.job.message).timezone,
            operation=operation,
        )
