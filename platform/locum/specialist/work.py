"""One message to a specialist: what it asks for, and whether the user may."""

import logging
from dataclasses import dataclass, replace
from uuid import uuid4

from locum.a2a.jobs import Job, Outcome
from locum.a2a.store import TaskStore
from locum.a2a.wire import read_call, read_turn, text_of
from locum.auth.client import IdentityClient
from locum.auth.credentials import Credentials
from locum.auth.filings import Filings
from locum.contract.answer import MAX_ANSWER_BYTES, Reply
from locum.contract.approval import OPEN_STATES
from locum.contract.base import JsonObject
from locum.contract.errors import Conflict, Forbidden, InvalidInput, LocumError
from locum.contract.skill import SkillCall
from locum.contract.turn import MAX_MESSAGE_CHARACTERS
from locum.estate.registration import Registration
from locum.routing.replies import DROPPED
from locum.service import tracing
from locum.service.http import Pool
from locum.service.logs import current_turn
from locum.service.redaction import without_tokens
from locum.specialist.conversation import TOO_LONG, Conversation, Trail, held, is_too_long, result_of
from locum.specialist.gate import Gate
from locum.specialist.intent import Intent, IntentReader
from locum.specialist.memos import Asked, Held, Proposed
from locum.specialist.outcomes import outcome_reply
from locum.specialist.peers import Peers
from locum.specialist.performing import Performance
from locum.specialist.settler import Settler
from locum.specialist.skill import Skill
from locum.specialist.specialist import Specialist
from locum.specialist.workplace import Workplaces

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SkillWork:
    specialist: Specialist
    workplaces: Workplaces
    identity: IdentityClient
    pool: Pool
    settler: Settler
    store: TaskStore

    async def __call__(self, job: Job) -> Outcome:
        said, was_dry = read_turn(job.message), bool(job.memo.get("dry_run"))
        turn_id = job.caller.claims.turn_id or said.turn_id or uuid4().hex
        credentials = Credentials(self.identity, job.caller, turn_id, dry_run=was_dry or said.dry_run)
        current_turn.set(turn_id)
        name = self.specialist.name
        try:
            with tracing.span(*tracing.operation("invoke_agent", name, {"gen_ai.agent.name": name})):
                outcome = await self._outcome(job, credentials)
        except LocumError as error:
            log.info("%s ended with %s", name, error.code)
            outcome = Outcome(Reply.failure(error.code, error.message))
        if job.memo and credentials.dry_run and not was_dry:
            # A real question is still waiting for its real answer.
            waiting = Reply(message="The real request is still waiting.", needs_the_user=True)
            asked = Asked.model_validate(job.memo).reply if "question" in job.memo else waiting
            asked = asked.model_copy(update={"holds": self._held(job.memo) is not None})
            shown = {"message": f"{outcome.reply.message}\n\n{asked.message}", "proposal": outcome.reply.proposal}
            outcome = Outcome(asked.model_copy(update=shown), job.memo)
        return replace(outcome, reply=outcome.reply.model_copy(update={"usage": credentials.usage}))

    async def _outcome(self, job: Job, credentials: Credentials) -> Outcome:
        text, place = without_tokens(text_of(job.message.parts)), await self.workplaces.at(job.caller.claims)
        if len(text) > MAX_MESSAGE_CHARACTERS:
            raise InvalidInput(f"A message may hold at most {MAX_MESSAGE_CHARACTERS:,} characters.")
        registration = place.registration
        credentials.wanted = {each.audience: registration.read_scopes for each in registration.tool_servers.values()}
        intent = await IntentReader(self.specialist, place.router).read(job, text, credentials)
        if isinstance(intent, Outcome):
            return intent
        gate = Gate(Filings(self.identity), registration, credentials)
        performance = Performance(
            job, registration, credentials, self.pool, gate, self.settler, self.specialist.own_tools
        )
        if not (intent.kept and (conversation := self._held(job.memo or job.referenced))):
            return await self._act(performance, intent, text)
        if job.memo:
            return held(await self._act(performance, intent, text), conversation.call, intent.kept)
        return await self._converse(performance, intent, conversation, text)

    async def _converse(self, performance: Performance, intent: Intent, conversation: Held, text: str) -> Outcome:
        """A new task in a conversation: its next message, or a word on one of its proposals."""
        job, dry_run = performance.job, performance.credentials.dry_run
        trail, earlier = Trail(self.store, job.caller.user), job.message.reference_task_ids[0]
        if not intent.converses and (latest := await trail.latest(earlier)):
            earlier, conversation = latest.task.id, Held.model_validate(latest.memo)
        call, kept = conversation.call, conversation.kept
        if intent.converses and is_too_long(kept):
            return Outcome(TOO_LONG)
        if intent.converses:
            await Conversation(kept, self.settler, dry_run).hear(text)
        pending = kept.pending.get(intent.shows or "")
        approval = await self.settler.refresh(intent.shows) if intent.shows else None
        # The graph goes on only from the write that it still waits at.
        waits = bool(pending and pending.key and pending.key == kept.waiting)
        if approval and pending and approval.state in OPEN_STATES:
            await self._authorise(self._skill(call.skill), performance.registration, performance.credentials)
            shown = await performance.gate.propose(performance.gate.refiling(pending, job.message.message_id))
            outcome = Outcome(shown)
            if shown.approval_id:
                kept.pending[shown.approval_id] = kept.pending.pop(approval.id)
                memo = Proposed(call=call, approval_id=shown.approval_id, kept=kept)
                outcome = Outcome(shown.model_copy(update={"goes_on": waits}), memo.model_dump(mode="json"))
        elif approval and (text or not waits):
            outcome = Outcome(outcome_reply(approval, None))
        else:
            kept.pending.pop(intent.shows or "", None)
            outcome = await self._act(performance, replace(intent, call=intent.call and call, kept=kept), text)
        if not dry_run:
            await trail.link(earlier, job.task_id)
        return held(outcome, call, kept)

    def _held(self, memo: JsonObject) -> Held | None:
        skill = self.specialist.skills.get(memo["call"]["skill"]) if memo.get("kept") else None
        return Held.model_validate(memo) if skill and skill.schema.holds else None

    async def _act(self, performance: Performance, intent: Intent, text: str) -> Outcome:
        job, registration, credentials = performance.job, performance.registration, performance.credentials
        if intent.drops:
            if intent.kept:
                await Peers(registration, self.pool, credentials, intent.kept, job).drop()
            return Outcome(Reply(message=DROPPED, reason="declined"))
        if intent.shows and (ended := await self.settler.refresh(intent.shows)).state not in OPEN_STATES:
            if text or intent.kept is None:
                return Outcome(outcome_reply(ended, None))
            intent.kept.outcomes[intent.kept.waiting or ""] = result_of(ended)
        if intent.call is None:
            if credentials.dry_run or not intent.withdraws:
                return Outcome(Reply(message="This is a dry run, so nothing was withdrawn.", reason="dry_run"))
            return Outcome(outcome_reply(await self.settler.withdraw(intent.withdraws), None))
        await self._authorise(self._skill(intent.call.skill), registration, credentials)
        outcome = await self._perform(performance, intent, intent.call, text)
        told = outcome.reply.model_copy(update={"arguments": intent.call.arguments})
        knows_them = not job.memo and read_call(job.message) and not read_turn(job.message).operation
        return outcome if knows_them or told.size > MAX_ANSWER_BYTES else replace(outcome, reply=told)

    async def _perform(self, performance: Performance, intent: Intent, call: SkillCall, text: str) -> Outcome:
        """A correction that comes to no proposal leaves the earlier one, and says so."""
        try:
            outcome = await performance.outcome(self._skill(call.skill), call, intent, text)
        except LocumError as error:
            if isinstance(error, Conflict) or not intent.withdraws:
                raise
            outcome = Outcome(Reply.failure(error.code, error.message))
        if not intent.withdraws or outcome.reply.needs_the_user or performance.credentials.dry_run:
            return outcome
        state: str
        try:
            state = (await self.settler.refresh(intent.withdraws)).state
        except LocumError:
            state = "in a state that I cannot see"
        message = f"{outcome.reply.message} The earlier proposal is {'still ' * (state == 'pending')}{state}."
        return Outcome(outcome.reply.model_copy(update={"message": message}))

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
            raise Forbidden(f"You may not use {registration.name}.{skill.schema.name}: it needs the scope {scope}.")
