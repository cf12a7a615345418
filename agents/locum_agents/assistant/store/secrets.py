"""Take the values of masked arguments out of a thread. Only a specialist can tell which words those are."""

import re
from collections.abc import Collection
from typing import Any

from sqlalchemy import Connection, select, update

from locum.contract.masking import MASK
from locum.plan.values import is_packed_scalar
from locum_agents.assistant.store.tables import parked, threads, turns

TITLE_CHARACTERS = 80
_SAID = frozenset(
    {"arguments", "facts", "given", "value", "beside", "listed", "listed_for", "plan"}
    | {"message", "text", "said", "says", "words", "detail", "wanted", "when", "notices", "reasons"}
)
"""The fields that can hold what a user said. The others are ids and states, which a short secret must not spoil."""


def without(value: Any, secrets: Collection[str], fields: Collection[str] = _SAID) -> Any:
    spelt = "|".join(map(re.escape, sorted(secrets, key=len, reverse=True)))
    pattern = re.compile(rf"(?<![^\W_])(?:{spelt})(?![^\W_])", re.IGNORECASE)

    def walk(part: Any, inside: bool) -> Any:
        if isinstance(part, dict):
            return {
                name: walk(item, inside or name in fields) for name, item in part.items() if inside or name != "secrets"
            }
        if isinstance(part, list):
            if inside and is_packed_scalar(part):
                return ["Text", pattern.sub(MASK, part[1])] if pattern.search(part[1]) else part
            tagged = inside and len(part) == 2 and part[0] in ("record", "list") and isinstance(part[1], list)
            return [item if tagged and not place else walk(item, inside) for place, item in enumerate(part)]
        if inside and isinstance(part, str):
            return pattern.sub(MASK, part)
        return MASK if inside and type(part) in (int, float) and str(part) in secrets else part

    return walk(value, False)


def forget(connection: Connection, thread_id: str, secrets: Collection[str]) -> None:
    for table, key, columns in (
        (turns, turns.c.key, ("request", "result", "explanation")),
        (parked, parked.c.task_id, ("answer", "outcome")),
    ):
        ours = table.c.thread_id == thread_id
        for row in connection.execute(select(key, *(table.c[name] for name in columns)).where(ours)).all():
            if (kept := without(list(row[1:]), secrets)) != list(row[1:]):
                connection.execute(update(table).where(ours, key == row[0]), dict(zip(columns, kept, strict=True)))
    # The title is made again, since it may have been cut in the middle of a secret.
    first = connection.execute(select(turns.c.request).filter_by(thread_id=thread_id, position=1)).scalar_one()
    memory = connection.scalar(select(threads.c.memory).filter_by(id=thread_id))
    kept = {"title": title_of(first.get("message", "")), "memory": without(memory, secrets)}
    connection.execute(update(threads).filter_by(id=thread_id), kept)


def title_of(message: str) -> str:
    return " ".join(message.replace("\0", " ").split())[:TITLE_CHARACTERS]


def could_be(stored: str, message: str) -> bool:
    """Whether `stored` is that message, with any secrets taken out."""
    first, *rest = stored.split(MASK)
    at = len(first)
    for piece in rest:
        if (at := message.find(piece, at)) < 0:
            return False
        at += len(piece)
    return message.startswith(first) and message.endswith(rest[-1]) if rest else stored == message
