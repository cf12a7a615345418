"""Who may propose and approve an action, its states, and every way from one to the next. Pure. No state goes back.

pending ──► rejected | withdrawn | expired
   └──────► approved ──► executed | failed | unknown | expired (only if never redeemed)
"""

from collections.abc import Sequence
from decimal import Decimal, InvalidOperation
from itertools import takewhile
from typing import Any

from pydantic import Field

from locum.contract.action import MASK, Action, action_digest
from locum.contract.approval import OPEN_STATES, Decision, Outcome, State
from locum.contract.base import Frozen
from locum.contract.errors import Conflict, Forbidden, Gone
from locum.contract.origin import Origins
from locum.contract.text import with_article
from locum_identity.registry.entries import ApprovalRule, Client, Person, Registry, WriteTool


def admit(registry: Registry, client: Client, person: Person, action: Action) -> tuple[WriteTool, ApprovalRule]:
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


def rule_for(rules: tuple[ApprovalRule, ...], action: Action, amount: Decimal | None) -> ApprovalRule | None:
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


class Redemption(Frozen):
    """What the first redemption allowed. Later ones get the same, so that the receipt can always be read."""

    audience: str
    scope: str
    limited_to: dict[str, str]


class Filed(Frozen):
    id: str
    state: State = "pending"
    requester: str
    agent: str
    actors: tuple[str, ...]
    """Client ids, from the first agent to the one that filed."""
    turn_id: str
    message: str
    action: Action
    origins: Origins = Field(default_factory=dict)
    digest: str
    call_digest: str
    """The same for the same call, whatever the state of its record."""
    masked: tuple[str, ...]
    approver_role: str | None
    repeats: str | None = None
    created_at: float
    expires_at: float
    decided_by: str | None = None
    decided_at: float | None = None
    comment: str | None = None
    redemption: Redemption | None = None
    outcome: Outcome | None = None
    settled_at: float | None = None

    @property
    def shown_action(self) -> Action:
        """Only whole fields are masked. Otherwise an agent could pick a secret that hides another argument."""
        parts = {name: _masked(getattr(self.action, name), self.masked) for name in ("arguments", "precondition")}
        return self.action.model_copy(update=parts)

    @property
    def shown_digest(self) -> str:
        """From the real one, a short secret could be found by trying every value."""
        return action_digest(self.requester, self.agent, self.shown_action) if self.masked else self.digest


def _masked(value: Any, names: Sequence[str]) -> Any:
    if isinstance(value, dict):
        return {name: MASK if name in names else _masked(item, names) for name, item in value.items()}
    return [_masked(item, names) for item in value] if isinstance(value, list) else value


def lapse(filed: Filed, now: float) -> Filed:
    if filed.state in OPEN_STATES and filed.redemption is None and filed.expires_at <= now:
        return filed.model_copy(update={"state": "expired"})
    return filed


def decide(filed: Filed, registry: Registry, person: Person, decision: Decision, now: float) -> Filed:
    if not is_approver(person, filed.approver_role, registry.people.get(filed.requester)):
        who = (
            f"{with_article(filed.approver_role)} other than the requester" if filed.approver_role else "the requester"
        )
        raise Forbidden(f"Only {who} can decide this.")
    _require_pending(filed)
    if decision.digest != filed.shown_digest:
        raise Conflict("That digest is not this approval's; read the approval again.", code="digest_mismatch")
    if decision.decision == "approve" and registry.is_disabled(filed.agent):
        raise Conflict(f"{filed.agent} is disabled, so this stays pending; approve it once an admin enables that.")
    state = "approved" if decision.decision == "approve" else "rejected"
    decided = {"state": state, "decided_by": person.id, "decided_at": now, "comment": decision.comment}
    return filed.model_copy(update=decided)


def withdraw(filed: Filed, user: str | None, comment: str | None, now: float) -> Filed:
    """`user` is None when the agent withdraws."""
    if user not in (None, filed.requester):
        raise Forbidden("Only the requester can withdraw this; an approver can reject it.")
    _require_pending(filed)
    return filed.model_copy(update={"state": "withdrawn", "decided_by": user, "decided_at": now, "comment": comment})


def redeem(filed: Filed, registry: Registry, client: Client, now: float) -> Filed:
    """Rights are checked again the first time. If they have gone, the approval fails."""
    if filed.state != "approved":
        raise Conflict(f"The approval is {filed.state}.", code="not_approved")
    if filed.redemption:
        return filed
    try:
        requester, approver = (registry.people.get(name or "") for name in (filed.requester, filed.decided_by))
        if requester is None or approver is None:
            raise Forbidden("The requester or the approver is no longer a user.")
        tool, rule = admit(registry, client, requester, filed.action)
        if not is_approver(approver, rule.role or filed.approver_role, requester):
            raise Forbidden(f"{approver.id} may no longer approve this.")
    except Forbidden as refusal:
        return _settled(filed, Outcome(state="failed", code=Forbidden.code, message=refusal.message), now)
    allowed = Redemption(audience=tool.audience, scope=tool.scope, limited_to=dict(requester.limited_to))
    return filed.model_copy(update={"redemption": allowed})


def settle(filed: Filed, outcome: Outcome, now: float) -> Filed:
    if filed.outcome and filed.state == outcome.state:
        return filed
    if filed.state != "approved" or filed.redemption is None:
        raise Conflict(f"The approval is {filed.state}, and waits for no outcome.", code="not_redeemed")
    return _settled(filed, outcome, now)


def _settled(filed: Filed, outcome: Outcome, now: float) -> Filed:
    return filed.model_copy(update={"state": outcome.state, "outcome": outcome, "settled_at": now})


def _require_pending(filed: Filed) -> None:
    if filed.state == "expired":
        raise Gone("The approval has expired; ask again to get a new one.")
    if filed.state != "pending":
        raise Conflict(f"The approval is already {filed.state}.", code="already_decided")


def orphan(filed: Filed, now: float) -> Filed:
    """Its agent or its requester has been removed. Whoever is given that name next must not inherit it."""
    if filed.state == "pending":
        return withdraw(filed, None, "Its agent or its requester was removed.", now)
    if filed.redemption is None:
        return _settled(
            filed, Outcome(state="failed", code="removed", message="Its agent or requester was removed."), now
        )
    message = "Its agent was removed while the action was being carried out."
    return _settled(filed, Outcome(state="unknown", code="removed", message=message), now)
