"""Which open proposals a message takes back, by English rules."""

import re
from collections.abc import Sequence
from textwrap import shorten

from locum.plan.model import Plan
from locum.routing.arguments import WEAK
from locum.routing.choices import has_the_words, item_named
from locum.routing.clauses import pieces_of
from locum.routing.corrections import points_at
from locum.routing.english import cues, replies
from locum.routing.english.changes import (
    drops_what_it_names,
)
from locum.routing.english.grammar import lemmas
from locum.routing.english.references import is_plural
from locum.routing.english.words import keys
from locum.routing.leftovers import tells
from locum.routing.target import Shape
from locum.service.readers import SHORT
from locum_agents.assistant.planning.errands import not_taken_into_account
from locum_agents.assistant.planning.follow_ups import Situation
from locum_agents.assistant.state import Parked

CLEAR_REQUEST = 0.5
"""A message that matches a skill this well is a request, even just after a question."""
_CENTS = re.compile(r"\.\d\d\b")


class Withdrawals(Situation):
    def withdrawn(self, plan: Plan, parked: Sequence[Parked]) -> Plan | None:
        for each in distinct(parked):
            plan = self._do.withdraw(plan, each)
        # A figure that no open proposal holds belongs to a further request.
        said, held = self.directory.index.whole(self.request.message), " ".join(map(known_by, self.parked))
        figures = [
            m
            for m in said.mentions
            if m.shape is not Shape.TEXT and m.text[0].isdigit() and not has_the_words(m.text, held)
        ]
        pieces = (
            said.words[start:end]
            for start, end in pieces_of(said.words, ())
            if any(start <= m.start < end for m in figures)
        )
        if left := [said.text[words[0].start : words[-1].end] for words in pieces]:
            plan = not_taken_into_account(plan, left)
        taken = {each.approval_id for each in parked}
        if standing := [
            each for each in distinct(self.parked) if each.awaits_approval and each.approval_id not in taken
        ]:
            rest = ", ".join(f"\u201c{shorten(each.message, 100, placeholder='…')}\u201d" for each in standing[:5])
            plan = plan.noting(f"Still waiting for approval: {rest}")
        return plan if parked else None

    def described(self, proposals: Sequence[Parked]) -> list[Parked]:
        """Those that "forget the Dune booking" or "scrap both" takes back, by words of their own messages."""
        message = self.request.message
        if (words := replies.what_is_taken_back(message)) is None or not proposals:
            return []
        whole = (each for each in self.readings if not (each.missing or each.withheld or each.recalled))
        if any(each.writes and each.score >= CLEAR_REQUEST for each in whole):
            return []
        if not words:
            latest = [each for each in proposals if each.age == proposals[0].age and takes_back_a_proposal(message)]
            return list(proposals) if is_plural(message, plainly=True) else latest
        said = [word for word in self.directory.index.whole(words).words if tells(word)]
        having = [{word for word in said if has_the_words(word.text, known_by(each))} for each in proposals]
        best = [each for each, found in zip(proposals, having, strict=True) if found and found == max(having, key=len)]
        # A name, a figure or another change's noun that it lacks shows that something else is meant.
        nouns = {part for key, each in self.directory.skills.items() if each.writes for part in key.split("_")[1:]}
        lacked = [word for word in {*said} - max(having, key=len) if word.key in nouns or not lemmas(word.key)]
        return best if len({each.message for each in best}) == 1 and not lacked else []

    def dropped(self, proposals: Sequence[Parked]) -> list[Parked]:
        """Of several proposals, the one that "drop the red one" or "leave 4711" names."""
        said, targets = self.directory.index.whole(self.request.message.partition(",")[0]), self.directory.targets
        named = [each for each in proposals if points_at(said, targets[each.key].parameters, each.arguments)]
        if not named and len(said.mentions) == 1:  # A look-up gave its key, and the user knows its name.
            place = item_named(said.mentions[0].text, [each.message for each in proposals])
            named = [] if place is None else [proposals[place]]
        clear = any(each.score >= CLEAR_REQUEST and not (each.missing or each.withheld) for each in self.readings)
        one = len(proposals) > 1 and len(named) == len(said.mentions) == 1
        return named if one and drops_what_it_names(said.text) and not clear else []

    def names_another(self, proposals: Sequence[Parked]) -> bool:
        """In "Ada rang. Cancel hers", what is to be cancelled is no proposal about someone else."""
        names = (
            each.text for each in self.directory.index.whole(self.request.message).mentions if each.strength > WEAK
        )
        return any(not any(has_the_words(name, each.message) for each in proposals) for name in names)

    def forbids(self, proposal: Parked) -> bool:
        calls = (call for each in self.readings if each.target == proposal.key for call in each.calls)
        return any(call.items() <= proposal.arguments.items() and (call or proposal.age == 1) for call in calls)


def known_by(proposal: Parked) -> str:
    """What the user may know it by."""
    return f"{proposal.message} {_CENTS.sub('', proposal.message)} {proposal.approval_id}"


def takes_back_a_proposal(message: str) -> bool:
    """Whether it says "undo the change" in so many words, which asks for no new one."""
    pieces = (each.strip() for each in re.split(r"[,.!?] ", message[:SHORT]))
    return any(
        replies.what_is_taken_back(each) is not None and cues.PROPOSALS.intersection(keys(each)) for each in pieces
    )


def distinct(parked: Sequence[Parked]) -> list[Parked]:
    """Several tasks may wait for one approval."""
    return list({each.approval_id or each.task_id: each for each in reversed(parked)}.values())[::-1]
