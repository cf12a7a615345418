"""Who may propose an action, which rule covers it, and who may approve it. Pure."""

from collections.abc import Iterator, Sequence
from typing import Any

from locum.contract.action import Action
from locum.contract.errors import Forbidden
from locum.estate.config.rule import Rule, as_decimal, meets
from locum_identity.registry.entries import Client, Person, Registry, WriteTool


def admit(registry: Registry, client: Client, person: Person, action: Action) -> tuple[WriteTool, Rule]:
    """The registry, and never the request, says what a tool needs."""
    if (tool := registry.writes.get(action.name)) is None:
        raise Forbidden(f"{action.name} is not registered as a write.")
    if registry.is_disabled(client.name):
        raise Forbidden(f"{client.name} is disabled.")
    if tool.audience not in client.reaches or tool.entry.scope not in client.scopes:
        raise Forbidden(f"{client.name} is not registered for {action.name}.")
    if tool.entry.scope not in person.scopes:
        raise Forbidden(f"{action.name} needs the scope {tool.entry.scope}, which {person.id} does not have.")
    if (name := rule_for(registry, action)) is None:
        raise Forbidden(f"No approval rule covers this use of {action.name}.", code="no_approval_rule")
    return tool, registry.estate.rules[name]


def rule_for(registry: Registry, action: Action) -> str | None:
    """The name of the first rule that matches. Where that cannot be told, of the strictest that could have."""
    rules, possible = registry.estate.rules, []
    for name, rule in rules.items():
        if rule.covers(action.name) and False not in (found := set(_tests(rule, registry.writes[action.name], action))):
            possible.append(name)
            if None not in found:
                break
    return max(possible, key=lambda name: (*rules[name].strictness, rules[name].above or 0), default=None)


def _tests(rule: Rule, tool: WriteTool, action: Action) -> Iterator[bool | None]:
    if rule.above is not None:
        # Its size counts: a large refund is as weighty as a large charge.
        name = (amount := tool.entry.amount or "").removeprefix("precondition.")
        size = as_decimal((action.arguments if name == amount else action.precondition).get(name))
        yield None if size is None else size.copy_abs() > rule.above
    for path, wanted in rule.when.items():
        given = action.precondition if path.startswith("precondition.") else action.arguments
        found = {meets(value, wanted) for value in _at(given, path.removeprefix("precondition.").split("."))}
        yield found.pop() if len(found) == 1 else None


def _at(value: Any, path: Sequence[str]) -> Iterator[Any]:
    """A path goes through every item of a list."""
    if isinstance(value, list):
        for item in value:
            yield from _at(item, path)
    elif path:
        yield from _at(value.get(path[0]) if isinstance(value, dict) else None, path[1:])
    else:
        yield value


def is_approver(person: Person, role: str | None, requester: Person | None) -> bool:
    if requester is None:
        return False
    if role is None:
        return person.id == requester.id
    # Someone who is limited to their own records decides only for those who share the limit.
    within = person.limited_to.items() <= requester.limited_to.items()
    return person.id != requester.id and role in person.roles and within
