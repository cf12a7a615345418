"""What a message to a specialist asks for: a new request, a reply to a question, or a word on a proposal."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from locum.a2a.jobs import Job, JobResult
from locum.a2a.wire import read_call, read_turn
from locum.auth.credentials import Credentials
from locum.contract.answer import Choice, Question, Reply
from locum.contract.base import JsonObject
from locum.contract.errors import InvalidInput, LocumError, NotFound
from locum.contract.masking import MASK
from locum.contract.skill import MAX_SAID_CHARACTERS, Operation, SkillCall
from locum.contract.text import cut_to
from locum.routing.choices import pick
from locum.routing.corrections import corrections
from locum.routing.english.replies import agrees, declines
from locum.routing.items import items_in
from locum.routing.router import Router, choose
from locum.routing.target import Parameter, Shape, parameter_at
from locum.specialist.memos import Asked, Held, Kept, Paused, Proposed
from locum.specialist.questions import answered, refusal, schema_at, value_in_words
from locum.specialist.skill import Skill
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
    drops: bool = False
    """The question that the task waits on is ended."""
    converses: bool = False
    """The words are a new message in the conversation that `kept` holds."""
    again: Proposed | None = None
    """The earlier proposal that this asks for anew."""


@dataclass(frozen=True)
class IntentReader:
    specialist: Specialist
    router: Router

    async def read(self, job: Job, text: str, credentials: Credentials) -> Intent | JobResult:
        """An `JobResult` when the message can be answered without running a skill."""
        operation = read_turn(job.message).operation
        if job.memo and operation and operation.kind in ("drop", "withdraw"):
            parked = (Asked if "question" in job.memo else Paused).model_validate(job.memo)
            return Intent(parked.call, kept=parked.kept, drops=True)
        if "question" in job.memo:
            return self._reply(Asked.model_validate(job.memo), job, text)
        if job.memo:
            return self._going_on(Paused.model_validate(job.memo), operation, text)
        call = read_call(job.message)
        if conversing := self._conversing(job, call, operation, text):
            return conversing
        if "approval_id" in job.referenced:
            proposed = Proposed.model_validate(job.referenced)
            if operation and operation.kind == "again":
                terms = read_turn(job.message).model_dump(include={"place"}) | {
                    "proviso": read_turn(job.message).proviso
                }
                return Intent(proposed.call.model_copy(update=terms), again=proposed)
            if operation:
                return self._operated(proposed, operation)
            return self._follow_up(proposed, call, text, credentials.dry_run)
        if operation:
            raise NotFound(f"{self.specialist.name} no longer has that request; please ask again.", code="task_closed")
        return Intent(_unmasked(call, {})) if call else await self._route(text, credentials)

    def _conversing(self, job: Job, call: SkillCall | None, operation: Operation | None, text: str) -> Intent | None:
        """A plain client converses by sending words that refer to the skill's latest task."""
        if not (operation.kind == "converse" if operation else text and not call):
            return None
        held = Held.model_validate(job.referenced) if job.referenced.get("kept") else None
        skill = held and self.specialist.skills.get(held.call.skill)
        if held and skill and skill.schema.holds and (call is None or call.skill == held.call.skill):
            # The stored call has the replies to the skill's questions too.
            return Intent(held.call, kept=held.kept, converses=True)
        return Intent(call) if call else None

    def _going_on(self, paused: Paused, operation: Operation | None, text: str) -> Intent:
        kept = paused.kept
        if operation and operation.kind == "collect":
            kept.waiting = None  # A question that is open gets no reply, and so is asked again.
        if kept.waiting and not operation and declines(text):
            return Intent(paused.call, kept=kept, drops=True)
        if kept.waiting:
            kept.said += [kept.replies[kept.waiting]] if kept.waiting in kept.replies else []
            kept.replies[kept.waiting] = text or (
                "" if not operation or operation.value is None else str(operation.value)
            )
        return Intent(paused.call, kept=kept)

    def _reply(self, asked: Asked, job: Job, text: str) -> Intent | JobResult:
        note, path = read_turn(job.message), asked.question.argument
        skill = self._skill(asked.call.skill)
        if not (asked.alternatives or asked.question.choices or schema_at(skill, path)):
            raise self._changed()
        value: object
        if note.operation:
            value = note.operation.value if note.operation.kind == "reply" else None
        elif named := [choice for choice in asked.question.choices if _is_label(text, choice)]:
            value = named[0].value
        elif declines(text):
            return Intent(asked.call, kept=asked.kept, drops=True)
        else:
            value = self._value_in(text, asked)
        again = JobResult(asked.reply, job.memo)
        if asked.alternatives:
            numbered = {str(place): call for place, call in enumerate(asked.alternatives, start=1)}
            return Intent(numbered[str(value)], asked.replaces) if str(value) in numbered else again
        if value is None:
            return again
        call = answered(skill, asked.call, path, value, note.origins.get(path.partition(".")[0]))
        if why := refusal(skill, call, path):
            return JobResult(asked.reply.model_copy(update={"message": f"{why} {asked.message}"}), job.memo)
        if asked.kept:
            asked.kept.said.append(text)
        return Intent(call, asked.replaces, kept=asked.kept)

    def _value_in(self, text: str, asked: Asked) -> object:
        choices, path = asked.question.choices, asked.question.argument
        if chosen := pick(text, choices):
            return chosen.value
        schema = schema_at(self._skill(asked.call.skill), path)
        off_the_list = choices and text.strip().isdecimal() and len(text.strip()) <= 2
        if off_the_list or not schema:
            return None
        parameter = parameter_at(self._parameters(asked.call.skill), path)
        if parameter and parameter.shape is Shape.ITEMS:
            return items_in(self.router.index.whole(text), parameter) or None
        return value_in_words(text, schema, parameter)

    def _operated(self, proposed: Proposed, operation: Operation) -> Intent:
        if operation.kind == "withdraw":
            return Intent(None, proposed.approval_id, kept=proposed.kept)
        if operation.kind == "collect":
            return Intent(proposed.call, shows=proposed.approval_id, kept=proposed.kept)
        raise InvalidInput(f"A proposal takes withdraw, collect or a corrected call, and not {operation.kind}.")

    def _follow_up(self, proposed: Proposed, call: SkillCall | None, text: str, dry_run: bool) -> Intent | JobResult:
        again = Intent(proposed.call, shows=proposed.approval_id, kept=proposed.kept)
        if call:
            call = _unmasked(call, proposed.call.arguments)
            both = cut_to(" \u2026 ".join(filter(None, [proposed.call.said, call.said])), MAX_SAID_CHARACTERS)
            call = call.model_copy(update={"said": both, "proviso": call.proviso or proposed.call.proviso})
            same = (call.skill, call.arguments) == (proposed.call.skill, proposed.call.arguments)
            return again if same else Intent(call, proposed.approval_id)
        if declines(text):
            return Intent(None, proposed.approval_id)
        if agrees(text) or not text:  # Agreeing approves nothing. A message without words is a `resume`.
            return again
        target = self.router.index.target(self._skill(proposed.call.skill).schema.name)
        found = corrections(self.router.index.whole(text), target, proposed.call.arguments)
        calls = tuple(_corrected(proposed.call, correction.arguments) for correction in found)
        if len(calls) < 2:
            return (
                Intent(calls[0], proposed.approval_id) if calls else JobResult(Reply(message=UNCLEAR, reason="unclear"))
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
        return JobResult(asked.reply, asked.model_dump(mode="json"))

    def _skill(self, name: str) -> Skill:
        if name not in self.specialist.skills:
            raise self._changed()
        return self.specialist.skills[name]

    def _parameters(self, skill: str) -> Sequence[Parameter]:
        return self.router.index.target(self._skill(skill).schema.name).parameters

    def _changed(self) -> LocumError:
        return NotFound(f"{self.specialist.name} has changed since then; please ask again.", code="task_closed")

    async def _route(self, text: str, credentials: Credentials) -> Intent | JobResult:
        """A plain-text call, from any A2A client."""
        name, chosen = self.specialist.name, choose(await self.router.rank(text, credentials))
        calls = [SkillCall(skill=c.target, arguments=given) for c in chosen if not c.withheld for given in c.calls]
        if any(call != calls[0] for call in calls):
            raise InvalidInput(f"{name} takes one request in a message; send them one by one.")
        if not chosen:
            offers = " ".join(skill.schema.description for skill in self.specialist.skills.values())
            raise LocumError(f"{name} cannot help with that. It can say: {offers}", code="out_of_scope")
        return Intent(calls[0]) if calls else JobResult(Reply(message=chosen[0].excuse, reason="not_an_instruction"))


def _is_label(text: str, choice: Choice) -> bool:
    """Even "no" is an answer, if the question offers it."""
    return text.strip(" .!\n").casefold() == choice.label.casefold()


def _corrected(call: SkillCall, arguments: JsonObject) -> SkillCall:
    """What the user left alone keeps its origin. So does a list, of which they may have changed only a part."""
    origins = {
        name: origin
        for name, origin in call.origins.items()
        if name in arguments and (arguments[name] == call.arguments.get(name) or isinstance(arguments[name], list))
    }
    return call.model_copy(update={"arguments": arguments, "origins": origins})


def _unmasked(call: SkillCall, earlier: JsonObject) -> SkillCall:
    """A caller keeps no secret, and sends the mask in its place. Unless the earlier call has it, it is asked for."""

    def restored(value: Any, before: Any) -> Any:
        if isinstance(value, dict):
            known = before if isinstance(before, dict) else {}
            return {
                name: restored(item, known.get(name)) for name, item in value.items() if item != MASK or name in known
            }
        if isinstance(value, list) and isinstance(before, list) and len(value) == len(before):
            return list(map(restored, value, before))
        if isinstance(value, list):
            return [restored(item, None) for item in value if item != MASK]
        return before if value == MASK else value

    return call.model_copy(update={"arguments": restored(call.arguments, earlier)})
