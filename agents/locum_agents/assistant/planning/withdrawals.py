"""Which open proposals a message takes back, by English rules."""

import re
from collections.abc import Sequence

from locum.plan.model import Plan
from locum.routing.accounting.nearness import tells
from locum.routing.arguments import WEAK
from locum.routing.candidates import FULL_NAME, Candidate
from locum.routing.choices import has_the_words
from locum.routing.clauses import pieces_of
from locum.routing.english import cues, replies
from locum.routing.english.changes import (
    sounds_like_a_correction,
)
from locum.routing.english.grammar import lemmas
from locum.routing.english.numbers import is_number
from locum.routing.english.references import is_plural
from locum.routing.english.vocabulary import NEGATIONS, UNDOING
from locum.routing.english.words import keys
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
        # A value that no open proposal holds belongs to a further request, and so does a count in a later sentence.
        said, held = self.directory.index.whole(self.request.message), " ".join(map(known_by, self.parked))
        last = said.text.rfind(". ", 0, -2)
        anew = (
            last
            if last > 0 and replies.what_is_taken_back(said.text[last + 2 :], loosely=True) is None
            else len(said.text)
        )
        figures = [
            m
            for m in said.mentions
            if ((m.text[0].isdigit() or m.strength > FULL_NAME) and not has_the_words(m.text, held))
            or (m.counted and said.words[m.start].start > anew)
        ]
        pieces = (
            said.words[start:end]
            for start, end in pieces_of(said.words, ())
            if any(start <= m.start < end for m in figures)
        )
        if left := [said.text[words[0].start : words[-1].end] for words in pieces]:
            plan = not_taken_into_account(plan, left)
        return plan if parked else None

    def described(self, proposals: Sequence[Parked]) -> list[Parked]:
        """Those that "forget the Dune booking" or "scrap both" takes back, by their messages and skills' names."""
        message = self.request.message
        words = replies.what_is_taken_back(message)
        loosely = words is None
        if (words := replies.what_is_taken_back(message, loosely=loosely)) is None or not proposals:
            return []
        whole = (each for each in self.readings if not (each.missing or each.withheld or each.recalled))
        # A reading that asks for just what is waiting only describes it.
        whole = (e for e in whole if not any(p.key == e.target and _describes(e, p) for p in proposals))
        if any((each.writes or loosely) and each.score >= CLEAR_REQUEST for each in whole):
            return []
        spares = UNDOING.isdisjoint(keys(message)) and not (cues.SPARING | NEGATIONS).isdisjoint(keys(message))
        if not spares and (chosen := self._by_their_place(words, proposals)):
            return chosen
        if not words:
            latest = [each for each in proposals if each.age == proposals[0].age and takes_back_a_proposal(message)]
            return [] if loosely else list(proposals) if is_plural(message, plainly=True) else latest
        said = {word for word in self.directory.index.whole(words).words if tells(word) and word.key not in cues.OLDER}
        having = [{word for word in said if has_the_words(word.text, _called(each))} for each in proposals]
        most = max(having, key=len)
        best = [each for each, found in zip(proposals, having, strict=True) if found and found == most]
        if best and all(has_the_words(words, each.skill.replace("_", " ")) for each in best):
            best = [each for each in best if each.age == best[0].age]  # "The booking" is the latest.
        elif len({each.message for each in best}) > 1:
            return []
        # A name, a figure or another change's noun that it lacks shows that something else is meant.
        nouns = {part for key, each in self.directory.skills.items() if each.writes for part in key.split("_")[1:]}
        lacked = [word for word in said - most if loosely or word.key in nouns or not lemmas(word.key)]
        return [] if lacked or (loosely and not all(self._is_dropped(each, words) for each in best)) else best

    def _by_their_place(self, words: str, proposals: Sequence[Parked]) -> list[Parked]:
        """ "The earlier one" of two like changes, or "the others" than those that the message names."""
        said, last = self.directory.index.whole(self.request.message), proposals[0]
        older = [each for each in distinct(proposals) if each.key == last.key and each.age > last.age]
        subject = self.directory.targets[last.key].required[:1]
        older = [each for each in older if all(_is_about_one(each, last, name) for name in subject)]
        if not cues.OLDER.isdisjoint(keys(words)):
            own = [m.text for m in self.directory.index.whole(words).mentions if not m.ordinary]
            older = [each for each in older if all(has_the_words(name, known_by(each)) for name in own)]
            return older if len(older) == 1 else []
        together = [each for each in proposals if each.age == last.age]
        rest = [each for each in together if not any(has_the_words(m.text, known_by(each)) for m in said.mentions)]
        others = cues.OTHERS.intersection(keys(words)[:1]) and all(map(is_number, keys(words)[1:]))
        return rest if others and len(rest) < len(together) else []

    def _is_dropped(self, proposal: Parked, words: str) -> bool:
        """After a verb such as "drop", the words have to name its kind, or one of several that were just proposed."""
        said, (verb, *nouns) = self.directory.index.whole(self.request.message), proposal.skill.split("_")
        if (verb in UNDOING and verb in keys(said.text)) or (
            self.directory.targets[proposal.key].takes_items and said.mentions
        ):
            return False  # "Cancel the order" asks for such a proposal, and "drop the Dunes" corrects one.
        if not {verb, *nouns}.isdisjoint(keys(words)):
            return not UNDOING.isdisjoint(keys(said.text))
        last = [each for each in self.parked if each.awaits_approval and each.age == self.parked[0].age]
        others = any(not (each.ordinary or has_the_words(each.text, known_by(proposal))) for each in said.mentions)
        return proposal in last and len(distinct(last)) > 1 and not (others and sounds_like_a_correction(said.text))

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


def _describes(reading: Candidate, proposal: Parked) -> bool:
    held = known_by(proposal).replace(",", "")
    return all(has_the_words(str(value), held) for value in reading.calls[0].values())


def _is_about_one(one: Parked, other: Parked, name: str) -> bool:
    return has_the_words(str(one.arguments.get(name)), known_by(other))


def _called(proposal: Parked) -> str:
    return f"{known_by(proposal)} {proposal.skill.replace('_', ' ')}"


def takes_back_a_proposal(message: str) -> bool:
    """Whether it says "undo the change" in so many words, which asks for no new one."""
    pieces = (each.strip() for each in re.split(r"[,.!?] ", message[:SHORT]))
    return any(
        replies.what_is_taken_back(each) is not None and cues.PROPOSALS.intersection(keys(each)) for each in pieces
    )


def distinct(parked: Sequence[Parked]) -> list[Parked]:
    """Several tasks may wait for one approval."""
    return list({each.approval_id or each.task_id: each for each in reversed(parked)}.values())[::-1]
