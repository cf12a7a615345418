"""Who may propose an action, and who must approve it. Pure."""

from decimal import Decimal, InvalidOperation
from itertools import takewhile

from locum.contract.action import Action
from locum.contract.errors import Forbidden
from locum_identity.registry.entries import Client, Person, Registry, Rule, WriteTool


def admit(registry: Registry, client: Client, person: Person, action: Action) -> tuple[WriteTool, Rule]:
    """The registry, and never the request, says what a tool needs."""
    if (tool := registry.writes.get(action.name)) is None:
        raise Forbidden(f"{action.name} is not registered as a write.")
    if registry.is_disabled(client.name):
        raise Forbidden(f"{client.name} is disabled.")
    if tool.audience not in client.reaches or tool.scope not in client.scopes:
        raise Forbidden(f"{client.name} is not registered for {action.name}.")
    if tool.scope not in person.scopes:
        raise Forbidden(f"{action.name} needs the scope {tool.scope}, which {person.id} does not have.")
    if (rule := rule_for(registry.rules, action, _amount(tool, action))) is None:
        raise Forbidden(f"No approval rule covers this use of {action.name}.", code="no_approval_rule")
    return tool, rule


def rule_for(rules: tuple[Rule, ...], action: Action, amount: Decimal | None) -> Rule | None:
    """The first rule that matches. Without an amount, the strictest that any amount could have matched."""
    covering = [rule for rule in rules if rule.covers(action.name)]
    if amount is not None:
        return next((rule for rule in covering if rule.above is None or amount > rule.above), None)
    reachable = covering[: len(list(takewhile(lambda rule: rule.above is not None, covering))) + 1]
    return max(reachable, key=lambda rule: (rule.role is not None, rule.above or 0), default=None)


def is_approver(person: Person, role: str | None, requester: Person | None) -> bool:
    if requester is None:
        return False
    if role is None:
        return person.id == requester.id
    # Someone who is limited to their own records decides only for those who share the limit.
    within = person.limited_to.items() <= requester.limited_to.items()
    return person.id != requester.id and role in person.roles and within


def _amount(tool: WriteTool, action: Action) -> Decimal | None:
    """Its size: a large refund is as weighty as a large charge."""
    if tool.amount is None:
        return None
    name = tool.amount.removeprefix("precondition.")
    given = (action.arguments if name == tool.amount else action.precondition).get(name)
    try:
        amount = Decimal(str(given))
    except InvalidOperation:
        return None
    return amount.copy_abs() if amount.is_finite() else None
