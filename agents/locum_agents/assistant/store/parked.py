"""What a thread is waiting for: questions until they are answered, and proposals with their outcomes."""

import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

from sqlalchemy import Connection, delete, insert, or_, select, update

from locum.contract.turn import StepAnswer, TurnResult
from locum.plan.model import MAX_CALLS, is_open
from locum_agents.assistant.state import Parked
from locum_agents.assistant.store.memory import Memory
from locum_agents.assistant.store.tables import parked, threads, turns

MAX_PROPOSALS = 300
MAX_RECALLED = MAX_CALLS + 32


def recalled(connection: Connection, thread_id: str, memory: Memory) -> list[Parked]:
    """The latest turn's first, in the order in which they were said."""
    age = threads.c.turn_count - parked.c.position
    waited_for = parked.c.task_id.in_(
        [each.task_id for plan in memory.suspended for each in plan.done if is_open(each)]
    )
    query = (
        select(parked.c.answer, parked.c.outcome, parked.c.told, age)
        .join(threads)
        .where(parked.c.thread_id == thread_id, or_(parked.c.outcome.is_(None), ~parked.c.told, age <= 1, waited_for))
        .order_by(parked.c.position.desc())
        .limit(MAX_RECALLED)
    )
    found = [
        Parked.model_validate(answer | {"outcome": outcome, "told": told, "age": turns_ago})
        for answer, outcome, told, turns_ago in connection.execute(query)
    ]
    return sorted(found, key=lambda each: (each.age, _place(each)))


class PastProposal(NamedTuple):
    thread_id: str
    position: int
    parked: Parked


def proposals_of(connection: Connection, owner: str) -> list[PastProposal]:
    """From all of their threads, the latest first."""
    its_turn = (turns.c.thread_id == parked.c.thread_id) & (turns.c.position == parked.c.position)
    query = (
        select(parked)
        .join(turns, its_turn)
        .where(turns.c.owner == owner, parked.c.answer["approval_id"].as_string().is_not(None))
        .order_by(turns.c.created_at.desc())
        .limit(MAX_PROPOSALS)
    )
    found: dict[str, PastProposal] = {}
    for row in connection.execute(query):
        proposal = Parked.model_validate(row.answer | {"outcome": row.outcome, "told": row.told, "age": 0})
        found.setdefault(f"{row.thread_id} {proposal.approval_id}", PastProposal(row.thread_id, row.position, proposal))
    return list(found.values())


def park(connection: Connection, thread_id: str, position: int, result: TurnResult, closes: Collection[str]) -> None:
    asked = {each.task_id: each for each in result.answers if (each.needs_the_user or each.running) and each.task_id}
    if gone := [*asked, *closes]:
        connection.execute(delete(parked).where(parked.c.thread_id == thread_id, parked.c.task_id.in_(gone)))
    for task_id, answer in asked.items():
        row = {"thread_id": thread_id, "task_id": task_id, "position": position, "told": False}
        connection.execute(insert(parked), row | {"answer": answer.model_dump(mode="json")})


def mark_told(connection: Connection, thread_id: str, task_ids: Collection[str]) -> None:
    if task_ids:
        theirs = (parked.c.thread_id == thread_id, parked.c.task_id.in_(task_ids))
        connection.execute(update(parked).where(*theirs).values(told=True))


def store_outcomes(connection: Connection, thread_id: str, outcomes: Mapping[str, StepAnswer]) -> None:
    for task_id, outcome in outcomes.items():
        change = update(parked).where(parked.c.thread_id == thread_id, parked.c.task_id == task_id)
        connection.execute(change, {"outcome": outcome.model_dump(mode="json")})


def outcomes_by_position(connection: Connection, thread_id: str) -> dict[int, list[StepAnswer]]:
    query = select(parked.c.position, parked.c.outcome).where(parked.c.thread_id == thread_id)
    found: dict[int, list[StepAnswer]] = {}
    for position, outcome in connection.execute(query.where(parked.c.outcome.is_not(None))):
        found.setdefault(position, []).append(StepAnswer.model_validate(outcome))
    return {position: sorted(answers, key=_place) for position, answers in found.items()}


def _place(answer: StepAnswer) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", answer.step)]
