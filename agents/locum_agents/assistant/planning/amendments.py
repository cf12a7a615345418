"""Read, by English rules, a message that corrects, replaces or withdraws an open proposal."""

import re
from collections.abc import Sequence
from dataclasses import replace

from locum.contract.base import JsonObject
from locum.plan.model import Errand, Plan, own_answer
from locum.routing.arguments import WEAK
from locum.routing.candidates import Candidate, has_no_place
from locum.routing.choices import has_the_words, item_named
from locum.routing.clauses import Clause, pieces_of
from locum.routing.corrections import asks_for_something_else, corrections, is_near, points_at, unusable_in
from locum.routing.english import cues, replies, stance
from locum.routing.english.changes import (
    adds_to_the_last,
    asks_for_another,
    replaces_the_last,
    sounds_like_a_correction,
)
from locum.routing.english.numbers import read_number
from locum.routing.english.operators import with_another_difference
from locum.routing.english.references import names_the, with_item_named
from locum.routing.english.replies import agrees, declines
from locum.routing.english.stance import asks_after
from locum.routing.english.vocabulary import SUBJECTS, UNDOING
from locum.routing.english.words import keys, stem
from locum.routing.target import Shape
from locum.routing.words import Kind
from locum_agents.assistant.planning.errands import left_undone, quoted, which_of
from locum_agents.assistant.planning.referring.mind import from_the_list
from locum_agents.assistant.planning.withdrawals import (
    CLEAR_REQUEST,
    Withdrawals,
    distinct,
    known_by,
    takes_back_a_proposal,
)
from locum_agents.assistant.state import Parked
from locum_agents.assistant.store.memory import Memory

WHICH = "More than one proposal is open. Say which you mean, or withdraw it and ask again."
UNCLEAR = 'I could not tell what to change, so the proposal stands. Give the new value, or say "never mind".'
NONE_WAITS = 'I found no such proposal waiting, so I withdrew nothing. To see those that wait, ask "what is waiting?".'
ALREADY = "The proposal already says that, so it stands as it is."
KEPT = 'The proposal stands. To take it back, say "never mind".'
_RECORDS = (Shape.TEXT, Shape.CODE)


class Amendments(Withdrawals):
    def read(self, plan: Plan) -> Plan | None:
        """No word approves one."""
        message, reply_to, readings = self.request.message, self.request.reply_to, self.readings
        proposals = [each for each in self.parked if each.approval_id and each.key in self.directory.skills]
        proposals = [each for each in proposals if reply_to in (None, each.task_id)]
        latest = self._named(proposals) or [each for each in proposals if each.age == proposals[0].age]
        waiting = [each for each in latest if each.awaits_approval or reply_to]
        if agrees(message):
            for each in distinct(waiting):
                plan = self._do.show(plan, each, message)
            return plan if waiting else None
        if len(waiting) == 1 and waiting[0].age == 1 and replies.asks_what_it_comes_to(message):
            return self._do.show(plan, waiting[0], message).changed(notices=plan.notices)
        if waiting and replies.keeps(message):
            return plan.saying(own_answer("", {}, KEPT, reason="unclear"))
        if described := self.described([each for each in proposals if each.awaits_approval]):
            return self.withdrawn(plan, described)
        if takes_back_a_proposal(message) and not (waiting and declines(message)):
            return plan.saying(own_answer("", {}, NONE_WAITS, reason="unclear"))
        if len(waiting) == 1 and waiting[0].age == 1 and self._asks_for_other_terms(waiting[0]):
            return self._amended(plan, waiting[0])
        if declines(message) or (
            replies.gives_up(message)
            and not self.names_another(latest)
            and all(each.score < CLEAR_REQUEST or (each.recalled and each.writes) for each in readings)
        ):
            # A bare "no" is about what was just said. "Never mind" can reach further back.
            reaches = reply_to or (
                not replies.is_a_bare_no(message)
                and (not readings or (waiting and waiting[0].age <= self.memory.idle_turns + 1))
            )
            names = [each.text for each in self.directory.index.whole(message).mentions if each.strength > WEAK]
            latest = [p for p in latest if any(has_the_words(name, p.message) for name in names)] or latest
            return self.withdrawn(plan, [each for each in latest if each.age == 1] or (waiting if reaches else []))
        if reply_to:
            return self._amended(plan, proposals[0]) if proposals else None
        if readings and all(each.withheld == "forbidden" for each in readings):
            forbidden = [each for each in proposals if each.awaits_approval and self.forbids(each)]
            if forbidden or not sounds_like_a_correction(message):
                return self.withdrawn(plan, forbidden)
            readings = []
        if (
            len(waiting) == len(readings) == 1
            and self._has_every_figure(readings[0])
            and (longer := self._with_more_items(waiting[0], readings[0]))
        ):
            return self._do.amend(plan, waiting[0], self._as_listed(waiting[0], longer), message)
        clear = [each for each in readings if each.score >= CLEAR_REQUEST and not each.missing]
        # In "actually 20, not 5", the figures speak for a correction, and only memory for a question.
        corrects = sounds_like_a_correction(message) and any(map(str.isdigit, message))
        changes = clear and sounds_like_a_correction(message) and any(self._may_correct(p, clear) for p in waiting)
        changes = changes or (len(waiting) == 1 and self._leans_on(waiting[0]))
        if not clear or changes or (corrects and all(each.recalled and not each.writes for each in clear)):
            return self._corrected(plan, waiting or [each for each in latest if each.age == 1])
        if len(waiting) == 1 and self._seems_meant_for(waiting[0], clear):
            return self._amended(plan, waiting[0])
        same = [each for each in waiting if each.key == clear[0].target]
        own = [each for each in same if self._keeps_its_subject(each, clear)]
        same = own or [each for each in same if each.age == 1]
        mended = own and (
            _goes_further(clear[0].calls[0], own[0], self.memory)
            or (
                (sounds_like_a_correction(message) or own[0].skill in keys(message)[2:])
                and not self.directory.targets[own[0].key].takes_items
            )
        )
        if (
            len(same) == len(readings) == len(clear[0].calls) == 1
            and not clear[0].withheld
            and (mended or replaces_the_last(message))
        ):
            # What is not said again stays, if it is for the same record.
            kept = same[0].arguments if clear[0].recalled or mended else {}
            return self._do.amend(plan, same[0], kept | clear[0].calls[0], message)
        return None

    def _named(self, proposals: Sequence[Parked]) -> list[Parked]:
        """An older proposal is meant if the message names its record or a figure that it rejects, and no other's."""
        said = self.directory.index.whole(self.request.message)
        names = [m.text for m in said.mentions if m.record or (m.shape is Shape.NUMBER and m.before == cues.NOT)]
        named = [
            each
            for each in proposals
            if each.awaits_approval and names and all(has_the_words(n, known_by(each)) for n in names)
        ]
        return named if len(named) == 1 and named[0].age != proposals[0].age else []

    def _leans_on(self, proposal: Parked) -> bool:
        """Whether the message, straight after a proposal, has values that make sense only as a change to it."""
        said = self._said(proposal)
        target = self.directory.targets[proposal.key]
        if proposal.age != 1 or asks_for_another(said.text) or not corrections(said, target, proposal.arguments):
            return False
        names_no_other = all(
            points_at(replace(said, mentions=(each,)), target.parameters, proposal.arguments)
            for each in said.mentions
            if each.shape is Shape.TEXT and not each.ordinary
        )
        partial = (each.target == proposal.key and (each.missing or each.recalled) for each in self.readings)
        if self.readings and all(partial):
            # With the code of another record, it is a new request that has yet to be finished.
            keyed = [each.name for each in target.parameters if each.required and each.shape is Shape.CODE]
            calls = (call for each in self.readings for call in each.calls)
            same = all(call[name] == proposal.arguments.get(name) for call in calls for name in keyed if name in call)
            return same and names_no_other
        faint = all(each.score < CLEAR_REQUEST for each in self.readings)
        return faint and is_near(said, target, proposal.arguments) and (names_no_other or not said.bare)

    def _asks_for_other_terms(self, proposal: Parked) -> bool:
        """As "can you do 10% off on that loan?" does, with the noun of the proposal's own skill."""
        said, noun = self._said(proposal), proposal.skill.rpartition("_")[2]
        new = any(each.score >= CLEAR_REQUEST and each.target != proposal.key and each.writes for each in self.readings)
        return bool(unusable_in(said, self.directory.targets[proposal.key])) and names_the(noun, said.text) and not new

    def _has_every_figure(self, reading: Candidate) -> bool:
        figures = (
            each for each in self.directory.index.whole(self.request.message).mentions if each.shape is Shape.NUMBER
        )
        return all(reading.start <= each.start < reading.end for each in figures)

    def _with_more_items(self, proposal: Parked, reading: Candidate) -> JsonObject | None:
        """ "They also want two of B" goes on the list that is waiting, unless it names someone else."""
        if reading.target != proposal.key or reading.withheld or not adds_to_the_last(self.request.message):
            return None
        message = self.request.message
        said = {name: value for name, value in reading.calls[0].items() if name not in reading.recalled}
        lists = {
            name: [*proposal.arguments.get(name, ()), *value] for name, value in said.items() if isinstance(value, list)
        }
        held, asked = (from_the_list(each, self.memory) for each in (proposal.arguments, reading.calls[0]))
        same = all(_is_one_name(held.get(name), value) for name, value in asked.items() if name not in lists)
        named = [each for each in self._said(proposal).mentions if each.shape is Shape.TEXT]
        listed = [each for each in self.directory.targets[proposal.key].parameters if each.name in lists]
        old = all(points_at(replace(self._said(proposal), mentions=(m,)), listed, proposal.arguments) for m in named)
        return (
            proposal.arguments | lists
            if lists
            and same
            and not (old and (sounds_like_a_correction(message) or cues.ADDING.isdisjoint(keys(message))))
            else None
        )

    def restated(self) -> tuple[Parked, str] | None:
        """After "raise it by 5", "make it 7" is that request again with the new figure, in place of its proposal."""
        last = [each for each in self.parked if each.awaits_approval and each.age == 1]
        sums = (
            [last[0].arguments[name] for name, origin in last[0].origins.items() if origin.source == "sum"]
            if last
            else []
        )
        if len(last) != 1 or len(sums) != 1 or not self.memory.recent or last[0].key not in self.directory.targets:
            return None
        said, earlier = (
            self.directory.index.whole(each) for each in (self.request.message, self.memory.recent[-1].message)
        )
        if asks_for_something_else(said, self.directory.targets[last[0].key]):
            return None
        again = with_another_difference(earlier, said, read_number(str(sums[0])))
        return (last[0], again) if again else None

    def superseded(self) -> tuple[Parked, str] | None:
        """After "close 4711", "don't close it, renew it instead" withdraws that proposal and asks for the other."""
        last, message = [each for each in self.parked if each.awaits_approval and each.age == 1], self.request.message
        wanted = [each for each in self.readings if not (each.withheld or each.missing)]
        if len(last) == len(wanted) == 1 and not wanted[0].writes:
            forbids = any(each.withheld == "forbidden" and each.target == last[0].key for each in self.readings)
            verb, said = last[0].skill.split("_")[0], self.directory.index.whole(message)
            by_name = verb not in UNDOING and any(
                stance.forbids(said.words[start:end]) and verb in [word.key for word in said.words[start:end][:3]]
                for start, end in pieces_of(said.words, ())
            )
            return (last[0], wanted[0].text) if by_name or (forbids and self.forbids(last[0])) else None
        if len(last) != 1 or len(wanted) != 1 or wanted[0].target == last[0].key or not replaces_the_last(message):
            return None
        same = wanted[0].calls[0] and wanted[0].calls[0].items() <= last[0].arguments.items()
        return (last[0], wanted[0].text) if same else None

    def _may_correct(self, proposal: Parked, readings: Sequence[Candidate]) -> bool:
        """Whether the words are about what it holds, and name no argument that only another change has."""
        said, own = self._said(proposal), self.directory.targets[proposal.key].parameters
        names = {field.name for each in own for field in (each, *each.fields)}
        others = {p.name for each in readings for p in self.directory.targets[each.target].parameters} - names
        # "Change it to 5 of A" has a verb of its own, whichever change it is most like.
        named = points_at(said, own, proposal.arguments) and self._keeps_its_subject(proposal, readings)
        plainly = not cues.REACHING_BACK.isdisjoint(keys(said.text))
        elsewhere = all(
            e.writes and (e.target != proposal.key or ((e.recalled or named) and plainly)) for e in readings
        )
        about_it = all(each.recalled for each in readings) or points_at(said, own, proposal.arguments)
        fits = about_it and corrections(said, self.directory.targets[proposal.key], proposal.arguments)
        return bool(elsewhere and fits and others.isdisjoint(word.key for word in said.words))

    def _seems_meant_for(self, proposal: Parked, readings: Sequence[Candidate]) -> bool:
        """A new figure for something that it holds is not taken for another kind of change, on likeness alone."""
        said, target = self._said(proposal), self.directory.targets[proposal.key]
        sets = any(m.shape is Shape.NUMBER and m.before == cues.TO and not m.currency for m in said.mentions)
        corrects = sounds_like_a_correction(said.text) or (
            sets and target.takes_items and bool(corrections(said, target, proposal.arguments))
        )
        about_it = corrects and points_at(said, target.parameters, proposal.arguments)
        own = {stem(part) for each in readings for part in each.target.rpartition(".")[2].split("_")}
        other = all(each.writes and each.target != proposal.key for each in readings)
        return (
            (proposal.age == 1 or any(m.record for m in said.mentions))
            and about_it
            and other
            and own.isdisjoint(stem(word.key) for word in said.words)
        )

    def _keeps_its_subject(self, proposal: Parked, readings: Sequence[Candidate]) -> bool:
        """Whether they ask for the same change to the same record, with other figures."""
        keyed = [p.name for p in self.directory.targets[proposal.key].parameters if p.required and p.shape in _RECORDS]
        held, *asked = (
            from_the_list(each, self.memory) for each in (proposal.arguments, *(c for r in readings for c in r.calls))
        )
        same = all(_is_one_name(each.get(name), held.get(name)) for each in asked for name in keyed)
        return bool(keyed) and same and not asks_for_another(self.request.message)

    def _said(self, proposal: Parked) -> Clause:
        """The message, with an item that it picks by its place called by its name."""
        message, parameters = self.request.message, self.directory.targets[proposal.key].parameters
        for each in (each for each in parameters if each.shape is Shape.ITEMS):
            names = [str(item.get(each.thing.name)) for item in proposal.arguments.get(each.name, ())]
            message = with_item_named(message, names)
        # It may hold a record's key, while the user speaks of the name that they were shown.
        held = [proposal.arguments.get(each.name) for each in parameters if each.shape in (Shape.TEXT, Shape.ITEMS)]
        for mention in self.directory.index.whole(message).mentions if len(held) == 1 else ():
            name = re.sub(r" \d+$", "", mention.text)
            if (
                mention.shape is Shape.TEXT
                and not mention.ordinary
                and item_named(name, [proposal.message]) is not None
                and item_named(mention.text, [proposal.message]) is None
            ):
                message = message.replace(name, str(held[0]), 1)
        things = [
            str(item.get(each.thing.name))
            for each in parameters
            if each.shape is Shape.ITEMS
            for item in proposal.arguments.get(each.name, ())
        ]
        lines = [next((line for line in proposal.message.splitlines() if each in line), each) for each in things]
        for mention in (each for each in self.directory.index.whole(message).mentions if each.shape is Shape.TEXT):
            if (place := item_named(mention.text, lines)) is not None:
                message = message.replace(mention.text, things[place], 1)
        return self.directory.index.whole(message)

    def _corrected(self, plan: Plan, proposals: Sequence[Parked]) -> Plan | None:
        if not proposals:
            return None
        said, message, targets = self._said(proposals[0]), self.request.message, self.directory.targets
        alone = said.bare or not (self.readings or any(each.shape is Shape.CODE for each in said.mentions))
        just_a_number = alone and proposals[0].age == 1 and all(each.text[0].isdigit() for each in said.mentions)
        corrects = sounds_like_a_correction(message) or any(map(self._leans_on, proposals))
        dated = corrects and any(word.kind is Kind.TIME for word in said.words)
        if not (said.mentions or dated) or asks_after(said.words, 0) or not (corrects or just_a_number):
            return None
        if all(asks_for_something_else(said, targets[each.key], each.arguments) for each in proposals):
            return None
        fitting = [each for each in proposals if corrections(self._said(each), targets[each.key], each.arguments)]
        names = tuple(each for each in said.mentions if each.shape is Shape.TEXT and not each.ordinary)
        own = any(points_at(replace(said, mentions=names), targets[p.key].parameters, p.arguments) for p in proposals)
        others = names and not (fitting or own)
        if others and any(e.writes and e.missing for e in self.readings):
            return None  # It asks for another change, whose amount has yet to be worked out.
        named = [each for each in fitting if points_at(self._said(each), targets[each.key].parameters, each.arguments)]
        # Once the thread has turned to something else, "that" is no longer the proposal.
        moved_on = any(
            each.requests or each.said for each in self.memory.recent[len(self.memory.recent) - proposals[0].age + 1 :]
        )
        if moved_on and not (named or (fitting and not cues.REACHING_BACK.isdisjoint(keys(message)))):
            return None
        # A code that one proposal holds says which is meant, and is no new value for another.
        coded = replace(said, mentions=tuple(each for each in said.mentions if each.shape is Shape.CODE))
        meant = (
            named
            or [p for p in proposals if points_at(coded, targets[p.key].parameters, p.arguments)]
            or fitting
            or proposals
        )
        return (
            self._amended(plan, meant[0])
            if len(meant) == 1
            else plan.saying(own_answer("", {}, WHICH, reason="unclear"))
        )

    def _amended(self, plan: Plan, proposal: Parked) -> Plan:
        message, target = self.request.message, self.directory.targets[proposal.key]
        said = self._said(proposal)
        if terms := unusable_in(said, target):
            return plan.saying(
                own_answer(
                    "",
                    {},
                    f"{has_no_place(terms, self.directory.signatures[proposal.key].title)} The proposal stands.",
                    reason="unclear",
                )
            )
        found = corrections(said, target, proposal.arguments)
        # In "make that 60, they come in boxes of 12", the second figure is only the reason.
        first, _, reason = said.text.rpartition(", ")
        if not found and sounds_like_a_correction(first) and (SUBJECTS | {cues.IT}).intersection(keys(reason)[:1]):
            found = corrections(self.directory.index.whole(first), target, proposal.arguments)
            plan = plan.noting(left_undone([quoted([reason.rstrip(".")])])) if len(found) == 1 else plan
        held = (points_at(replace(said, mentions=(m,)), target.parameters, proposal.arguments) for m in said.mentions)
        if (len(found) == 1 and found[0].arguments == proposal.arguments) or (said.bare and not found and all(held)):
            return plan.saying(own_answer("", {}, ALREADY, reason="unclear"))
        if len(found) == 1:
            return self._do.amend(plan, proposal, self._as_listed(proposal, found[0].arguments), message)
        ways = [(each.label, [Errand(target=proposal.key, arguments=each.arguments, text=message)]) for each in found]
        return plan.saying(
            which_of(ways, amends=proposal.task_id) if ways else own_answer("", {}, UNCLEAR, reason="unclear")
        )

    def _as_listed(self, proposal: Parked, arguments: JsonObject) -> JsonObject:
        """A short name in what has changed may be that of an item in the last list."""
        changed = {name: value for name, value in arguments.items() if value != proposal.arguments.get(name)}
        return arguments | from_the_list(changed, self.memory)


def _is_one_name(one: object, other: object) -> bool:
    return one == other or (has_the_words(str(one), str(other)) and has_the_words(str(other), str(one)))


def _goes_further(call: JsonObject, proposal: Parked, memory: Memory) -> bool:
    """Whether it asks for all that a proposal does and more, such as a note or another item."""
    new, old = (from_the_list(each, memory) for each in (call, proposal.arguments))

    def holds(value: object, held: object) -> bool:
        listed = isinstance(value, list) and isinstance(held, list) and all(each in value for each in held)
        return listed or _is_one_name(value, held)

    return new != old and all(name in new and holds(new[name], held) for name, held in old.items())
