"""One message to a specialist, from its words to its answer."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

from pydantic import ValidationError

from locum.a2a.runs import Job, Outcome
from locum.a2a.wire import read_call, text_of
from locum.auth.client import IdentityClient
from locum.auth.credentials import Credentials
from locum.contract.answer import Answer, Question, Reply
from locum.contract.base import Frozen, first_fault
from locum.contract.errors import Forbidden, InvalidInput, LocumError, NotFound
from locum.contract.skill import SkillCall
from locum.contract.turn import MAX_MESSAGE_CHARACTERS
from locum.routing.choose import choose
from locum.routing.parameters import parameters_of, question_for
from locum.routing.replies import DROPPED, declines, pick, value_in
from locum.routing.router import Router
from locum.service.http import Pool
from locum.service.redaction import without_tokens
from locum.specialist.bounds import as_reply
from locum.specialist.skill import Skill
from locum.specialist.specialist import Specialist
from locum.specialist.turn import Turn
from locum.tools.client import Tools, ToolServerAddress


class Asked(Frozen):
    """What a task remembers while it waits for the person."""

    call: SkillCall
    question: Question
    message: str


@dataclass(frozen=True)
class SkillWork:
    specialist: Specialist
    scopes: frozenset[str]
    """The scopes of the agent's registration."""
    tool_servers: Mapping[str, ToolServerAddress]
    identity: IdentityClient
    router: Router
    pool: Pool

    async def __call__(self, job: Job) -> Outcome:
        credentials = Credentials(self.identity, job.caller, job.caller.claims.turn_id or uuid4().hex)
        text = without_tokens(text_of(job.message.parts))
        if len(text) > MAX_MESSAGE_CHARACTERS:
            raise InvalidInput(f"A message may hold at most {MAX_MESSAGE_CHARACTERS:,} characters.")
        if job.memo:
            asked = Asked.model_validate(job.memo)
            if declines(text):
                return Outcome(Reply(message=DROPPED, reason="declined"))
            if (call := self._with_reply(asked, text)) is None:
                again = Reply(message=asked.message, needs_the_user=True, choices=asked.question.choices)
                return Outcome(again, job.memo)
        else:
            call = read_call(job.message) or await self._route(text, credentials)

        skill = self._skill(call.skill)
        await self._authorise(skill, credentials)
        tools = Tools(self.tool_servers, self.pool, credentials)
        answer = await _run(skill, call, Turn(credentials.turn_id, job.caller.user, text, tools, job.progress))
        reply = as_reply(skill, answer)
        if answer.question is None:
            return Outcome(reply)
        return Outcome(
            reply, Asked(call=call, question=answer.question, message=answer.message).model_dump(mode="json")
        )

    def _skill(self, name: str) -> Skill:
        if name not in self.specialist.skills:
            known = ", ".join(self.specialist.skills)
            raise LocumError(f"{self.specialist.name} has no such skill; it has {known}.", code="unknown_skill")
        return self.specialist.skills[name]

    def _with_reply(self, asked: Asked, text: str) -> SkillCall | None:
        schema, argument = self._skill(asked.call.skill).schema, asked.question.argument
        parameter = next(each for each in parameters_of(schema.arguments, ()) if each.name == argument)
        chosen = pick(text, asked.question.choices)
        if (value := chosen.value if chosen else value_in(text, parameter)) is None:
            return None
        return SkillCall(skill=asked.call.skill, arguments=asked.call.arguments | {argument: value})

    async def _route(self, text: str, credentials: Credentials) -> SkillCall:
        """A plain-text call, from any A2A client."""
        chosen = choose((await self.router.rank(text, credentials)).candidates)
        calls = [SkillCall(skill=each.target, arguments=arguments) for each in chosen for arguments in each.calls]
        if any(call != calls[0] for call in calls):
            raise InvalidInput(f"{self.specialist.name} takes one request in a message; send them one by one.")
        if not calls:
            offers = " ".join(skill.schema.description for skill in self.specialist.skills.values())
            raise LocumError(f"{self.specialist.name} cannot help with that. It can say: {offers}", code="out_of_scope")
        return calls[0]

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
        if any(fault["type"] != "missing" or len(fault["loc"]) > 1 for fault in error.errors()):
            raise InvalidInput(f"{skill.schema.name} cannot take that: {first_fault(error)}.") from None
        missing = str(error.errors()[0]["loc"][0])
        return Answer.ask(question_for(missing, skill.schema.arguments), argument=missing)
    try:
        return await skill.function(turn, **arguments)
    except NotFound as error:
        return Answer.unknown(error.message, reason=NotFound.code)
