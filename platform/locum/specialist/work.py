"""One message to a specialist: what it asks for, whether the user may, and the one run of its skill."""

import asyncio
import logging
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any
from uuid import uuid4
from weakref import WeakValueDictionary
from zoneinfo import ZoneInfo

from pydantic import ValidationError

from locum.a2a.jobs import Job, JobResult
from locum.a2a.store import TaskStore
from locum.a2a.wire import read_call, read_turn, restore_integers, spell_large_integers, text_of
from locum.auth.client import Filings, IdentityClient
from locum.auth.credentials import Credentials, Wallet
from locum.contract.action import digest_of
from locum.contract.answer import MAX_ANSWER_BYTES, MAX_LIST_ITEMS, Answer, Draft, Reply
from locum.contract.approval import OPEN_STATES
from locum.contract.base import JsonObject, first_fault
from locum.contract.errors import (
    RESTARTED,
    Conflict,
    Forbidden,
    InvalidInput,
    LocumError,
    NotConnected,
    NotFound,
    TokenExpired,
    not_permitted,
)
from locum.contract.masking import masked, secrets_in
from locum.contract.origin import Provenance
from locum.contract.skill import SkillCall
from locum.contract.turn import MAX_MESSAGE_CHARACTERS
from locum.estate.registration import Registration
from locum.routing.english.replies import DROPPED
from locum.service import telemetry
from locum.service.logs import current_turn, without_tokens
from locum.specialist.conversation import TOO_LONG, Conversation, Trail, held, is_too_long, result_of
from locum.specialist.gate import Gate
from locum.specialist.intent import Intent, IntentReader
from locum.specialist.memories import Memories
from locum.specialist.memos import Asked, Asking, HandingBack, Held, Kept, Paused, Pending, Proposed, Proposing
from locum.specialist.peers import Peers
from locum.specialist.questions import question
from locum.specialist.settler import Settler, outcome_reply
from locum.specialist.skill import Skill, as_reply
from locum.specialist.specialist import Specialist
from locum.specialist.turn import Turn
from locum.specialist.workplace import Workplaces
from locum.tools.client import Tools
from locum.tools.local import OwnTools, with_unlisted
from locum.tools.outside import Outside

log = logging.getLogger(__name__)

MAX_SECRETS = 100
WALLET_SECONDS = 0.25
_THE_REST = "What has been carried out already is left out."


@dataclass(frozen=True)
class Performance:
    job: Job
    registration: Registration
    credentials: Credentials
    outside: Outside
    memories: Memories
    gate: Gate
    settler: Settler
    own_tools: OwnTools

    async def outcome(self, skill: Skill, call: SkillCall, intent: Intent, text: str) -> JobResult:
        kept = intent.kept or Kept(text=text or (intent.again.said if intent.again else ""))
        try:
            outcome = await self._outcome(skill, call, intent, kept)
        except NotConnected as error:
            waits = Reply(message=f"{error.message}\nThen say resume.", needs_the_user=True, reason=NotConnected.code)
            outcome = self._paused(waits, call, kept.parked(None))
        return held(outcome, call, kept) if skill.schema.holds else outcome

    async def _outcome(self, skill: Skill, call: SkillCall, intent: Intent, kept: Kept) -> JobResult:
        job, credentials, holds = self.job, self.credentials, skill.schema.holds
        provenance = Provenance(kept.words, call.arguments, call.origins, kept.found)
        reads = [use.name for use in skill.tools if use.tool and not use.tool.writes]
        servers = with_unlisted(self.registration, reads, skill.schema.scope)
        tools = Tools(self.registration, self.outside, credentials, provenance, self.own_tools, servers)
        peers = Peers(self.registration, self.outside.pool, credentials, kept, job)
        try:
            with ExitStack() as running:
                turn = Turn(
                    credentials.turn_id,
                    job.caller.claims.sub,
                    kept.text,
                    tools,
                    job.progress,
                    kept.notes,
                    skill,
                    peers,
                    running,
                    Conversation(kept, self.settler, credentials.dry_run),
                    self.memories,
                    offset=call.offset,
                    timezone=ZoneInfo(read_turn(job.message).timezone),
                )
                # A correction begins again instead, since a paused task does not remember what it replaces.
                if skill.schema.long_running and not (intent.withdraws or intent.again):
                    job.fallback.parked = partial(self._restarted, skill, call, kept, turn)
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
            return JobResult(reply, asked.model_dump(mode="json"))
        if answer.draft is None:
            return JobResult(reply)
        done = await self._done_before(intent.again) if intent.again else ()
        if done:
            if not (left := [each for each in (answer.draft, *answer.further) if _digest(each) not in done]):
                return JobResult(Reply(message="All of that has been carried out already."))
            answer = Answer(
                message="\n".join([_THE_REST, *(each.message or "" for each in left)]),
                draft=left[0],
                further=tuple(left[1:]),
            )
        drafts = [_digest(each) for each in (answer.draft, *answer.further) if each] if answer.further else []
        filing = await self.gate.filing(answer, call, kept, job.message.message_id, tools, schema)
        job.secrets.update(secret for each in (filing, *filing.further) for secret in self.gate.secrets_of(each.action))
        # Identity masks an action's own secrets. The words may also hold those of an action that this one corrects.
        filing = filing.model_copy(update={"said": masked(filing.said, (), sorted(job.secrets, key=len, reverse=True))})
        if intent.withdraws and not credentials.dry_run:
            await self.settler.replace(intent.withdraws, filing.step)
        reply = (await self.gate.propose(filing, answer.message)).model_copy(update=called)
        if reply.approval_id is None:
            return JobResult(reply)
        if holds:
            kept.pending[reply.approval_id] = Pending.model_validate(dict(filing) | {"key": write})
        parked = kept.parked(write) if write or holds else None
        memo = Proposed(
            call=call, approval_id=reply.approval_id, said=kept.text, kept=parked, drafts=tuple(drafts), done=done
        )
        return JobResult(reply.model_copy(update={"goes_on": write is not None}), memo.model_dump(mode="json"))

    async def _done_before(self, earlier: Proposed) -> tuple[str, ...]:
        """Those of a set's drafts that may have taken effect."""
        members = await self.settler.members(earlier.approval_id)
        pairs = zip(earlier.drafts, members, strict=False)
        return (*earlier.done, *(draft for draft, each in pairs if each.state in ("approved", "executed", "unknown")))

    def _restarted(self, skill: Skill, call: SkillCall, kept: Kept, turn: Turn) -> JobResult:
        said = f"{self.registration.name} was restarted while it worked on that. Say resume to go on."
        so_far = kept.model_copy(update={"checkpoints": turn._checkpoints()}).parked(None)
        paused = self._paused(Reply(message=said, needs_the_user=True, reason=RESTARTED), call, so_far)
        return held(paused, call, kept) if skill.schema.holds else paused

    def _paused(self, reply: Reply, call: SkillCall, kept: Kept) -> JobResult:
        return JobResult(reply, Paused(call=call, kept=kept, dry_run=self.credentials.dry_run).model_dump(mode="json"))


def _digest(draft: Draft) -> str:
    return digest_of([draft.tool, draft.arguments])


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


def _require_as_inquired(job: Job) -> None:
    """Identity's token for checking a condition is good for that one read."""
    if inquiry := job.caller.claims.inquiry:
        call, plain = read_call(job.message), not (job.memo or job.referenced or read_turn(job.message).operation)
        wanted = (inquiry.skill, restore_integers(spell_large_integers(inquiry.arguments)))
        if not (call and plain and (call.skill, call.arguments) == wanted):
            raise Forbidden("This token is good only for the read that an approval's condition rests on.")


@dataclass(frozen=True)
class SkillWork:
    specialist: Specialist
    workplaces: Workplaces
    identity: IdentityClient
    outside: Outside
    memories: Memories
    settler: Settler
    store: TaskStore
    wallets: WeakValueDictionary[tuple[str, str, bool], Wallet] = field(default_factory=WeakValueDictionary)
    """Each lasts while a step of its turn is running, and a moment longer for the next that is queued."""

    async def __call__(self, job: Job) -> JobResult:
        said, was_dry = read_turn(job.message), bool(job.memo.get("dry_run"))
        turn_id = job.caller.claims.turn_id or said.turn_id or uuid4().hex
        dry_run = was_dry or said.dry_run
        wallet = self.wallets.setdefault((job.caller.claims.jti, turn_id, dry_run), Wallet())
        ours = job.caller.claims.outside is None and job.caller.claims.turn_id
        credentials = Credentials(self.identity, job.caller, turn_id, dry_run=dry_run, wallet=wallet if ours else None)
        current_turn.set(turn_id)
        name = self.specialist.name
        try:
            with telemetry.span(*telemetry.operation("invoke_agent", name, {"gen_ai.agent.name": name})):
                outcome = await self._outcome(job, credentials)
        except LocumError as error:
            log.info("%s ended with %s", name, error.code)
            outcome = JobResult(Reply.failure(error.code, error.message))
        asyncio.get_running_loop().call_later(WALLET_SECONDS, lambda _kept: None, wallet)
        if job.memo and credentials.dry_run and not was_dry:
            # A real question is still waiting for its real answer.
            waiting = Reply(message="The real request is still waiting.", needs_the_user=True)
            asked = Asked.model_validate(job.memo).reply if "question" in job.memo else waiting
            asked = asked.model_copy(update={"holds": self._held(job.memo) is not None})
            shown = {"message": f"{outcome.reply.message}\n\n{asked.message}", "proposal": outcome.reply.proposal}
            outcome = JobResult(asked.model_copy(update=shown), job.memo)
        secrets = sorted(job.secrets, key=len, reverse=True)[:MAX_SECRETS]
        reply = outcome.reply.model_copy(update={"usage": credentials.usage, "secrets": tuple(secrets)})
        hidden = masked(reply.model_dump(include={"message", "error"}), (), secrets) if secrets else {}
        return replace(outcome, reply=Reply.model_validate(dict(reply) | hidden) if hidden else reply)

    async def _outcome(self, job: Job, credentials: Credentials) -> JobResult:
        text, place = without_tokens(text_of(job.message.parts)), await self.workplaces.at(job.caller.claims)
        if len(text) > MAX_MESSAGE_CHARACTERS:
            raise InvalidInput(f"A message may hold at most {MAX_MESSAGE_CHARACTERS:,} characters.")
        registration = place.registration
        credentials.wanted = {each.audience: registration.read_scopes for each in registration.tool_servers.values()}
        _require_as_inquired(job)
        intent = await IntentReader(self.specialist, place.router).read(job, text, credentials)
        if isinstance(intent, JobResult):
            return intent
        gate = Gate(Filings(self.identity), registration, credentials, place.records)
        performance = Performance(
            job, registration, credentials, self.outside, self.memories, gate, self.settler, self.specialist.own_tools
        )
        if not (intent.kept and (conversation := self._held(job.memo or job.referenced))):
            return await self._act(performance, intent, text)
        if job.memo:
            return held(await self._act(performance, intent, text), conversation.call, intent.kept)
        return await self._converse(performance, intent, conversation, text)

    async def _converse(self, performance: Performance, intent: Intent, conversation: Held, text: str) -> JobResult:
        """A new task in a conversation: its next message, or a word on one of its proposals."""
        job, dry_run = performance.job, performance.credentials.dry_run
        trail, earlier = Trail(self.store, job.caller.user), job.message.reference_task_ids[0]
        if not intent.converses and (latest := await trail.latest(earlier)):
            earlier, conversation = latest.task.id, Held.model_validate(latest.memo)
        call, kept = conversation.call, conversation.kept
        if intent.converses and is_too_long(kept):
            return JobResult(TOO_LONG)
        if intent.converses:
            await Conversation(kept, self.settler, dry_run).hear(text)
        pending = kept.pending.get(intent.shows or "")
        approval = await self.settler.refresh(intent.shows) if intent.shows else None
        # The graph goes on only from the write that it still waits at.
        waits = bool(pending and pending.key and pending.key == kept.waiting)
        if approval and pending and approval.state in OPEN_STATES:
            await self._authorise(self._skill(call.skill), performance.registration, performance.credentials)
            shown = await performance.gate.propose(performance.gate.refiling(pending, job.message.message_id))
            outcome = JobResult(shown)
            if shown.approval_id:
                kept.pending[shown.approval_id] = kept.pending.pop(approval.id)
                memo = Proposed(call=call, approval_id=shown.approval_id, kept=kept)
                outcome = JobResult(shown.model_copy(update={"goes_on": waits}), memo.model_dump(mode="json"))
        elif approval and (text or not waits):
            outcome = JobResult(outcome_reply(approval, None))
        else:
            kept.pending.pop(intent.shows or "", None)
            outcome = await self._act(performance, replace(intent, call=intent.call and call, kept=kept), text)
        if not dry_run:
            await trail.link(earlier, job.task_id)
        return held(outcome, call, kept)

    def _held(self, memo: JsonObject) -> Held | None:
        skill = self.specialist.skills.get(memo["call"]["skill"]) if memo.get("kept") else None
        return Held.model_validate(memo) if skill and skill.schema.holds else None

    async def _act(self, performance: Performance, intent: Intent, text: str) -> JobResult:
        job, registration, credentials = performance.job, performance.registration, performance.credentials
        if intent.drops:
            if intent.kept:
                await Peers(registration, self.outside.pool, credentials, intent.kept, job).drop()
            return JobResult(Reply(message=DROPPED, reason="declined"))
        if intent.shows and (ended := await self.settler.refresh(intent.shows)).state not in OPEN_STATES:
            if text or intent.kept is None:
                return JobResult(outcome_reply(ended, None))
            intent.kept.outcomes[intent.kept.waiting or ""] = result_of(ended)
        if intent.call is None:
            if credentials.dry_run or not intent.withdraws:
                return JobResult(Reply(message="This is a dry run, so nothing was withdrawn.", reason="dry_run"))
            return JobResult(outcome_reply(await self.settler.withdraw(intent.withdraws), None))
        if (skill := self._skill(intent.call.skill)).schema.writes:
            writes = [write for server in registration.tool_servers.values() for write in server.policy.writes.values()]
            job.secrets.update(secrets_in(intent.call.arguments, {name for write in writes for name in write.masked}))
        await self._authorise(skill, registration, credentials)
        outcome = await self._perform(performance, intent, intent.call, text)
        told = outcome.reply.model_copy(update={"arguments": intent.call.arguments})
        knows_them = not job.memo and read_call(job.message) and not read_turn(job.message).operation
        return outcome if knows_them or told.size > MAX_ANSWER_BYTES else replace(outcome, reply=told)

    async def _perform(self, performance: Performance, intent: Intent, call: SkillCall, text: str) -> JobResult:
        """A correction that comes to no proposal leaves the earlier one, and says so."""
        try:
            outcome = await performance.outcome(self._skill(call.skill), call, intent, text)
        except LocumError as error:
            if isinstance(error, Conflict) or not intent.withdraws:
                raise
            outcome = JobResult(Reply.failure(error.code, error.message))
        if not intent.withdraws or outcome.reply.needs_the_user or performance.credentials.dry_run:
            return outcome
        state: str
        try:
            state = (await self.settler.refresh(intent.withdraws)).state
        except LocumError:
            state = "in a state that I cannot see"
        message = f"{outcome.reply.message} The earlier proposal is {'still ' * (state == 'pending')}{state}."
        return JobResult(outcome.reply.model_copy(update={"message": message}))

    def _skill(self, name: str) -> Skill:
        if name not in self.specialist.skills:
            known = ", ".join(self.specialist.skills)
            raise LocumError(f"{self.specialist.name} has no such skill; it has {known}.", code="unknown_skill")
        return self.specialist.skills[name]

    async def _authorise(self, skill: Skill, registration: Registration, credentials: Credentials) -> None:
        """The inbound token has no scope, so identity is asked. The exchange that the tools need usually tells."""
        scope, ours = skill.schema.scope, credentials.caller.claims.outside is None
        server = next((each for each in registration.tool_servers.values() if each.policy.kind == "kit"), None)
        if server and ours and scope in await credentials.scopes(server.audience):
            return
        if scope not in registration.scopes & (await credentials.rights()).scopes:
            title = skill.schema.description.partition(". ")[0].rstrip(".")
            raise not_permitted(registration.name, title, scope, agent_lacks=scope not in registration.scopes)
