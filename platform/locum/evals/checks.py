"""Compare a turn with what was expected of it. Pure."""

from collections.abc import Iterator, Sequence
from decimal import Decimal, InvalidOperation

from locum.contract.approval import Approval
from locum.contract.turn import TurnResult
from locum.evals.conversations import Expectation


def shortfalls(expect: Expectation, result: TurnResult, approvals: Sequence[Approval]) -> Iterator[str]:
    asked = [each for each in result.answers if each.agent != "assistant" and not each.skipped]
    compared = {
        "status": (expect.status, result.status),
        "verdict": (expect.verdict, result.verdict or "none"),
        "skills": (_sorted(expect.skills), sorted(f"{each.agent}.{each.skill}" for each in asked)),
        "tool_calls": (_sorted(expect.tool_calls), sorted({tool for each in asked for tool in each.tool_calls})),
    }
    yield from (
        f"{name}: expected {wanted}, got {got}" for name, (wanted, got) in compared.items() if wanted not in (None, got)
    )
    for skill, arguments in expect.arguments.items():
        given = [each.arguments for each in asked if f"{each.agent}.{each.skill}" == skill]
        if not any(_within(arguments, each) for each in given):
            yield f"arguments of {skill}: expected {arguments}, got {given or 'no call'}"
    yield from (
        f"says: {text!r} is not in the reply"
        for text in expect.says
        if text.casefold() not in result.message.casefold()
    )

    actions = [each.action for each in approvals]
    made = [f"{each.tool}{each.arguments}" for each in actions] or "none"
    if expect.proposal == "none":
        yield from [f"proposal: expected none, got {made}"] if actions else []
    elif wanted := expect.proposal:
        named = len(actions) == 1 and wanted.tool in (actions[0].tool, actions[0].name)
        if not (named and _within(wanted.arguments, actions[0].arguments)):
            yield f"proposal: expected {wanted.tool}{wanted.arguments}, got {made}"


def _sorted(names: Sequence[str] | None) -> list[str] | None:
    return None if names is None else sorted(names)


def _within(wanted: object, got: object) -> bool:
    """A mapping may have more keys. Text is compared without case, and numbers by value."""
    if isinstance(wanted, dict):
        return isinstance(got, dict) and all(key in got and _within(value, got[key]) for key, value in wanted.items())
    if isinstance(wanted, list):
        return isinstance(got, list) and len(got) == len(wanted) and all(map(_within, wanted, got))
    try:
        return Decimal(str(wanted)) == Decimal(str(got))
    except InvalidOperation:
        return str(wanted).casefold() == str(got).casefold()
