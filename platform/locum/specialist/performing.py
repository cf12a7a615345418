"""Run one skill once, and make an outcome of however it ends: an answer, a question, a pause or a proposal."""

from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any
from zoneinfo import ZoneInfo

from pydantic import ValidationError

from locum.a2a.jobs import Job, Outcome
from locum.a2a.wire import read_turn
from locum.auth.credentials import Credentials
from locum.contract.answer import MAX_LIST_ITEMS, Answer, Reply
from locum.contract.base import first_fault
from locum.contract.errors import InvalidInput, NotFound, TokenExpired
from locum.contract.provenance import Provenance
from locum.contract.skill import SkillCall
from locum.estate.registration import Registration
from locum.service.http import Pool
from locum.specialist.bounds import as_reply
from locum.specialist.conversation import Conversation, held
from locum.specialist.gate import Gate
from locum.specialist.intent import Intent
from locum.specialist.memos import Asked, Asking, HandingBack, Kept, Paused, Pending, Proposed, Proposing
from locum.specialist.peers import Peers
from locum.specialist.questions import question
from locum.specialist.settler import Settler
from locum.specialist.skill import Skill
from locum.specialist.turn import Turn
from locum.tools.client import Tools
from locum.tools.local import OwnTools, with_unlisted


@dataclass(frozen=True)
class Performance:
    job: Job
    registration: Registration
    credentials: Credentials
    pool: Pool
    gate: Gate
    settler: Settler
    own_tools: OwnTools

    async def outcome(self, skill: Skill, call: SkillCall, intent: Intent, text: str) -> Outcome:
        kept = intent.kept or Kept(text=text)
        outcome = await self._outcome(skill, call, intent, kept)
        return held(outcome, call, kept) if skill.schema.holds else outcome

    async def _outcome(self, skill: Skill, call: SkillCall, intent: Intent, kept: Kept) -> Outcome:
        job, credentials, holds = self.job, self.credentials, skill.schema.holds
        provenance = Provenance(kept.words, call.arguments, call.origins, kept.found)
        reads = [use.name for use in skill.tools if use.tool and not use.tool.writes]
        servers = with_unlisted(self.registration, reads, skill.schema.scope)
        tools = Tools(self.registration, self.pool, credentials, provenance, self.own_tools, servers)
        peers = Peers(self.registration, self.pool, credentials, kept, job)
        try:
            with ExitStack() as running:
                turn = Turn(
                    credentials.turn_id,
                    job.caller.user,
                    kept.text,
                    tools,
                    job.progress,
                    kept.notes,
                    skill,
                    peers,
                    running,
                    Conversation(kept, self.settler, credentials.dry_run),
                    offset=call.offset,
                    timezone=ZoneInfo(read_turn(job.message).timezone),
                )
                answer, write, schema = await _run(skill, call, turn), None, None
        except Proposing as stop:
            answer, write, schema = stop.answer, stop.key, stop.schema
        except Asking as stop:
            return self._paused(stop.question, call, kept.parked(stop.key))
        except TokenExpired:
            waits = f"{self.registration.name} has paused, since its permission ran out. Say resume to go on."
            return self._paused(
                Reply(message=waits, needs_the_user=True, reason=TokenExpired.code), call, kept.parked(None)
            )
        kept.waiting = write
        called = {"tool_calls": tuple(dict.fromkeys([*tools.called, *peers.called]))[:MAX_LIST_ITEMS]}
        reply = as_reply(skill, answer, call.offset).model_copy(update=called)
        if answer.question:
            asked = Asked(
                call=call,
                question=answer.question,
                message=answer.message,
                dry_run=credentials.dry_run,
                replaces=intent.withdraws,
                kept=kept.parked(None) if holds else None,
            )
            return Outcome(reply, asked.model_dump(mode="json"))
        if answer.draft is None:
            return Outcome(reply)
        filing = await self.gate.filing(answer.draft, answer.message, job.message.message_id, tools, schema)
        if intent.withdraws and not credentials.dry_run:
            await self.settler.replace(intent.withdraws, filing.step)
        reply = (await self.gate.propose(filing)).model_copy(update=called)
        if reply.approval_id is None:
            return Outcome(reply)
        if holds:
            filed = Pending(key=write, action=filing.action, origins=filing.origins, message=filing.message)
            kept.pending[reply.approval_id] = filed
        memo = Proposed(call=call, approval_id=reply.approval_id, kept=kept.parked(write) if write or holds else None)
        return Outcome(reply.model_copy(update={"goes_on": write is not None}), memo.model_dump(mode="json"))

    def _paused(self, reply: Reply, call: SkillCall, kept: Kept) -> Outcome:
        return Outcome(reply, Paused(call=call, kept=kept, dry_run=self.credentials.dry_run).model_dump(mode="json"))


async def _run(skill: Skill, call: SkillCall, turn: Turn) -> Answer[Any]:
    try:
        arguments = dict(skill.arguments.model_validate(call.arguments))
    except ValidationError as error:
        if any(fault["type"] != "missing" for fault in error.errors()):
            raise InvalidInput(f"{skill.schema.name} cannot take that: {first_fault(error)}.") from None
        return question(skill, ".".join(map(str, error.errors()[0]["loc"])), call.arguments, turn.text)
    try:
        return await skill.function(turn, **arguments)
    except HandingBack:
        return turn.hand_back()
    except NotFound as error:
        return Answer.unknown(error.message, reason=NotFound.code)
