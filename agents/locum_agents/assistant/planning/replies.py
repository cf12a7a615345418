"""Read a message about something open by English rules. With a chat model, they read only what is plain."""

from pydantic import JsonValue

from locum.contract.turn import StepAnswer
from locum.plan.model import ASSISTANT, Ask, Errand, Plan
from locum.routing.choices import has_the_words, named_choice, only_picks, opening_pick, pick, picks
from locum.routing.doubts import MISSING
from locum.routing.english import cues, replies
from locum.routing.english.replies import agrees, declines, value_in
from locum.routing.english.words import keys
from locum.routing.items import items_in
from locum.routing.target import Parameter, Shape, parameter_at, with_value
from locum_agents.assistant.planning.amendments import Amendments
from locum_agents.assistant.planning.errands import left_undone, not_taken_into_account, quoted, with_errands
from locum_agents.assistant.planning.follow_ups import Situation
from locum_agents.assistant.planning.referring.mind import from_the_list
from locum_agents.assistant.planning.withdrawals import CLEAR_REQUEST
from locum_agents.assistant.state import Parked, unbegun

MAX_REPLY_WORDS = 8


class Replies(Situation):
    @property
    def _amendments(self) -> Amendments:
        return Amendments(self.request, self.parked, self.memory, self.readings, self.directory)

    @property
    def resumes(self) -> bool:
        waits = bool(self.parked or self.memory.suspended)
        return self.request.resume or (waits and replies.asks_to_go_on(self.request.message))

    def is_plain(self) -> bool:
        """Whether the message can mean only one thing, so that a model would have nothing to add."""
        message, reply_to = self.request.message, self.request.reply_to
        if self.resumes:
            return True
        if self.memory.awaits_a_reply and not reply_to:
            return False
        meant = [each for each in self.parked if (each.task_id == reply_to if reply_to else each.age == 1)]
        if replies.asks_for_more(message) and self.memory.unfinished:
            return not meant
        if meant and all(each.approval_id for each in meant) and agrees(message):
            return True
        if len(meant) != 1:
            return False
        if replies.plainly_declines(message):
            return not meant[0].choices or not replies.is_a_bare_no(message) or bool(pick(message, meant[0].choices))
        if not meant[0].is_a_question:
            return False
        if meant[0].choices:
            return only_picks(message, meant[0].choices)
        # A question that wants no argument comes from a graph or a foreign agent, which reads the words itself.
        if (wanted := self._wanted(meant[0])) is None:
            return True
        one_value = len(keys(message)) == 1 and (wanted.shape is not Shape.TEXT or message.strip().isdecimal())
        return one_value and wanted.shape is not Shape.PROSE and value_in(message, wanted) is not None

    def read(self, plan: Plan) -> Plan | None:
        """None for a new request."""
        message, reply_to, do = self.request.message, self.request.reply_to, self._do
        if self.resumes or (agrees(message) and not reply_to and do.can_go_on()):
            return do.resume(plan, self.parked)
        working = [each for each in self.parked if each.is_at_work and reply_to in (None, each.task_id)]
        if working and declines(message) and (reply_to or working[0] == self.parked[0]):
            return self._amendments.withdrawn(plan, [each for each in working if each.age == working[0].age])
        if working and reply_to:
            return do.resume(plan, working)
        if (several := self._for_several_choices(plan)) is not None:
            return several
        if (picked := self._picked_in_passing(plan)) is not None:
            return picked
        if question := self._question_answered():
            answers = named_choice(message, question.choices) or self._is_spelt_as_a_value(question)
            if self._turns_down(question) and not answers and not self._is_no(question):
                return do.withdraw(plan, question)
            return self._replied(plan, question, self._value(question))
        if replies.asks_for_more(message) and self.memory.unfinished:
            return do.more(plan)
        opening, _, rest = message.partition(",")
        if (found := self._amendments.read(plan)) or any(each.score >= CLEAR_REQUEST for each in self.readings):
            return found
        more = replies.asks_for_more(opening) and self.memory.unfinished and len(keys(opening)) > 1
        return do.more(plan).noting(left_undone([quoted([rest.strip()])])) if more else None

    def _turns_down(self, question: Parked) -> bool:
        """To a list of choices, "neither" does so whatever follows it, unless that is a name or a request."""
        message = self.request.message
        idle = not self.directory.index.whole(message).mentions and all(each.missing for each in self.readings)
        return declines(message) or bool(question.choices and idle and declines(message.partition(",")[0]))

    def _for_several_choices(self, plan: Plan) -> Plan | None:
        """Each look-up that asked is made for each record that the reply picks."""
        message, targets = self.request.message, self.directory.targets
        fresh = [each for each in self.parked if each.is_a_question and each.age == 1 and each.asks_for]
        asked = [each for each in fresh if each.choices == fresh[0].choices]
        if not asked or not (picked := picks(message, asked[0].choices)):
            return None
        waiting = filter(None, map(self._do.suspended_on, asked))
        if any(each.key not in targets or targets[each.key].writes for each in asked) or any(map(unbegun, waiting)):
            return None
        errands = [
            Errand(
                target=each.key, arguments=with_value(each.arguments, each.asks_for or "", choice.value), text=message
            )
            for choice in picked
            for each in asked
        ]
        return with_errands(
            plan.changed(closes=(*plan.closes, *(each.task_id for each in asked))), errands, self.directory
        )

    def _picked_in_passing(self, plan: Plan) -> Plan | None:
        """A reply may go on after its pick. If that names anything else, the user is told that it was left."""
        message, reply_to = self.request.message, self.request.reply_to
        asked = (each for each in self.parked if each.is_a_question and each.choices)
        question = next((each for each in asked if (each.task_id == reply_to if reply_to else each.age == 1)), None)
        if (
            question is None
            or pick(message, question.choices)
            or not (found := opening_pick(message, question.choices))
        ):
            return None
        choice, rest = found
        later = (each for each in self.readings if each.start or len(each.text) > len(message) - len(rest))
        describes = (keys(rest)[:2] == [cues.THE, cues.ONE] and "." not in rest) or (
            message.strip()[0].isdigit() and all(e.missing or e.recalled or e.start == 0 for e in self.readings)
        )
        if not describes and any(each.score + MISSING * bool(each.missing) >= CLEAR_REQUEST for each in later):
            return None
        plan, said = self._replied(plan, question, choice.value), self.directory.index.whole(rest)
        names = [each for each in said.mentions if not (each.ordinary or has_the_words(each.text, choice.label))]
        further = keys(rest)[:1] == [cues.AND]
        return not_taken_into_account(plan, [rest]) if names or further or "?" in rest else plan

    def _replied(self, plan: Plan, question: Parked, value: JsonValue) -> Plan:
        """One pick settles a name for every step that asks about it. Any other list is put next."""
        message, do = self.request.message, self._do
        plan = do.reply(plan, question, message, value)
        if isinstance(value, list) and (
            sums := [m.text for m in self.directory.index.whole(message).mentions if m.currency]
        ):
            plan = not_taken_into_account(plan, sums)
        if question.choices and question.asks_for in question.arguments and value is not None:
            plan = _with_the_name_settled(plan, question, value)
        for each in self.parked if question.choices and value is not None else ():
            if each is not question and each.is_a_question and each.choices and each.age == question.age:
                same = (each.message, each.choices) == (question.message, question.choices)
                plan = do.reply(plan, each, message, value) if same else plan.saying(StepAnswer(**dict(each)))
        return plan

    def _wanted(self, question: Parked) -> Parameter | None:
        target = self.directory.targets.get(question.key)
        return parameter_at(target.parameters, question.asks_for) if target and question.asks_for else None

    def _is_spelt_as_a_value(self, question: Parked) -> bool:
        """A code or an option that is the whole reply is the answer, even if it is an everyday word too."""
        wanted, said = self._wanted(question), self.request.message.strip(" .\n")
        narrow = wanted is not None and wanted.shape in (Shape.CODE, Shape.OPTION) and len(keys(said)) == 1
        return bool(narrow and wanted and value_in(said, wanted) is not None)

    def _is_no(self, question: Parked) -> bool:
        wanted = self._wanted(question)
        return wanted is not None and value_in(self.request.message, wanted) is False

    def _value(self, question: Parked) -> JsonValue:
        message = self.request.message
        if chosen := pick(message, question.choices):
            return chosen.value
        off_the_list = question.choices and message.strip().isdecimal() and len(message.strip()) <= 2
        if (wanted := self._wanted(question)) is None or off_the_list:
            return None
        if wanted.shape is Shape.ITEMS:
            return list(items_in(self.directory.index.whole(message), wanted)) or None
        said = self.directory.index.whole(message)
        names = [each for each in said.mentions if each.shape is Shape.TEXT and not each.ordinary]
        # In "the Dune that we spoke of", the name is a small part of the reply.
        if wanted.shape is Shape.TEXT and len(names) == 1 and len(said.words) - names[0].end > 3:
            return str(from_the_list({wanted.name: names[0].text}, self.memory)[wanted.name])
        return value_in(message, wanted)

    def _question_answered(self) -> Parked | None:
        message, questions = self.request.message, [each for each in self.parked if each.is_a_question]
        if self.request.reply_to:
            return next((each for each in questions if each.task_id == self.request.reply_to), None)
        # An older question is answered only by naming a choice: "2" or "yes" is about what was just asked.
        if picked := [each for each in questions if pick(message, each.choices, by_label_only=each.age != 1)]:
            return picked[0]
        fresh = [each for each in questions if each.age == 1]
        if fresh and self._is_spelt_as_a_value(fresh[0]):
            return fresh[0]
        if fresh and (self._turns_down(fresh[0]) or (agrees(message) and self._value(fresh[0]) is True)):
            return fresh[0]
        if replies.gives_nothing(message):
            return None
        return next(filter(self._holds_a_value, fresh), None)

    def _holds_a_value(self, question: Parked) -> bool:
        message, wanted = self.request.message, self._wanted(question)
        if question.choices and question.agent == ASSISTANT and len(keys(message)) > 3:
            return False  # It has no way to read any other reply than a pick.
        if wanted and wanted.shape is Shape.ITEMS:
            if not items_in(self.directory.index.whole(message), wanted):
                return False
        elif (
            len(keys(message)) > MAX_REPLY_WORDS
            and question.asks_for
            and not (wanted and wanted.shape in (Shape.PROSE, Shape.CODE))
        ):
            return False
        elif wanted and wanted.shape in (Shape.CODE, Shape.NUMBER, Shape.OPTION):
            # A bare code matches whichever skill has the tersest examples, so its score says little.
            bare = replies.gives_one_word(message, wanted.name)
            if value_in(message, wanted) is None or bare:
                return value_in(message, wanted) is not None
        elif (
            wanted and wanted.shape is Shape.TEXT and not replies.is_mostly_a_name(self.directory.index.whole(message))
        ):
            return False
        return all(each.score < CLEAR_REQUEST or each.missing for each in self.readings)


def _with_the_name_settled(plan: Plan, question: Parked, value: JsonValue) -> Plan:
    """The steps that have yet to run get the record that was picked, where they have the same name for it."""
    name, begun = question.asks_for or "", {*plan.follow_ups, *(each.step for each in plan.done)}
    steps = (
        step.model_copy(update={"work": work.model_copy(update={"arguments": work.arguments | {name: value}})})
        if isinstance(work := step.work, Ask)
        and step.id not in begun
        and not step.each
        and work.arguments.get(name) == question.arguments[name]
        else step
        for step in plan.steps
    )
    return plan.changed(steps=tuple(steps))
