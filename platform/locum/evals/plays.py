"""Let a player talk to the assistant as a user, and judge by what the data comes to."""

import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Literal

from locum.contract.approval import OPEN_STATES, Approval
from locum.contract.errors import LocumError
from locum.contract.turn import TurnResult
from locum.contract.usage import Usage
from locum.evals.conversations import EvalConversation
from locum.evals.player import Line, Move, Player, Scene
from locum.evals.report import Play, Played
from locum.evals.rows import Share
from locum.evals.runner import People, approvals_behind
from locum.evals.stage import Stage


@dataclass
class Talk:
    """One thread, as its user sees it. Proposals are numbered from 1."""

    people: People
    user: str
    transcript: list[Line] = field(default_factory=list)
    results: list[TurnResult] = field(default_factory=list)
    proposals: list[Approval] = field(default_factory=list)
    awaited: set[str] = field(default_factory=set)
    """The approvals of turns that had steps still to come."""

    @property
    def open_proposals(self) -> tuple[int, ...]:
        return tuple(number for number, shown in enumerate(self.proposals, start=1) if shown.state == "pending")

    def make(self, move: Move) -> None:
        decisions: dict[int, Literal["approve", "reject"]] = dict.fromkeys(move.approve, "approve")
        decisions |= dict.fromkeys(move.reject, "reject")
        decided = {self._decide(number, decisions[number]) for number in sorted(decisions)}
        if decided & self.awaited:
            self._turn(resume=True)
        if move.say and move.say.strip():
            self._turn(message=move.say)

    def close(self) -> None:
        for shown in self.proposals:
            if shown.state == "pending":
                self.people.withdraw(self.user, shown.id)

    def _decide(self, number: int, decision: Literal["approve", "reject"]) -> str | None:
        if number not in self.open_proposals:
            self.transcript.append(Line(kind="outcome", text=f"Proposal {number} is not open."))
            return None
        ended = self.people.decide(self.user, self.proposals[number - 1], decision)
        self._update(number, ended)
        if ended.state in OPEN_STATES:
            raise LocumError(f"Proposal {number} was approved and not carried out in time; it may still change rows.")
        return ended.id

    def _turn(self, **request: object) -> None:
        thread_id = self.results[-1].thread_id if self.results else None
        self.results.append(result := self.people.ask(self.user, thread_id=thread_id, **request))
        unlisted = [
            choice.label for answer in result.answers for choice in answer.choices if choice.label not in result.message
        ]
        choices = f"\nChoices: {'; '.join(unlisted)}" if unlisted else ""
        self.transcript.append(Line(kind="reply", text=result.message + choices))
        for number in self.open_proposals:
            self._update(number, self.people.approval(self.user, self.proposals[number - 1].id))
        for answer in result.answers:
            if answer.needs_the_user and answer.approval_id not in (None, *(shown.id for shown in self.proposals)):
                for new in approvals_behind(self.people, self.user, answer.approval_id or ""):
                    self.proposals.append(new)
                    self.transcript.append(Line(kind="proposal", text=f"Proposal {len(self.proposals)}: {new.message}"))
        if result.waiting_steps:
            self.awaited |= {self.proposals[number - 1].id for number in self.open_proposals}

    def _update(self, number: int, now: Approval) -> None:
        self.proposals[number - 1] = now
        if now.state != "pending":
            # An approval's summary names who decided, and a temporary user's name differs in every run.
            said = f" {now.summary}" if now.outcome else ""
            self.transcript.append(Line(kind="outcome", text=f"Proposal {number} is {now.state}.{said}"))


def play_all(
    conversations: Mapping[str, EvalConversation],
    stage: Stage,
    people: People,
    player: Player,
    *,
    repeats: int,
    jobs: int,
    tell: Callable[[Played], None],
) -> dict[str, Played]:
    queues: dict[Share, list[str]] = {}
    for name, conversation in conversations.items():
        queues.setdefault(stage.share(conversation), []).append(name)
    played: dict[str, Played] = {}
    stopped, telling = threading.Event(), threading.Lock()

    def unless_stopped(scene: Scene) -> Move:
        if stopped.is_set():
            raise KeyboardInterrupt
        return player(scene)

    def work(names: list[str]) -> None:
        for name in names:
            plays = [_once(name, conversations[name], stage, people, unless_stopped) for _ in range(repeats)]
            with telling:
                played[name] = _summed(name, plays)
                tell(played[name])

    with stage.journalled(queues), ThreadPoolExecutor(jobs) as pool:
        try:
            for done in as_completed([pool.submit(work, names) for names in sorted(queues.values(), key=len)[::-1]]):
                done.result()
        finally:
            stopped.set()
            pool.shutdown(cancel_futures=True)
    return played


def _once(name: str, conversation: EvalConversation, stage: Stage, people: People, player: Player) -> Play:
    began, talk = time.monotonic(), Talk(people, conversation.user or stage.default_user)
    failures: list[str] = []
    differences: list[str] = []
    cast = (
        people.temporary(conversation.roles, conversation.attributes) if conversation.roles else nullcontext(talk.user)
    )
    # A failure to put the rows back ends the run, since later conversations would not start from the original data.
    with stage.borrowed(conversation):
        try:
            expected = stage.expected(conversation)
            with cast as talk.user:
                try:
                    failures += _converse(name, conversation, talk, player)
                finally:
                    talk.close()
                    differences = stage.differences(conversation, expected)
        except LocumError as error:
            failures.append(error.message)
    return Play(
        failures=(*failures, *differences),
        differences=tuple(differences),
        turns=len(talk.results),
        moves=sum(line.kind == "move" for line in talk.transcript),
        usage=sum((result.usage for result in talk.results), Usage()),
        seconds=round(time.monotonic() - began, 3),
        transcript=tuple(talk.transcript),
    )


def _converse(name: str, conversation: EvalConversation, talk: Talk, player: Player) -> list[str]:
    for _ in range(conversation.max_moves):
        try:
            move = player(Scene(name, talk.user, conversation.wants, tuple(talk.transcript), talk.open_proposals))
        except LocumError as error:
            return [f"player: {error.message}"]
        talk.transcript.append(Line.of(move))
        # Whoever decides something sees its outcome before they leave, and a farewell is not worth a turn.
        if move.end and not (move.approve or move.reject):
            return ["The user gave up."] if move.end == "gave_up" else []
        talk.make(move.model_copy(update={"say": None}) if move.end else move)
    return [f"The user had not ended after {conversation.max_moves} moves."]


def _summed(name: str, plays: list[Play]) -> Played:
    return Played(
        name=name,
        runs=len(plays),
        passes=sum(not play.failures for play in plays),
        failures=tuple(dict.fromkeys(failure for play in plays for failure in play.failures)),
        unjudged=0,
        seconds=round(sum(play.seconds for play in plays), 3),
        usage=sum((play.usage for play in plays), Usage()),
        plays=tuple(plays),
    )
