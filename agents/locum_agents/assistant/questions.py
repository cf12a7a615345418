"""Tell a reply to an open question from a new request."""

from collections.abc import Sequence

from locum.routing.english import AUXILIARIES, FUNCTION_WORDS, QUESTION_WORDS, SMALL_TALK
from locum.routing.index import Candidate
from locum.routing.parameters import Shape
from locum.routing.replies import declines, pick, value_in
from locum.routing.words import keys
from locum_agents.assistant.directory import Directory
from locum_agents.assistant.state import OpenQuestion

CLEAR_REQUEST = 0.5
"""A message that matches a skill this well is a request, even just after a question."""
MAX_REPLY_WORDS = 8

_PLEASANTRIES = FUNCTION_WORDS | {word for sentence in SMALL_TALK for word in keys(sentence)}


def question_answered(
    message: str,
    reply_to: str | None,
    questions: Sequence[OpenQuestion],
    readings: Sequence[Candidate],
    directory: Directory,
) -> OpenQuestion | None:
    """`questions` come with the latest turn's first, in the order in which they were asked."""
    if reply_to:
        return next((question for question in questions if question.task_id == reply_to), None)
    # An older question is answered only by naming a choice: "2" or "yes" is about what was just asked.
    for question in questions:
        if pick(message, question.choices, by_label_only=not question.fresh):
            return question
    fresh = [question for question in questions if question.fresh]
    if fresh and declines(message):
        return fresh[0]
    said = keys(message)
    if not said or len(said) > MAX_REPLY_WORDS or set(said) <= _PLEASANTRIES:
        return None
    if said[0] in QUESTION_WORDS | AUXILIARIES:
        return None
    for question in fresh:
        if _holds_a_value(message, question, readings, directory):
            return question
    return None


def _holds_a_value(message: str, question: OpenQuestion, readings: Sequence[Candidate], directory: Directory) -> bool:
    target = directory.targets.get(f"{question.agent}.{question.skill}") or directory.targets.get(question.skill)
    parameters = target.parameters if target else ()
    wanted = next((each for each in parameters if each.required and each.name not in question.arguments), None)
    if wanted and wanted.shape is not Shape.TEXT:
        # A bare code matches whichever skill has the tersest examples, so its score says little.
        bare = len(set(keys(message)) - _PLEASANTRIES - {wanted.name, "number", "mean"}) == 1
        if value_in(message, wanted) is None or bare:
            return value_in(message, wanted) is not None
    return all(each.score < CLEAR_REQUEST or each.missing for each in readings)
