"""Settle which customer or product the user means, or ask them."""

from typing import Any, Literal

from locum import Answer, Choice, NotFound, Turn
from locum_agents.classic_models.lookup import Found

Kind = Literal["customer", "product"]


async def identify(turn: Turn, kind: Kind, words: str, argument: str | None = None) -> str | Answer[Any]:
    """The record's key, or the question to put to the user. `argument` is where the words stand, if not `kind`."""
    found = Found.model_validate(await turn.tools.resolve(f"find_{kind}", words=words, context=turn.text))
    if not found.candidates:
        raise NotFound(f'A {kind} matching "{words}" was not found.')
    if found.sure:
        return found.candidates[0].key
    choices = [Choice(label=f"{each.name} ({each.key})", value=each.key) for each in found.candidates]
    if len(choices) == 1:
        return Answer.ask(f'By "{words}", do you mean {choices[0].label}?', argument=argument or kind, choices=choices)
    lines = [f'Which {kind} do you mean by "{words}"?']
    lines += [f"{place}. {choice.label}" for place, choice in enumerate(choices, start=1)]
    if found.total > len(choices):
        lines.append(f"{found.total - len(choices):,} more fit as well; if it is one of those, give its full name.")
    return Answer.ask("\n".join(lines), argument=argument or kind, choices=choices)
