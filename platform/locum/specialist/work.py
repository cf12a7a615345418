"""One message to a specialist, from its words to its answer."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from pydantic import ValidationError

from locum.a2a.runs import Job, Outcome
from locum.a2a.wire import read_call, text_of
from locum.auth.client import IdentityClient
from locum.auth.credentials import Credentials
from locum.contract.answer import MAX_ANSWER_BYTES, Answer, Reply
from locum.contract.base import first_fault
from locum.contract.errors import Forbidden, InvalidInput, LocumError, NotFound
from locum.contract.skill import SkillCall
from locum.contract.turn import MAX_MESSAGE_CHARACTERS
from locum.llm.endpoint import Endpoint
from locum.routing.parameters import parameters_of
from locum.routing.paths import question_for
from locum.routing.router import Router
from locum.service.http import Pool
from locum.service.redaction import without_tokens
from locum.specialist.bounds import as_reply
from locum.specialist.gate import Gate
from locum.specialist.intent import IntentReader
from locum.specialist.memos import Asked, Proposed
from locum.specialist.outcomes import outcome_reply
from locum.specialist.settler import Settler
from locum.specialist.skill import Skill
from locum.specialist.specialist import Specialist
from locum.specialist.turn import Turn
from locum.tools.client import Tools, ToolServerAddress
from locum.tools.provenance import Provenance

if TYPE_CHECKING:
    from langchain_openai import ChatOpenAI


@dataclass(frozen=True)
class SkillWork:
    specialist: Specialist
    scopes: frozenset[str]
    """The scopes of the agent's registration."""
    tool_servers: Mapping[str, ToolServerAddress]
    identity: IdentityClient
    router: Router
    pool: Pool
    gate: Gate
    settler: Settler
    chat: Endpoint | None

    async def __call__(self, job: Job) -> Outcome:
        turn_id, dry_run = job.caller.claims.turn_id or uuid4().hex, bool(job.memo.get("dry_run"))
        credentials = Credentials(self.identity, job.caller, turn_id, dry_run=dry_run)
        try:
            outcome = await self._outcome(job, credentials)
        except LocumError as error:
            outcome = Outcome(Reply.failure(error.code, error.message))
        return replace(outcome, reply=outcome.reply.model_copy(update={"usage": credentials.usage}))

    async def _outcome(self, job: Job, credentials: Credentials) -> Outcome:
        text = without_tokens(text_of(job.message.parts))
        if len(text) > MAX_MESSAGE_CHARACTERS:
            raise InvalidInput(f"A message may hold at most {MAX_MESSAGE_CHARACTERS:,} characters.")
        intent = await IntentReader(self.specialist, self.router).read(job, text, credentials)
        if isinstance(intent, Outcome):
            return intent
        if intent.call:
            await self._authorise(self._skill(intent.call.skill), credentials)
        # Whether or not a new proposal follows, the person no longer wants this one.
        ended = await self.settler.withdraw(intent.withdraws) if intent.withdraws and not credentials.dry_run else None
        if intent.call:
            outcome = await self._answer(job, intent.call, text, credentials)
            told = outcome.reply.model_copy(update={"arguments": intent.call.arguments})
            return (
                replace(outcome, reply=told)
                if not read_call(job.message) and told.size <= MAX_ANSWER_BYTES
                else outcome
            )
        if ended:
            return Outcome(outcome_reply(ended, None))
        return Outcome(Reply(message="This is a dry run, so nothing was withdrawn.", reason="dry_run"))

    async def _answer(self, job: Job, call: SkillCall, text: str, credentials: Credentials) -> Outcome:
        skill, provenance = self._skill(call.skill), Provenance(text, call.arguments)
        tools = Tools(self.tool_servers, self.pool, credentials, provenance)
        with ExitStack() as running:
            model = partial(self._model, self.chat, credentials, running) if self.chat else None
            answer = await _run(
                skill, call, Turn(credentials.turn_id, job.caller.user, text, tools, job.progress, model)
            )
        reply = as_reply(skill, answer)
        if answer.question:
            asked = Asked(call=call, question=answer.question, message=answer.message, dry_run=credentials.dry_run)
            return Outcome(reply, asked.model_dump(mode="json"))
        if answer.draft:
            reply = await self.gate.propose(
                answer.draft, answer.message, job.message.message_id, provenance, credentials
            )
        if reply.approval_id is None:
            return Outcome(reply)
        return Outcome(reply, Proposed(call=call, approval_id=reply.approval_id).model_dump(mode="json"))

    def _model(self, endpoint: Endpoint, credentials: Credentials, running: ExitStack, **options: Any) -> "ChatOpenAI":
        from locum.llm.chat import chat_model, model_errors  # It takes a second to import, and most skills need none.

        running.enter_context(model_errors())
        return chat_model(endpoint, self.pool, credentials, **options)

    def _skill(self, name: str) -> Skill:
        if name not in self.specialist.skills:
            known = ", ".join(self.specialist.skills)
            raise LocumError(f"{self.specialist.name} has no such skill; it has {known}.", code="unknown_skill")
        return self.specialist.skills[name]

    async def _authorise(self, skill: Skill, credentials: Credentials) -> None:
        """The inbound token has no scope, so identity is asked. The exchange that the tools need usually tells."""
        scope, server = skill.schema.scope, next(iter(self.tool_servers.values()), None)
        if server and scope in await credentials.scopes(server.audience):
            return
        if scope not in self.scopes & (await credentials.rights()).scopes:
            raise Forbidden(f"You may not use {self.specialist.name}.{skill.schema.name}: it needs the scope {scope}.")


async def _run(skill: Skill, call: SkillCall, turn: Turn) -> Answer[Any]:
    try:
        arguments = dict(skill.arguments.model_validate(call.arguments))
    except ValidationError as error:
        if any(fault["type"] != "missing" for fault in error.errors()):
            raise InvalidInput(f"{skill.schema.name} cannot take that: {first_fault(error)}.") from None
        missing, parameters = ".".join(map(str, error.errors()[0]["loc"])), parameters_of(skill.schema.arguments, ())
        return Answer.ask(question_for(missing, parameters, call.arguments), argument=missing)
    try:
        return await skill.function(turn, **arguments)
    except NotFound as error:
        return Answer.unknown(error.message, reason=NotFound.code)
