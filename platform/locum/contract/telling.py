"""A turn's result as one text, for a client that shows nothing else."""

from locum.contract.turn import TurnResult


def as_text(result: TurnResult, console: str | None) -> str:
    """The message is whole and unchanged. What such a client could not show stands before it and after it."""
    news = [
        f"Since your last message: {each.message}"
        for each in result.outcomes
        if each not in result.answers and each.reason != "withdrawn"
    ]
    after = []
    for answer in (each for each in result.answers if each.needs_the_user):
        if any(choice.label not in answer.message for choice in answer.choices):
            after.append("\n".join(f"{place}. {each.label}" for place, each in enumerate(answer.choices, start=1)))
        if answer.approval_id:
            where = (
                f"{console}/approvals/{answer.approval_id}"
                if console
                else f"`locum approvals approve {answer.approval_id}`"
            )
            after.append(f"It cannot be approved here. To see the exact action and decide: {where}")
    if result.waiting_steps:
        after.append('Afterwards, say "ok" or "resume" to go on.')
    return "\n\n".join([*news, result.message, *dict.fromkeys(after)])
