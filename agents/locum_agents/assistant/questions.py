"""Tell a reply to an open question from a new request."""

from collections.abc import Sequence

from locum.routing.candidates import Candidate
from locum.routing.english import AUXILIARIES, FUNCTION_WORDS, QUESTION_WORDS, SMALL_TALK
from locum.routing.items import items_in
from locum.routing.parameters import Shape
from locum.routing.paths import parameter_at
from locum.routing.replies import declines, pick, value_in
from locum.routing.words import keys
from locum_agents.assistant.directory import Directory
from locum_agents.assistant.state import Parked

CLEAR_REQUEST = 0.5
"""A message that matches a skill this well is a request, even just after a question."""
MAX_REPLY_WORDS = 8

_PLEASANTRIES = FUNCTION_WORDS | {word for sentence in SMALL_TALK for word in keys(sentence)}


def question_answered(
    message: str,
    reply_to: str | None,
    questions: Sequence[Parked],
    readings: Sequence[Candidate],
    directory: Directory,
) -> Parked | None:
    """`questions` come with the latest turn's first, in the order in which they were asked."""
    if reply_to:
        return next((question for question in questions if question.task_id == reply_to), None)
    # An older question is answered only by naming a choice: "2" or "yes" is about what was just asked.
    for question in questions:
        if pick(message, question.choices, by_label_only=question.age != 1):
            return question
    fresh = [question for question in questions if question.age == 1]
    if fresh and declines(message):
        return fresh[0]
    said = keys(message)
    if not said or set(said) <= _PLEASANTRIES:
        return None
    if said[0] in QUESTION_WORDS | AUXILIARIES:
        return None
    for question in fresh:
        if _holds_a_value(message, question, readings, directory):
            return question
    return None


def _holds_a_value(message: str, question: Parked, readings: Sequence[Candidate], directory: Directory) -> bool:
    target = directory.targets.get(question.key)
    wanted = parameter_at(target.parameters, question.asks_for) if target and question.asks_for else None
    if wanted and wanted.shape is Shape.ITEMS:
        if not items_in(directory.index.whole(message), wanted):
            return False
    elif len(keys(message)) > MAX_REPLY_WORDS and question.asks_for and not (wanted and wanted.shape is Shape.PROSE):
        return False
    elif wanted and wanted.shape in (Shape.CODE, Shape.NUMBER, Shape.OPTION):
        # A bare code matches whichever skill has the tersest examples, so its score says little.
        bare = len(set(keys(message)) - _PLEASANTRIES - {wanted.name, "number", "mean"}) == 1
        if value_in(message, wanted) is None or bare:
            return value_in(message, wanted) is not None
    return all(each.score < CLEAR_REQUEST or each.missing for each in readings)
