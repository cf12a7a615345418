"""A skill that holds the conversation. Each message is a task, whose memo has all that came before it."""

import json
from dataclasses import dataclass, replace

from locum.a2a.jobs import JobResult
from locum.a2a.store import Record, TaskStore
from locum.contract.answer import Reply
from locum.contract.approval import OPEN_STATES, Approval
from locum.contract.base import JsonObject
from locum.contract.errors import NotFound
from locum.contract.skill import SkillCall
from locum.specialist.memos import Held, Kept
from locum.specialist.settler import Settler

MAX_MEMO_BYTES = 2 * 1024 * 1024
TOO_LONG = Reply(
    message="This conversation has grown too long to keep, so it has ended. Ask again to begin a new one.",
    reason="conversation_too_long",
)
_NEXT = "continued_in"
_PENDING = "It is proposed, and nobody has decided yet. Only its approver can, and not by a message to you."


@dataclass(frozen=True)
class Conversation:
    kept: Kept
    settler: Settler
    dry_run: bool

    async def hear(self, text: str) -> None:
        """Begin a new message. A proposal that is still pending stays so: it may wait for someone else."""
        kept = self.kept
        kept.earlier, kept.news = dict(kept.outcomes), []
        for approval_id, pending in list(kept.pending.items()):
            try:
                result = result_of(await self.settler.refresh(approval_id))
            except NotFound:
                result = {"state": "unknown", "message": "There is no longer a record of this proposal."}
            if result["state"] not in OPEN_STATES:
                del kept.pending[approval_id]
            if pending.key and pending.key == kept.waiting:
                kept.earlier[pending.key] = result
            elif result["state"] not in OPEN_STATES:
                kept.news.append({"proposal": approval_id, "was": pending.message, **result})
        kept.said += [kept.text, *kept.replies.values()]
        kept.text, kept.number, kept.waiting, kept.handed_back = text, kept.number + 1, None, False
        kept.outcomes, kept.replies, kept.tasks, kept.questions = {}, {}, {}, {}

    async def withdraw(self, approval_id: str) -> JsonObject:
        if approval_id not in self.kept.pending:
            pending = ", ".join(self.kept.pending) or "none"
            raise NotFound(f"No such proposal is pending in this conversation. Those that are: {pending}.")
        if self.dry_run:
            return {"state": "pending", "message": "This is a dry run, so nothing was withdrawn."}
        ended = await self.settler.withdraw(approval_id)
        self.kept.pending.pop(approval_id, None)
        return result_of(ended)


def result_of(approval: Approval) -> JsonObject:
    """What a model is told of its proposal."""
    if approval.state in OPEN_STATES:
        message = _PENDING if approval.state == "pending" else "It is approved, and is being carried out."
        return {"state": approval.state, "proposal": approval.id, "message": message}
    facts = {"facts": approval.outcome.facts} if approval.outcome and approval.outcome.facts else {}
    return {"state": approval.state, "message": approval.summary, **facts}


def held(outcome: JobResult, call: SkillCall, kept: Kept) -> JobResult:
    """Whatever the skill has replied, the next message can go on from its task."""
    reply = outcome.reply.model_copy(update={"holds": not kept.handed_back})
    memo = outcome.memo or Held(call=call, kept=kept.parked(kept.waiting)).model_dump(mode="json")
    return replace(outcome, reply=reply, memo=memo)


def is_too_long(kept: Kept) -> bool:
    return len(json.dumps(kept.model_dump(mode="json"))) > MAX_MEMO_BYTES


@dataclass(frozen=True)
class Trail:
    """Each task names the one that followed it, so that a word on an old proposal does not take the history back."""

    store: TaskStore
    user: str

    async def latest(self, task_id: str) -> Record | None:
        record, seen = await self.store.get(self.user, task_id), {task_id}
        while record and (following := record.memo.get(_NEXT)) and following not in seen:
            seen.add(following)
            if not ((later := await self.store.get(self.user, following)) and later.memo.get("kept")):
                break
            record = later
        return record

    async def link(self, task_id: str, following: str) -> None:
        while (record := await self.store.get(self.user, task_id)) and not record.is_claimed:
            if await self.store.save(replace(record, memo=record.memo | {_NEXT: following})):
                return
