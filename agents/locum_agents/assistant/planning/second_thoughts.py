"""With no chat model: a message that takes a proposal back or corrects it, and also asks for something."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from locum.contract.usage import Usage
from locum.plan.model import Plan
from locum.routing.accounting.nearness import LIKE_AN_EXAMPLE
from locum.routing.doubts import MISSING
from locum.routing.english import cues
from locum.routing.english.changes import sounds_like_a_correction
from locum.routing.english.replies import declines, what_is_taken_back
from locum.routing.english.sentences import is_asking
from locum.routing.english.vocabulary import UNDOING
from locum.routing.english.words import QUOTATION, keys
from locum.routing.router import Ranking, choose
from locum.routing.target import Shape
from locum.service.readers import LONG, reading_of
from locum_agents.assistant.context import TurnContext
from locum_agents.assistant.planning.amendments import Amendments
from locum_agents.assistant.planning.follow_ups import FollowUps
from locum_agents.assistant.planning.readings import ranked, without_a_model
from locum_agents.assistant.state import TurnState
from locum_agents.assistant.turn.halt import Halted

MAX_TRIES = 4
_BETWEEN = re.compile(rf"(?i)(?:(?<=[.!?;]) |, (?={cues.AND} ))(?:(?:{cues.AND}|{cues.ALSO}),? )*")


async def with_another_request(
    plan: Plan, state: TurnState, ranking: Ranking, context: TurnContext
) -> tuple[Plan | None, Ranking]:
    """The ranking comes back with what the further rankings have cost."""
    request = state["request"]
    if request.focus or len(request.message) > LONG or not any(each.awaits_approval for each in state["parked"]):
        return None, ranking
    reader, found = _Reader(state, context, ranking.usage), None
    with suppress(Halted):
        found = await context.halt.unless_halted(reader.read(plan, ranking))
    return found, ranking.model_copy(update={"usage": reader.usage})


class _Reader:
    def __init__(self, state: TurnState, context: TurnContext, usage: Usage) -> None:
        self._state, self._context, self.usage = state, context, usage

    async def read(self, plan: Plan, ranking: Ranking) -> Plan | None:
        state, message = self._state, self._state["request"].message
        whole = self._amendments(state, ranking)
        if found := await reading_of(message, lambda: whole.restated() or whole.superseded()):
            do = FollowUps(state["parked"], state["memory"], self._context.directory)
            return await self._asking(
                do.withdraw(plan.changed(message=found[1]), found[0]), *await self._part(found[1])
            )
        last = any(each.awaits_approval and each.age <= state["memory"].idle_turns + 1 for each in state["parked"])
        halves = _halves(message, {each.skill for each in state["parked"] if each.awaits_approval}, just_proposed=last)
        for about, rest in islice(halves, 0 if state["request"].reply_to else MAX_TRIES):
            values = self._context.directory.index.whole(about).mentions
            if sounds_like_a_correction(about) and all(each.shape is Shape.CODE for each in values) and not last:
                continue  # "No, I meant 4711" is about the last answer.
            first = await self._about_a_proposal(plan, *await self._part(about))
            if first and (both := await self._with_the_rest(plan, first, about, rest)):
                return both
        return None

    async def _with_the_rest(self, blank: Plan, first: Plan, about: str, rest: str) -> Plan | None:
        """None if the rest is only more of the correction, or a remark."""
        state, ranking = await self._part(rest)
        taken = {each.task_id: each.kind for each in first.follow_ups.values()}
        corrected = {each.key for each in state["parked"] if taken.get(each.task_id) == "amend"}
        second = await self._about_a_proposal(blank, state, ranking)
        if second and any(taken.get(each.task_id) == "amend" for each in second.follow_ups.values()):
            return None
        if _only_declines(rest) or (_only_declines(about) and what_is_taken_back(rest)):
            return None  # The other part says which is meant.
        if second and taken.keys().isdisjoint(each.task_id for each in second.follow_ups.values()):
            return await self._about_a_proposal(first, state, ranking)
        said = self._context.directory.index.whole(rest)
        asks = bool(said.words) and is_asking(said.words, 0, len(said.words) - (rest[-1] in ".!?"))
        wanted = [
            each
            for each in choose(ranking) or ranking.candidates[:1]
            if not each.withheld and each.score + MISSING * bool(each.missing) >= LIKE_AN_EXAMPLE
            if asks or (each.writes and any(not m.ordinary for m in said.mentions) and each.target not in corrected)
        ]
        if not wanted or any(each.target in corrected and (each.recalled or not each.calls[0]) for each in wanted):
            return None
        both = await self._asking(first, state, ranking)
        return both.changed(playbook=None) if len(both.steps) > len(first.steps) else None

    async def _about_a_proposal(self, plan: Plan, state: TurnState, ranking: Ranking) -> Plan | None:
        found = await reading_of(state["request"].message, lambda: self._amendments(state, ranking).read(plan))
        new = [each.kind for name, each in found.follow_ups.items() if name not in plan.follow_ups] if found else []
        return found if new and {*new} <= {"withdraw", "amend"} else None

    async def _part(self, text: str) -> tuple[TurnState, Ranking]:
        state = self._state.copy()
        state["request"] = state["request"].model_copy(update={"message": text, "reply_to": None})
        ranking = await ranked(state, self._context)
        self.usage += ranking.usage
        return state, ranking.model_copy(update={"usage": Usage()})

    async def _asking(self, plan: Plan, state: TurnState, ranking: Ranking) -> Plan:
        plan, ranking = await without_a_model(plan, state, ranking, self._context)
        self.usage += ranking.usage
        return plan

    def _amendments(self, state: TurnState, ranking: Ranking) -> Amendments:
        return Amendments(state["request"], state["parked"], state["memory"], choose(ranking), self._context.directory)


def _halves(message: str, changes: set[str], *, just_proposed: bool) -> Iterator[tuple[str, str]]:
    """Each way to cut it in two, of which one part is plainly about a proposal: that part, and the other."""
    quoted = [range(*each.span()) for each in QUOTATION.finditer(message)]
    for cut in (each for each in _BETWEEN.finditer(message) if not any(each.start() in span for span in quoted)):
        left, right = message[: cut.start()].strip(), message[cut.end() :].strip()
        for about, rest in ((left, right), (right, left)) if keys(left) and keys(right) else ():
            corrects = (sounds_like_a_correction(about) or not changes.isdisjoint(keys(about)[2:])) and any(
                map(str.isdigit, about)
            )
            undoes = just_proposed and about is left and _only_declines(about)
            if (
                corrects
                or undoes
                or what_is_taken_back(about)
                or (what_is_taken_back(about, loosely=True) and UNDOING.intersection(keys(about)))
            ):
                yield about, rest


def _only_declines(part: str) -> bool:
    """As "scrap that" does. "Oh no" and "none of those" take nothing back."""
    return declines(part) and keys(part)[0] in UNDOING | cues.FORGETTING and len(keys(part)) < 5
