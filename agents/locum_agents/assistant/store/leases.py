"""One turn at a time runs in a thread. It holds the thread's lease, and can store nothing once it has lost that."""

import time
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

from sqlalchemy import Connection, Row, bindparam, insert, select, update

from locum.contract.base import JsonObject
from locum.contract.errors import Conflict, NotFound
from locum.contract.turn import TurnRequest, TurnResult
from locum_agents.assistant.store.secrets import could_be, title_of
from locum_agents.assistant.store.tables import parked, threads, turns

LEASE_SECONDS = 3.0
MAX_TURNS = 2000

_TURN = select(turns).where(turns.c.owner == bindparam("owner"), turns.c.id == bindparam("id"))
_THREAD = select(threads).where(threads.c.id == bindparam("id"))
_LEASED = update(threads).where(threads.c.id == bindparam("thread"), threads.c.lease == bindparam("held"))
_NEW_THREAD, _NEW_TURN = insert(threads), insert(turns)


@dataclass(frozen=True)
class TurnRecord:
    key: str
    """Made here, unlike `id`, so that a client cannot steer it. It names the checkpoints and the A2A messages."""
    owner: str
    id: str
    thread_id: str
    position: int
    result: TurnResult | None = None
    lease: str | None = None
    """Set while this process may run the turn. With no result and no lease, another replica is running it."""
    repeated: bool = False
    stopped: bool = False


class Busy(Conflict):
    code = "thread_busy"


class Superseded(Conflict):
    code = "turn_superseded"


def begin(connection: Connection, owner: str, request: TurnRequest) -> TurnRecord:
    now = time.time()
    turn_id, asked = (
        request.turn_id or uuid4().hex,
        request.model_dump(exclude={"thread_id", "turn_id"}, exclude_defaults=True),
    )
    known = connection.execute(_TURN, {"owner": owner, "id": turn_id}).first()
    if known and (not _is_same(known.request, asked) or request.thread_id not in (None, known.thread_id)):
        raise Conflict("That turn_id was used for another message; give each turn its own.", code="turn_id_reused")
    if known and known.result:
        result = TurnResult.model_validate(known.result)
        return TurnRecord(known.key, owner, turn_id, known.thread_id, known.position, result)

    thread_id = known.thread_id if known else request.thread_id or uuid4().hex
    thread = connection.execute(_THREAD, {"id": thread_id}).first()
    if thread and thread.owner != owner:
        raise NotFound("There is no such thread.")
    if known and thread and is_leased(thread) and thread.lease.startswith(known.key):
        return TurnRecord(known.key, owner, turn_id, thread_id, known.position)
    if thread and is_leased(thread):
        raise Busy("Another turn is running in this thread; try again when it has ended.")
    if request.resume and not thread:
        raise NotFound("There is no such thread.")
    if thread and not known and thread.turn_count >= MAX_TURNS:
        raise Conflict(f"A thread holds at most {MAX_TURNS:,} turns; start a new one.", code="thread_full")
    if request.reply_to and not known:
        question = select(parked.c.task_id).where(parked.c.thread_id == thread_id, parked.c.task_id == request.reply_to)
        if not connection.scalar(question):
            raise NotFound("That question is no longer open in this thread. Reload the thread to see where it stands.")

    key = known.key if known else uuid4().hex
    lease = f"{key} {uuid4().hex}"
    count = (thread.turn_count if thread else 0) + (not known)
    state = {"updated_at": now, "turn_count": count, "lease": lease, "leased_until": now + LEASE_SECONDS}
    if thread:
        connection.execute(update(threads).where(threads.c.id == thread_id), state)
    else:
        title = title_of(request.message)
        connection.execute(_NEW_THREAD, {"id": thread_id, "owner": owner, "title": title, "created_at": now, **state})
    if known:
        return TurnRecord(known.key, owner, turn_id, thread_id, known.position, None, lease, True, known.stopped)
    row = {"key": key, "owner": owner, "id": turn_id, "thread_id": thread_id, "position": count}
    connection.execute(_NEW_TURN, {**row, "request": asked, "created_at": now})
    return TurnRecord(key, owner, turn_id, thread_id, count, lease=lease)


def _is_same(stored: JsonObject, asked: JsonObject) -> bool:
    blank = {"message": ""}
    return stored | blank == asked | blank and could_be(stored.get("message", ""), asked.get("message", ""))


def is_leased(thread: Row[Any]) -> bool:
    return bool(thread.lease and thread.leased_until > time.time())


def require_lease(connection: Connection, turn: TurnRecord, **changes: object) -> None:
    """Renew it, or make other changes to the thread."""
    changes = changes or {"leased_until": time.time() + LEASE_SECONDS}
    if not connection.execute(_LEASED, {"thread": turn.thread_id, "held": turn.lease, **changes}).rowcount:
        raise Superseded("The thread was deleted, or another turn took it over.")


def release(connection: Connection, turn: TurnRecord, **changes: object) -> None:
    require_lease(connection, turn, lease=None, leased_until=None, **changes)
