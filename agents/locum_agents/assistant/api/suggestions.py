"""Things that a user could ask, from the catalogue's examples."""

import re
from collections.abc import Mapping
from itertools import zip_longest

from locum.contract.catalogue import Rights
from locum.contract.skill import SLOT
from locum.contract.turn import Suggestion, Suggestions
from locum.routing.target import Target
from locum_agents.assistant.catalogue import Directory

MAX_SUGGESTIONS = 40


def suggestions(directory: Directory, rights: Rights) -> Suggestions:
    """One from each agent before a second from any, and those that can be asked as they stand first."""
    by_agent: dict[str | None, list[Target]] = {}
    for target in directory.offers(rights.scopes, None):
        by_agent.setdefault(target.key.partition(".")[0] if target.key in directory.skills else None, []).append(target)
    for targets in by_agent.values():
        targets.sort(key=lambda each: (each.writes, "<" in _filled(each, rights.limited_to)))
    mixed = [
        (agent, each)
        for row in zip_longest(*by_agent.values())
        for agent, each in zip(by_agent, row, strict=True)
        if each
    ]
    return Suggestions(
        suggestions=tuple(
            Suggestion(
                agent=agent, description=each.description, text=_filled(each, rights.limited_to), writes=each.writes
            )
            for agent, each in mixed[:MAX_SUGGESTIONS]
        ),
        agents=tuple(filter(None, by_agent)),
    )


def _filled(target: Target, own: Mapping[str, str]) -> str:
    """A write's values are left for the user to give, and so are those of a user who sees only their `own` records."""
    samples = dict(own)
    for each in () if target.writes or own else target.parameters:
        hinted = re.findall(r"such as (\S+?)\.?$", str(each.schema.get("description", "")))
        if given := each.schema.get("examples") or each.schema.get("enum") or hinted:
            samples[each.name] = str(given[0])
    return SLOT.sub(lambda slot: samples.get(slot[1], f"<{slot[1]}>"), target.examples[0])
