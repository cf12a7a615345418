"""One message to a specialist, from its words to its answer."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from locum.a2a.runs import Job, Outcome
from locum.a2a.wire import read_call, text_of
from locum.auth.client import IdentityClient
from locum.auth.credentials import Credentials
from locum.contract.answer import MAX_ANSWER_BYTES, MAX_LIST_ITEMS, Answer, Reply
from locum.contract.approval import OPEN_STATES
from locum.contract.base import first_fault
from locum.contract.errors import Conflict, Forbidden, InvalidInput, LocumError, NotFound, TokenExpired
from locum.contract.provenance import Provenance
from locum.contract.skill import SkillCall
from locum.contract.turn import MAX_MESSAGE_CHARACTERS
from locum.llm.endpoint import Endpoint
from locum.routing.parameters import parameters_of
from locum.routing.paths import question_for
from locum.routing.router import Router
from locum.service.http import Pool
from locum.service.redaction import without_tokens, without_tokens_in
from locum.specialist.bounds import as_reply
from locum.specialist.gate import Gate
from locum.specialist.intent import Intent, IntentReader
from locum.specialist.memos import Asked, Paused, Proposed
from locum.specialist.outcomes import outcome_reply
from locum.specialist.settler import Settler
from locum.specialist.skill import Skill
from locum.specialist.specialist import Specialist
from locum.specialist.turn import Turn
from locum.tools.client import Tools, ToolServerAddress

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
        if "question" in job.memo and credentials.dry_run and not dry_run:
            # A real question is still waiting for its real answer.
            asked = Asked.model_validate(job.memo).reply
            shown = {"message": f"{outcome.reply.message}\n\n{asked.message}", "proposal": outcome.reply.proposal}
            outcome = Outcome(asked.model_copy(update=shown), job.memo)
        return replace(outcome, reply=outcome.reply.model_copy(update={"usage": credentials.usage}))

    async def _outcome(self, job: Job, credentials: Credentials) -> Outcome:
        text = without_tokens(text_of(job.message.parts))
        if len(text) > MAX_MESSAGE_CHARACTERS:
            raise InvalidInput(f"A message may hold at most {MAX_MESSAGE_CHARACTERS:,} characters.")
        intent = await IntentReader(self.specialist, self.router).read(job, text, credentials)
        if isinstance(intent, Outcome):
            return intent
        if intent.shows and (ended := await self.settler.refresh(intent.shows)).state not in OPEN_STATES:
            return Outcome(outcome_reply(ended, None))
        if intent.call is None:
            if credentials.dry_run or not intent.withdraws:
                return Outcome(Reply(message="This is a dry run, so nothing was withdrawn.", reason="dry_run"))
            return Outcome(outcome_reply(await self.settler.withdraw(intent.withdraws), None))
        await self._authorise(self._skill(intent.call.skill), credentials)
        answer = self._corrected if intent.withdraws else self._answer
        outcome = await answer(job, intent, intent.call, text, credentials)
        told = outcome.reply.model_copy(update={"arguments": intent.call.arguments})
        return replace(outcome, reply=told) if not read_call(job.message) and told.size <= MAX_ANSWER_BYTES else outcome

    async def _corrected(
        self, job: Job, intent: Intent, call: SkillCall, text: str, credentials: Credentials
    ) -> Outcome:
        """A correction that comes to no proposal leaves the earlier one, and says so."""
        try:
            outcome = await self._answer(job, intent, call, text, credentials)
        except Conflict:
            raise
        except LocumError as error:
            outcome = Outcome(Reply.failure(error.code, error.message))
        if outcome.reply.needs_the_user or credentials.dry_run:
            return outcome
        state: str
        try:
            state = (await self.settler.refresh(intent.withdraws or "")).state
        except LocumError:
            state = "in a state that I cannot see"
        message = f"{outcome.reply.message} The earlier proposal is {'still ' * (state == 'pending')}{state}."
        return Outcome(outcome.reply.model_copy(update={"message": message}))

    async def _answer(self, job: Job, intent: Intent, call: SkillCall, text: str, credentials: Credentials) -> Outcome:
        skill, provenance, step = self._skill(call.skill), Provenance(text, call.arguments), job.message.message_id
        tools = Tools(self.tool_servers, self.pool, credentials, provenance)
        notes = dict(job.memo.get("notes", {}))
        with ExitStack() as running:
            model = partial(self._model, self.chat, credentials, running) if self.chat else None
            turn = Turn(credentials.turn_id, job.caller.user, text, tools, job.progress, model, notes)
            try:
                answer = await _run(skill, call, turn)
            except TokenExpired:
                paused = Paused(
                    call=call, notes=without_tokens_in(to_jsonable_python(notes)), dry_run=credentials.dry_run
                )
                waits = f"{self.specialist.name} has paused, since its permission ran out. Say resume to go on."
                return Outcome(
                    Reply(message=waits, needs_the_user=True, reason=TokenExpired.code), paused.model_dump(mode="json")
                )
        called = {"tool_calls": tuple(tools.called)[:MAX_LIST_ITEMS]}
        reply = as_reply(skill, answer).model_copy(update=called)
        if answer.question:
            asked = Asked(
                call=call,
                question=answer.question,
                message=answer.message,
                dry_run=credentials.dry_run,
                replaces=intent.withdraws,
            )
            return Outcome(reply, asked.model_dump(mode="json"))
        if answer.draft:
            filing = self.gate.filing(answer.draft, answer.message, step, provenance, credentials)
            if intent.withdraws and not credentials.dry_run:
                await self.settler.replace(intent.withdraws, filing.step)
            reply = (await self.gate.propose(filing, dry_run=credentials.dry_run)).model_copy(update=called)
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
