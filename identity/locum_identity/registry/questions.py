"""What an admin asks of the registry: who would approve this, and who can do that?"""

from collections.abc import Iterator

from rapidfuzz.distance import Prefix

from locum.contract.action import Action
from locum.contract.errors import NotFound
from locum.contract.registry import Ability, Approvers, Trial
from locum.contract.text import words_of
from locum.estate.checks.shadows import who
from locum.estate.document import suggestion
from locum_identity.approvals.card import title_of
from locum_identity.approvals.rules import is_approver, rule_for
from locum_identity.registry.entries import Person, Registry

MAX_FOUND = 20
_ANYONE = Person("", frozenset(), frozenset(), {})


def approvers(registry: Registry, trial: Trial) -> Approvers:
    names = [name for name in registry.writes if trial.tool in (name, name.partition(".")[2])]
    if len(names) != 1:
        raise NotFound(f"Name one write, as server.tool{suggestion(trial.tool, registry.writes) or '.'}")
    if trial.requester and trial.requester not in registry.people:
        raise NotFound(f"There is no such user{suggestion(trial.requester, registry.people) or '.'}")
    server, _, tool = names[0].partition(".")
    action = Action(tool_server=server, tool=tool, arguments=trial.arguments, precondition=trial.precondition)
    requester, scope = registry.people.get(trial.requester or "", _ANYONE), registry.writes[names[0]].entry.scope
    if trial.requester and scope not in requester.scopes:
        return Approvers(summary=f"{requester.id} cannot ask for this, since none of their roles has {scope}.")
    if (name := rule_for(registry, action)) is None:
        return Approvers(summary="No rule covers this, so it cannot be proposed.")
    rule, people = registry.estate.rules[name], registry.people.values()
    roles = [rule.role, *filter(None, [rule.second_approver])]
    found = [tuple(person.id for person in people if is_approver(person, role, requester)) for role in roles]
    listed = " ".join(
        f"As {role}: {', '.join(names) or 'nobody at present'}."
        for role, names in zip(roles, found, strict=True)
        if role
    )
    seconds = rule.approval_seconds or registry.approval_seconds
    return Approvers(
        summary=f"Under the rule {name}, {who(rule)} would approve it, within {seconds / 3600:g} h. {listed}".strip(),
        rule=name,
        first=found[0],
        second=found[1] if rule.second_approver else None,
        seconds=seconds,
    )


def abilities(registry: Registry, search: str) -> list[Ability]:
    """Those that fit most of its words. A word fits one that begins alike, so that "prices" finds "price"."""
    wanted = [word for word in words_of(search)[:12] if len(word) > 2]

    def fit(ability: Ability) -> int:
        own = set(words_of(f"{ability.what} {ability.key} {ability.scope}"))
        return sum(
            any(Prefix.similarity(word, each) >= max(min(len(word), len(each)) - 1, 3, len(word) - 3) for each in own)
            for word in wanted
        )

    scored = [(fit(ability), ability) for ability in _all(registry)]
    best = max((score for score, _ in scored), default=0)
    return [ability for score, ability in scored if score == best > 0][:MAX_FOUND]


def _all(registry: Registry) -> Iterator[Ability]:
    estate = registry.estate

    def ability(key: str, what: str, agent: str, scopes: set[str], approval: tuple[str, ...] | None) -> Ability:
        users = [person for person in registry.people.values() if scopes <= person.scopes]
        return Ability(
            key=key,
            what=what,
            agent=agent,
            scope=" ".join(sorted(scopes)),
            roles=tuple(name for name, role in estate.roles.items() if scopes <= set(role.scopes)),
            users=tuple(f"{person.id}{' (own records)' * bool(person.limited_to)}" for person in users),
            approval=approval,
        )

    for agent in registry.catalogue.agents:
        for skill in agent.skills:
            if agent.foreign or (not skill.writes and skill.scope in agent.scopes):
                scopes = set(agent.scopes) if agent.foreign else {skill.scope}
                yield ability(f"{agent.name}.{skill.name}", skill.description, agent.name, scopes, None)
    # What identity would let be filed counts, whatever skills an agent has today.
    for key, tool in registry.writes.items():
        server, _, name = key.partition(".")
        title = title_of(Action(tool_server=server, tool=name, arguments={}), registry)
        rules = []
        for rule_name, rule in ((each, rule) for each, rule in estate.rules.items() if rule.covers(key)):
            always = rule.above is None and not rule.when
            rules.append(f"{who(rule)} ({'rule' if always else 'in the cases of the rule'} {rule_name})")
            if always:
                break
        for client in registry.clients.values():
            if tool.audience in client.reaches and tool.entry.scope in client.scopes:
                yield ability(key, title, client.name, {tool.entry.scope}, tuple(rules))
