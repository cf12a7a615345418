"""Play conversations against a running estate."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Literal, Protocol

from locum.contract.approval import Approval
from locum.contract.errors import LocumError
from locum.contract.turn import TurnResult
from locum.contract.usage import Usage
from locum.evals.checks import shortfalls
from locum.evals.conversations import EvalConversation, EvalTurn
from locum.evals.report import Played


class People(Protocol):
    """Acts as an estate's users. None stands for its first."""

    def ask(self, user: str | None, **request: object) -> TurnResult: ...

    def approval(self, user: str | None, approval_id: str) -> Approval: ...

    def decide(self, user: str | None, approval: Approval, decision: Literal["approve", "reject"]) -> Approval: ...

    def withdraw(self, user: str | None, approval_id: str) -> None: ...

    def temporary(self, roles: Sequence[str], attributes: Mapping[str, str]) -> AbstractContextManager[str]:
        """The name of a new user, who is removed afterwards."""

    def judge(self, user: str | None, claim: str, request: str, reply: str) -> str | None:
        """Why the claim does not hold of the reply, or None if it does."""


def play(name: str, conversation: EvalConversation, people: People, repeats: int, *, judging: bool) -> Played:
    began, failures, passes, usage = time.monotonic(), dict[str, None](), 0, Usage()
    for _ in range(repeats):
        results: list[TurnResult] = []
        found = list(_once(conversation, people, results, judging))
        failures, passes = failures | dict.fromkeys(found), passes + (not found)
        usage = sum((each.usage for each in results), usage)
    unjudged = 0 if judging else sum(bool(turn.expect.judge) for turn in conversation.turns)
    seconds = round(time.monotonic() - began, 3)
    return Played(
        name=name,
        runs=repeats,
        passes=passes,
        failures=tuple(failures),
        unjudged=unjudged,
        seconds=seconds,
        usage=usage,
    )


def _once(conversation: EvalConversation, people: People, results: list[TurnResult], judging: bool) -> Iterator[str]:
    """It ends at the first turn that fails, and leaves nothing pending."""
    user = conversation.user
    try:
        for number, turn in enumerate(conversation.turns, start=1):
            try:
                thread_id = results[-1].thread_id if results else None
                results.append(
                    people.ask(user, message=turn.say, thread_id=thread_id, resume=turn.resume, focus=turn.focus)
                )
                found = _checked(turn, results[-1], user, people, judging)
            except LocumError as error:
                found = [error.message]
            yield from (f"turn {number}: {each}" for each in found)
            if found:
                return
    finally:
        for approval_id in {
            answer.approval_id for result in results for answer in result.answers if answer.approval_id
        }:
            people.withdraw(user, approval_id)


def approvals_behind(people: People, user: str | None, approval_id: str) -> list[Approval]:
    """An answer names the first of those that its skill proposed together."""
    first = people.approval(user, approval_id)
    return [first, *(people.approval(user, each) for each in first.together[1:])]


def _checked(turn: EvalTurn, result: TurnResult, user: str | None, people: People, judging: bool) -> list[str]:
    ids = dict.fromkeys(each.approval_id for each in result.answers if each.approval_id and each.needs_the_user)
    approvals = [approval for each in ids for approval in approvals_behind(people, user, each)]
    found = list(shortfalls(turn.expect, result, approvals))
    if judging and turn.expect.judge and (why := people.judge(user, turn.expect.judge, turn.say, result.message)):
        found.append(f"judge: {why}")
    # An action that is not the expected one must not be approved.
    if found or not turn.decide:
        return found
    states = [people.decide(turn.by or user, each, turn.decide).state for each in approvals]
    if not states:
        return ["decide: nothing was proposed"]
    return [
        f"outcome: expected {turn.expect.outcome}, got {state}"
        for state in states
        if turn.expect.outcome not in (None, state)
    ]
