"""Ask a write's conditions again, just before it runs.

Identity asks, and not the agent that writes. So that agent gains no token for another specialist, learns none of
its answers, and cannot leave the check out.
"""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass
from uuid import uuid4

from locum.a2a.call import Peer, Request
from locum.a2a.card import for_calling
from locum.auth.claims import Actor, Inquiry
from locum.contract.action import Premise, Proviso
from locum.contract.answer import Reply
from locum.contract.approval import Approval
from locum.contract.errors import Forbidden, LocumError, Unavailable
from locum.contract.masking import masked, secrets_in
from locum.contract.schemas import check_facts
from locum.contract.skill import SkillCall
from locum.contract.turn import StepAnswer
from locum.plan.checker import Signature
from locum.plan.model import is_open
from locum.plan.proviso import holds, plan_of
from locum.plan.results import Call
from locum.service.http import Pool
from locum_identity.approvals.ledger import Ledger
from locum_identity.approvals.lifecycle import Filed
from locum_identity.audit import AuditLog, Event
from locum_identity.registry.entries import Client
from locum_identity.registry.registrar import Registrar
from locum_identity.tokens.signer import Entitlement

ASKER = "identity"
SECONDS = 20
SHARED_SECONDS = 60
MAX_FINDINGS, MAX_FINDING_CHARACTERS = 5, 600
_PASSING = ("unavailable", "deadline", "interrupted", "too_many", "overloaded", "too_fast", "model_unavailable")


@dataclass(frozen=True)
class Conditions:
    registrar: Registrar
    ledger: Ledger
    audit: AuditLog
    pool: Pool

    async def check(self, client: Client, approval_id: str) -> Approval:
        """Raises `Unavailable` while it cannot be told. The write then waits."""
        filed, earlier = await asyncio.to_thread(self.ledger.due, client, approval_id)
        real, failure, findings = filed.opened(self.registrar.registry.seal), None, []
        asks = not _has_just_held(filed, earlier)
        if real and real.proviso and filed.state == "approved" and asks:
            held, answers = await self._asked(filed, real.proviso)
            skills, secrets = self.registrar.registry.skills, secrets_in(real.action.model_dump(), filed.masked)
            for answer in (each for each in answers if f"{each.agent}.{each.skill}" in skills):
                said = masked(f"{answer.agent} now says: {answer.message}", (), secrets)[:MAX_FINDING_CHARACTERS]
                findings.append((skills[f"{answer.agent}.{answer.skill}"].scope, said))
            how = (
                "could not be confirmed" if any(each.error or is_open(each) for each in answers) else "no longer holds"
            )
            failure = None if held else f"Its condition {how}. {' '.join(filed.conditions)}"[:2000]
        return await asyncio.to_thread(
            self.ledger.note_check, client, approval_id, failure, findings[:MAX_FINDINGS], asks
        )

    async def _asked(self, filed: Filed, proviso: Proviso) -> tuple[bool, list[StepAnswer]]:
        plan, answers, skills = plan_of(proviso), list[StepAnswer](), self.registrar.registry.skills
        signatures = {each.skill: Signature.of(skills[each.skill]) for each in proviso.premises if each.skill in skills}
        try:
            async with asyncio.timeout(SECONDS):
                while isinstance(calls := holds(plan, answers, signatures), list):
                    answers += await asyncio.gather(*(self._answer(filed, proviso, call) for call in calls))
        except TimeoutError:
            raise Unavailable("The specialists that its condition rests on did not answer in time.") from None
        if passing := next((each for each in answers if each.error and each.error.code in _PASSING), None):
            raise Unavailable(f"Its condition rests on {passing.agent}, which cannot answer at the moment.")
        return calls, answers

    async def _answer(self, filed: Filed, proviso: Proviso, call: Call) -> StepAnswer:
        agent, skill = call.step.names
        try:
            reply = await self._reply(filed, proviso, call)
        except LocumError as error:
            reply = Reply.failure(error.code, error.message)
        own = {"step": call.id, "agent": agent, "skill": skill, "arguments": call.arguments}
        return StepAnswer.model_validate(dict(reply) | own | {"started_ms": 0, "ended_ms": 0})

    async def _reply(self, filed: Filed, proviso: Proviso, call: Call) -> Reply:
        registry, (name, skill) = self.registrar.registry, call.step.names
        premise, requester = Premise(skill=f"{name}.{skill}", arguments=call.arguments), filed.requester_in(registry)
        if premise not in proviso.premises:
            raise Forbidden("It would need a question that was not part of the approval.")
        if requester is None or not registry.may_read(premise.skill, requester.scopes):
            raise Forbidden(f"{name} can no longer be asked that for {filed.requester}.")
        agent = next(each for each in registry.catalogue.agents if each.name == name)
        entitlement = Entitlement(
            subject=filed.requester,
            audience=agent.audience,
            client_id=ASKER,
            expires_at=int(time.time()) + 3 * SECONDS,
            actor=Actor(sub=ASKER),
            turn_id=filed.turn_id,
            dry_run=True,
            inquiry=Inquiry(approval_id=filed.id, skill=skill, arguments=call.arguments),
        )
        details = {"grant": "condition", "audience": agent.audience, "approval_id": filed.id, "skill": premise.skill}
        await self.audit.record(Event("issued", filed.requester, ASKER, filed.turn_id, details))
        peer = Peer(name, for_calling(agent.card), self.pool, self.registrar.signer.issue(entitlement)["access_token"])
        asked = SkillCall(skill=skill, arguments=call.arguments, offset=call.offset)
        request = Request(
            uuid4().hex, filed.id, "", asked, turn_id=filed.turn_id, dry_run=True, timezone=proviso.timezone
        )
        reply = (await peer.send(request, lambda _progress: None)).reply
        check_facts(name, registry.skills[premise.skill], reply.facts)
        return reply


def _has_just_held(filed: Filed, earlier: Sequence[Filed]) -> bool:
    """A condition that several actions share is asked before the first, which may itself change the answer."""
    return any(
        each.state == "executed"
        and each.conditions == filed.conditions
        and each.proviso == filed.proviso
        and (each.asked_at or 0) > time.time() - SHARED_SECONDS
        for each in earlier
    )
