"""Hold an answer to its skill's declaration before it leaves the specialist."""

from typing import Any

from locum.contract.answer import MAX_ANSWER_BYTES, MAX_LIST_ITEMS, Answer, Reply
from locum.contract.errors import InvalidAnswer
from locum.specialist.skill import Skill

FILING_BYTES = 256
"""Room for what filing adds to an answer."""


def as_reply(skill: Skill, answer: Answer[Any], offset: int = 0) -> Reply:
    name = skill.schema.name
    if not isinstance(answer, Answer):
        raise InvalidAnswer(f"The skill {name} did not return an Answer.")
    # A subclass could carry more fields than were declared.
    if answer.facts is not None and type(answer.facts) is not skill.facts:
        raise InvalidAnswer(f"The skill {name} returned facts that it did not declare.")
    if answer.question and answer.question.argument.partition(".")[0] not in skill.arguments.model_fields:
        raise InvalidAnswer(f"The skill {name} asked for {answer.question.argument}, which is not an argument.")
    if answer.draft and not skill.schema.writes:
        raise InvalidAnswer(f"The skill {name} proposed an action, and is not declared with writes=True.")
    facts = answer.facts.model_dump(mode="json", by_alias=False) if answer.facts else {}
    for field, value in facts.items():
        if isinstance(value, list) and len(value) > MAX_LIST_ITEMS:
            message = f"The fact {field} of {name} has more than {MAX_LIST_ITEMS} items."
            raise InvalidAnswer(message, code="answer_too_large")
    if answer.page and not isinstance(facts.get(answer.page.fact), list):
        raise InvalidAnswer(f"The skill {name} paged {answer.page.fact}, which is not a list among its facts.")
    reply = Reply(
        page=answer.page and answer.page.model_copy(update={"offset": offset}),
        verdict=answer.verdict,
        message=answer.message,
        facts=facts,
        reason=answer.reason,
        needs_the_user=answer.question is not None,
        choices=answer.question.choices if answer.question else (),
        asks_for=answer.question.argument if answer.question else None,
    )
    if reply.size + (FILING_BYTES if answer.draft else 0) > MAX_ANSWER_BYTES:
        raise InvalidAnswer(f"The answer of {name} is over {MAX_ANSWER_BYTES:,} bytes.", code="answer_too_large")
    return reply
