"""Carry out what people have approved, and settle the tasks that wait. The requester need not be online."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress
from textwrap import shorten
from typing import Literal

from pydantic import ValidationError

from locum.a2a.store import TaskStore
from locum.a2a.wire import settle
from locum.auth.client import Filings
from locum.contract.answer import MAX_ANSWER_BYTES, Answer, Reply, Verdict
from locum.contract.approval import OPEN_STATES, STALE_CODES, Approval, Outcome
from locum.contract.base import JsonObject, Problem
from locum.contract.errors import Conflict, Forbidden, Gone, InvalidAnswer, LocumError, Unavailable
from locum.service import telemetry
from locum.service.background import cancel_all, finish_all
from locum.service.logs import current_turn
from locum.specialist.memos import Proposed
from locum.specialist.skill import Skill, as_reply
from locum.specialist.specialist import Specialist
from locum.specialist.workplace import Workplaces
from locum.tools.sender import Sender

log = logging.getLogger(__name__)

SWEEP_SECONDS = 5.0
RETRY_SECONDS = 0.25
PAUSE_SECONDS = 0.02
AT_ONCE = 8


def outcome_reply(approval: Approval, skill: Skill | None) -> Reply:
    outcome, message = approval.outcome, approval.summary
    verdicts: dict[str, Verdict] = {"executed": "yes", "unknown": "unknown"}
    failed = outcome is not None and outcome.state == "failed"
    return Reply(
        verdict=None if failed else verdicts.get(approval.state, "no"),
        message=message,
        facts=_declared(outcome, skill) if outcome and skill else {},
        reason=approval.state,
        approval_id=approval.id,
        stale=bool(approval.together and outcome and outcome.code in (*STALE_CODES, "expired")),
        error=Problem(code=outcome.code or "failed", message=message) if outcome and failed else None,
    )


def as_one(approvals: Sequence[Approval]) -> Approval:
    """Under the first one's id. It counts as carried out only if all are, and as approved while only some are."""
    states, first = {approval.state for approval in approvals}, approvals[0]
    if not states.isdisjoint(OPEN_STATES):
        begun = not states.isdisjoint(("approved", "executed", "unknown"))
        return first.model_copy(update={"state": "approved" if begun else "pending", "outcome": None})
    if not any(approval.outcome for approval in approvals):
        return first
    room = MAX_ANSWER_BYTES // 8 // len(approvals)
    lines = [f"{place}. {shorten(each.summary, max(room, 80))}" for place, each in enumerate(approvals, start=1)]
    done = sum(approval.state == "executed" for approval in approvals)
    state: Literal["executed", "failed", "unknown"] = (
        "executed" if states == {"executed"} else "unknown" if done or "unknown" in states else "failed"
    )
    code = next(
        (each.outcome.code for each in approvals if each.outcome and each.outcome.code),
        "expired" if "expired" in states else None,
    )
    message = "\n".join([f"{done} of {len(approvals)} changes were carried out.", *lines])
    return first.model_copy(update={"state": state, "outcome": Outcome(state=state, code=code, message=message)})


def _declared(outcome: Outcome, skill: Skill) -> JsonObject:
    """Those of the receipt's facts that the skill declares. The write stands even if they do not fit."""
    with suppress(ValidationError, InvalidAnswer):
        return as_reply(skill, Answer.tell(outcome.message, skill.facts.model_validate(outcome.facts))).facts
    return {}


class Settler:
    def __init__(
        self,
        specialist: Specialist,
        store: TaskStore,
        filings: Filings,
        workplaces: Workplaces,
        sender: Sender,
    ) -> None:
        self._specialist = specialist
        self._store = store
        self._filings = filings
        self._workplaces = workplaces
        self._sender = sender
        self._woken = asyncio.Event()
        self._advancing: dict[str, asyncio.Task[None]] = {}
        self._draining = False
        self._slots = asyncio.Semaphore(AT_ONCE)

    def wake(self) -> None:
        self._woken.set()

    async def run(self) -> None:
        """Sweep at start, when woken, and every few seconds, so that a lost hint or a crash only delays."""
        writes = any(skill.schema.writes for skill in self._specialist.skills.values())
        wait, failure = 0.0, ""
        try:
            while True:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._woken.wait(), wait)
                self._woken.clear()
                try:
                    waiting = await self._store.awaited()
                    for approval in await self._filings.sweep(waiting) if writes or waiting else ():
                        if approval.id not in self._advancing and not self._draining:
                            self._advancing[approval.id] = asyncio.create_task(self._advance(approval))
                    wait, failure = SWEEP_SECONDS, ""
                except Exception as error:  # noqa: BLE001 - the sweep must outlive any fault
                    if failure != (failure := repr(error)):
                        level = logging.INFO if isinstance(error, Unavailable) else logging.WARNING
                        log.log(level, "The sweep failed, and will be repeated: %s", failure)
                    wait = 2 * RETRY_SECONDS if isinstance(error, Unavailable) else SWEEP_SECONDS
                await asyncio.sleep(PAUSE_SECONDS)
        finally:
            await cancel_all(self._advancing.values())

    async def drain(self, until: float) -> None:
        """A write that is cut off is taken up again, but one to an outside system would then be in doubt."""
        self._draining = True
        await finish_all(self._advancing.values(), until)

    async def refresh(self, approval_id: str) -> Approval:
        return await self._settle(await self._filings.get(approval_id))

    async def still_waiting(self, owner: str, task_ids: Sequence[str]) -> tuple[str, ...]:
        """Those of a user's tasks that are parked on an approval which nobody has decided."""
        awaits = await self._store.awaited_by(owner, task_ids)
        moved = {each.id for each in await self._filings.sweep(list(set(awaits.values())))} if awaits else set()
        return tuple(task_id for task_id, approval_id in awaits.items() if approval_id not in moved)

    async def members(self, approval_id: str) -> list[Approval]:
        """Those that were filed together with it, in their order."""
        return [await self._filings.get(each) for each in (await self._filings.get(approval_id)).together]

    async def replace(self, approval_id: str, step: str) -> None:
        """Make way for a correction. Something else may have taken the place of one that was withdrawn before."""
        comment = f"Replaced by correction {step[:8]}."
        ended = await self.withdraw(approval_id, comment)
        if ended.state == "withdrawn" and ended.comment != comment:
            raise Conflict("That proposal was already withdrawn or replaced; please ask again.", code="already_decided")

    async def withdraw(self, approval_id: str, comment: str | None = None) -> Approval:
        """Raises once it has been approved. One that has ended without running is as good as withdrawn."""
        try:
            approval = await self._filings.withdraw(approval_id, comment)
        except (Conflict, Gone):
            approval = await self._filings.get(approval_id)
        approval = await self._settle(approval)
        if approval.state in ("approved", "executed", "unknown"):
            done = f" {approval.outcome.message}" if approval.outcome else ""
            raise Conflict(f"It is too late to change that: it has been approved.{done}", code="already_decided")
        return approval

    async def _advance(self, approval: Approval) -> None:
        pause = RETRY_SECONDS
        current_turn.set(approval.turn_ids[0])
        named = {"locum.approval.id": approval.id, "locum.turn.id": approval.turn_ids[0]}
        try:
            while True:
                try:
                    async with self._slots:
                        with telemetry.span("settle approval", named):
                            await self._settle(
                                await self._carry_out(approval) if approval.state == "approved" else approval
                            )
                    return
                except LocumError as error:
                    log.warning("Approval %s is not settled yet: %s", approval.id, error.message)
                except Exception:
                    log.exception("Approval %s is not settled yet", approval.id)
                await asyncio.sleep(pause)
                pause = min(2 * pause, SWEEP_SECONDS)
        finally:
            del self._advancing[approval.id]

    async def _carry_out(self, approval: Approval) -> Approval:
        """Safe to repeat from any point: the tool server answers a second call with the first one's receipt."""
        try:
            if approval.conditions and (checked := await self._filings.check(approval.id)).state != "approved":
                return checked
            issued = await self._filings.redeem(approval.id)
        except (Forbidden, Conflict) as refusal:
            if (now := await self._filings.get(approval.id)).state == "approved":
                raise Unavailable(refusal.message) from None
            return now
        bound, place = issued.authorization_details[0], await self._workplaces.latest()
        if (server := place.registration.tool_servers.get(bound.action.tool_server)) is None:
            raise Unavailable(f"{bound.action.tool_server} is not among this agent's tool servers.")
        receipt = await self._sender.send(server, issued.access_token, bound)
        return await self._filings.report(approval.id, receipt)

    async def _settle(self, approval: Approval) -> Approval:
        """A task that has proposed several actions ends with the last of them."""
        if approval.together:
            approval = as_one([await self._filings.get(each) for each in approval.together])
        for record in () if approval.state in OPEN_STATES else await self._store.awaiting(approval.id):
            proposed = Proposed.model_validate(record.memo)
            skill = self._specialist.skills.get(proposed.call.skill)
            holds = bool(skill and skill.schema.holds and proposed.kept and not proposed.kept.handed_back)
            record.task.history.append(record.task.status.message)
            settle(record.task, outcome_reply(approval, skill).model_copy(update={"holds": holds}))
            record.awaits = None
            await self._store.save(record)
        return approval
