"""What a message to a specialist asks for: a new request, a reply to a question, or a word on a proposal."""

from collections.abc import Sequence
from dataclasses import dataclass

from locum.a2a.jobs import Job, Outcome
from locum.a2a.wire import read_call
from locum.auth.credentials import Credentials
from locum.contract.answer import Choice, Question, Reply
from locum.contract.errors import InvalidInput, LocumError, NotFound
from locum.contract.skill import SkillCall
from locum.routing.choose import choose
from locum.routing.corrections import corrections
from locum.routing.items import items_in
from locum.routing.parameters import Parameter, Shape
from locum.routing.paths import parameter_at, with_value
from locum.routing.replies import DROPPED, agrees, declines, pick, value_in
from locum.routing.router import Router
from locum.specialist.memos import Asked, Kept, Paused, Proposed
from locum.specialist.specialist import Specialist

UNCLEAR = 'I could not tell what to change, so the proposal stands. Give the new value, or say "never mind".'


@dataclass(frozen=True)
class Intent:
    call: SkillCall | None
    withdraws: str | None = None
    """The approval that this takes the place of."""
    shows: str | None = None
    """The approval that this only shows again. If it has ended, its outcome is the answer."""
    kept: Kept | None = None


@dataclass(frozen=True)
class IntentReader:
    specialist: Specialist
    router: Router

    async def read(self, job: Job, text: str, credentials: Credentials) -> Intent | Outcome:
        """An `Outcome` when the message can be answered without running a skill."""
        if "kept" in job.memo:
            return self._going_on(Paused.model_validate(job.memo), text)
        if job.memo:
            return self._reply(Asked.model_validate(job.memo), text)
        call = read_call(job.message)
        if "approval_id" in job.referenced:
            return self._follow_up(Proposed.model_validate(job.referenced), call, text, credentials.dry_run)
        return Intent(call) if call else await self._route(text, credentials)

    def _going_on(self, paused: Paused, text: str) -> Intent | Outcome:
        if paused.kept.waiting and declines(text):
            return Outcome(Reply(message=DROPPED, reason="declined"))
        if paused.kept.waiting:
            paused.kept.replies[paused.kept.waiting] = text
        return Intent(paused.call, kept=paused.kept)

    def _reply(self, asked: Asked, text: str) -> Intent | Outcome:
        if declines(text):
            return Outcome(Reply(message=DROPPED, reason="declined"))
        chosen, path = pick(text, asked.question.choices), asked.question.argument
        again = Outcome(asked.reply, asked.model_dump(mode="json"))
        if asked.alternatives:
            return Intent(asked.alternatives[int(chosen.value) - 1], asked.replaces) if chosen else again
        parameter = parameter_at(self._parameters(asked.call.skill), path)
        if parameter is None and not asked.question.choices:
            raise self._changed()
        value: object = chosen and chosen.value
        off_the_list = asked.question.choices and text.strip().isdecimal() and len(text.strip()) <= 2
        if parameter and not chosen and not off_the_list:
            listed = parameter.shape is Shape.ITEMS
            value = items_in(self.router.index.whole(text), parameter) or None if listed else value_in(text, parameter)
        if value is None:
            return again
        arguments = with_value(asked.call.arguments, path, value)
        return Intent(SkillCall(skill=asked.call.skill, arguments=arguments), asked.replaces)

    def _follow_up(self, proposed: Proposed, call: SkillCall | None, text: str, dry_run: bool) -> Intent | Outcome:
        if call:
            return (
                Intent(call, shows=proposed.approval_id, kept=proposed.kept)
                if call == proposed.call
                else Intent(call, proposed.approval_id)
            )
        if declines(text):
            return Intent(None, proposed.approval_id)
        if agrees(text) or not text:  # Agreeing approves nothing. A message without words is a `resume`.
            return Intent(proposed.call, shows=proposed.approval_id, kept=proposed.kept)
        skill = proposed.call.skill
        found = corrections(self.router.index.whole(text), self._parameters(skill), proposed.call.arguments)
        calls = tuple(SkillCall(skill=skill, arguments=each.arguments) for each in found)
        if len(calls) < 2:
            return (
                Intent(calls[0], proposed.approval_id) if calls else Outcome(Reply(message=UNCLEAR, reason="unclear"))
            )
        choices = tuple(Choice(label=each.label, value=place) for place, each in enumerate(found, start=1))
        asked = Asked(
            call=proposed.call,
            question=Question(argument="", choices=choices),
            message="\n".join(["Which do you mean?", *(f"{each.value}. {each.label}" for each in choices)]),
            dry_run=dry_run,
            alternatives=calls,
            replaces=proposed.approval_id,
        )
        return Outcome(asked.reply, asked.model_dump(mode="json"))

    def _parameters(self, skill: str) -> Sequence[Parameter]:
        if skill not in self.specialist.skills:
            raise self._changed()
        return self.router.index.target(skill).parameters

    def _changed(self) -> LocumError:
        return NotFound(f"{self.specialist.name} has changed since then; please ask again.", code="task_closed")

    async def _route(self, text: str, credentials: Credentials) -> Intent | Outcome:
        """A plain-text call, from any A2A client."""
        name, chosen = self.specialist.name, choose(await self.router.rank(text, credentials))
        calls = [SkillCall(skill=c.target, arguments=given) for c in chosen if not c.withheld for given in c.calls]
        if any(call != calls[0] for call in calls):
            raise InvalidInput(f"{name} takes one request in a message; send them one by one.")
        if not chosen:
            offers = " ".join(skill.schema.description for skill in self.specialist.skills.values())
            raise LocumError(f"{name} cannot help with that. It can say: {offers}", code="out_of_scope")
        return Intent(calls[0]) if calls else Outcome(Reply(message=chosen[0].excuse, reason="not_an_instruction"))
