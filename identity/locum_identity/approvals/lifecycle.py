"""An approval's states, and every way from one to the next. Pure. No state goes back.

pending ──► rejected | withdrawn | expired
   └──────► approved ──► executed | failed | unknown | expired (only if never redeemed)
"""

from collections.abc import Sequence

from pydantic import Field

from locum.contract.action import Action, Proviso, action_digest
from locum.contract.approval import CONDITION_FAILED, EARLIER_FAILED, NO_RULE, OPEN_STATES, Decision, Outcome, State
from locum.contract.base import Frozen
from locum.contract.errors import Conflict, Forbidden, Gone, Unavailable
from locum.contract.masking import masked, secrets_in
from locum.contract.origin import Origins
from locum.contract.text import with_article
from locum.service.seal import Seal
from locum_identity.approvals.rules import admit, is_approver, rule_for
from locum_identity.registry.entries import Client, Person, Registry

CHECKED_SECONDS = 10
"""How long after its conditions were asked a write may begin."""


class NotYet(Unavailable):
    """An approved action must wait."""


class Redemption(Frozen):
    """What the first redemption allowed. Later ones get the same, so that the receipt can always be read."""

    audience: str
    scope: str
    limited_to: dict[str, str]
    called_off: str | None = None


class Filed(Frozen):
    """As it is stored. The values of masked arguments are in `sealed`, and nowhere else."""

    id: str
    state: State = "pending"
    requester: str
    requester_id: str
    agent: str
    actors: tuple[str, ...]
    """Client ids, from the first agent to the one that filed."""
    turn_id: str
    message: str
    action: Action
    origins: Origins = Field(default_factory=dict)
    digest: str
    """Of the action as it is shown. From the real one, a short secret could be found by trying every value."""
    call_digest: str
    """The same for the same call, whatever the state of its record."""
    work_digest: str
    """The same for the same call, whoever asks for it."""
    masked: tuple[str, ...]
    sealed: str | None = None
    approver_role: str | None
    second_approver_role: str | None = None
    """It takes the place of `approver_role` once the first approver has approved."""
    first_approver: str | None = None
    first_role: str | None = None
    repeats: str | None = None
    created_at: float
    expires_at: float
    decided_by: str | None = None
    decided_at: float | None = None
    comment: str | None = None
    redemption: Redemption | None = None
    outcome: Outcome | None = None
    settled_at: float | None = None

    place: tuple[int, ...] = ()
    together: tuple[str, ...] = ()
    follows: tuple[str, ...] = ()
    stops: bool = False
    record: tuple[str, ...] = ()
    rivals: tuple[str, ...] = ()
    """The titles of the others of its turn that are about the same record, and may or may not clash with it."""
    proviso: Proviso | None = None
    conditions: tuple[str, ...] = ()
    checked_at: float | None = None
    asked_at: float | None = None
    """When its conditions were last asked for this action itself, and not for one before it."""
    findings: tuple[tuple[str, str], ...] = ()
    """Each with the scope that a person needs in order to see it."""
    said: str = ""
    reason: str | None = None
    names: dict[str, str] = Field(default_factory=dict)
    warnings: tuple[str, ...] = ()

    def closed(self, seal: Seal) -> "Filed":
        """With its secrets sealed."""
        if not self.masked:
            return self
        secrets = secrets_in(self.action.model_dump(), self.masked)
        # Only whole fields are masked here. Otherwise an agent could pick a secret that hides another argument.
        parts = {name: masked(getattr(self.action, name), self.masked) for name in ("arguments", "precondition")}
        action = self.action.model_copy(update=parts)
        texts = self.model_dump(include={"message", "said", "names", "warnings", "conditions", "comment"})
        hidden = {name: masked(text, (), secrets) for name, text in texts.items()} | {
            "action": action,
            "proviso": None,
            "outcome": self.outcome and self.outcome.without(self.masked, secrets),
            "digest": action_digest(self.requester, self.agent, action),
            "call_digest": seal.keyed(self.call_digest),
            "work_digest": self.work_digest and seal.keyed(self.work_digest),
            "sealed": seal.close(self.model_dump(mode="json", include={"action", "proviso"})),
        }
        return Filed.model_validate(dict(self) | hidden)

    def opened(self, seal: Seal) -> "Filed | None":
        """With the real action. None if identity's root secret has changed since it was sealed."""
        if self.sealed is None:
            return self
        return Filed.model_validate(dict(self) | real) if (real := seal.open(self.sealed)) else None

    def without_secrets_of(self, other: "Filed", seal: Seal) -> "Filed":
        secrets = secrets_in((other.opened(seal) or other).action.model_dump(), other.masked)
        return self.model_copy(update={"said": masked(self.said, (), secrets)})

    def requester_in(self, registry: Registry) -> Person | None:
        person = registry.people.get(self.requester)
        return person if person and person.uid == self.requester_id else None

    def awaits(self, person: Person, registry: Registry) -> bool:
        """Whether they are one of those who decide it now."""
        return person.id != self.first_approver and is_approver(person, self.approver_role, self.requester_in(registry))


def lapse(filed: Filed, now: float) -> Filed:
    if filed.state in OPEN_STATES and filed.redemption is None and filed.expires_at <= now:
        return filed.model_copy(update={"state": "expired"})
    return filed


def decide(filed: Filed, registry: Registry, person: Person, decision: Decision, now: float) -> Filed:
    if person.id == filed.first_approver and filed.state == "pending":
        raise Conflict("You have approved this already; it now waits for a second person.", code="already_decided")
    if not filed.awaits(person, registry):
        role = filed.approver_role
        raise Forbidden(f"Only {with_article(role) + ' other than ' if role else ''}the requester can decide this.")
    _require_pending(filed)
    if decision.digest != filed.digest:
        raise Conflict("That digest is not this approval's; read the approval again.", code="digest_mismatch")
    if decision.decision == "approve" and registry.is_disabled(filed.agent):
        raise Conflict(f"{filed.agent} is disabled, so this stays pending; approve it once an admin enables that.")
    comment = " / ".join(filter(None, [filed.comment, decision.comment])) or None
    if decision.decision == "approve" and filed.second_approver_role:
        first = {"first_approver": person.id, "first_role": filed.approver_role, "comment": comment}
        roles = {"approver_role": filed.second_approver_role, "second_approver_role": None}
        return filed.model_copy(update=first | roles)
    state = "approved" if decision.decision == "approve" else "rejected"
    return filed.model_copy(update={"state": state, "decided_by": person.id, "decided_at": now, "comment": comment})


def reassign(filed: Filed, registry: Registry, now: float) -> Filed:
    """A pending approval goes to whom the rules now name. A first approval stands if the same role must give it."""
    real = filed.opened(registry.seal)
    if real is None or filed.action.name not in registry.writes:
        return filed
    if (name := rule_for(registry, real.action)) is None:
        return withdraw(filed, None, NO_RULE, now)
    rule = registry.estate.rules[name]
    if filed.first_approver and rule.second_approver and rule.role == filed.first_role:
        return filed.model_copy(update={"approver_role": rule.second_approver})
    roles = {"approver_role": rule.role, "second_approver_role": rule.second_approver}
    return filed.model_copy(update=roles | {"first_approver": None, "first_role": None})


def withdraw(filed: Filed, user: Person | None, comment: str | None, now: float) -> Filed:
    """`user` is None when the agent withdraws."""
    if user and user.uid != filed.requester_id:
        raise Forbidden("Only the requester can withdraw this; an approver can reject it.")
    _require_pending(filed)
    by = user and user.id
    return filed.model_copy(update={"state": "withdrawn", "decided_by": by, "decided_at": now, "comment": comment})


def give_reason(filed: Filed, person: Person, reason: str) -> Filed:
    if person.uid != filed.requester_id:
        raise Forbidden("Only the requester can give their reason; an approver can comment.")
    _require_pending(filed)
    if filed.first_approver and filed.first_approver != person.id:
        raise Conflict(f"{filed.first_approver} has approved it as it stands, so the reason cannot be changed.")
    return filed.model_copy(update={"reason": reason.strip() or None})


def in_turn(filed: Filed, earlier: Sequence[Filed], now: float) -> Filed:
    """An approved action waits for those that were decided with it and come first, and may fail with them."""
    if filed.state != "approved":
        raise Conflict(f"The approval is {filed.state}.", code="not_approved")
    if filed.redemption:
        return filed
    if any(each.state in OPEN_STATES for each in earlier):
        raise NotYet("An action that comes before it has not ended yet.")
    if filed.stops and any(each.state != "executed" for each in earlier):
        message = "A change that was approved with it, and came before it, was not carried out."
        return _settled(filed, Outcome(state="failed", code=EARLIER_FAILED, message=message), now)
    return filed


def checked(
    filed: Filed, failure: str | None, findings: Sequence[tuple[str, str]], now: float, *, asked: bool = True
) -> Filed:
    """Once it has been redeemed it may have run, and only its receipt can tell."""
    if filed.state != "approved":
        return filed
    filed = filed.model_copy(update={"checked_at": now, "asked_at": now if asked else filed.asked_at})
    if failure is None:
        return filed
    filed = filed.model_copy(update={"findings": tuple(findings)})
    if filed.redemption:
        return filed.model_copy(update={"redemption": filed.redemption.model_copy(update={"called_off": failure})})
    return _settled(filed, Outcome(state="failed", code=CONDITION_FAILED, message=failure), now)


def redeem(filed: Filed, registry: Registry, client: Client, now: float) -> Filed:
    """Rights are checked again the first time. If they have gone, the approval fails."""
    if filed.state != "approved":
        return filed
    if (real := filed.opened(registry.seal)) is None:
        lost = "Its masked values were sealed under an earlier root secret, so it cannot be sent."
        return _settled(filed, Outcome(state="unknown" if filed.redemption else "failed", message=lost), now)
    if real.proviso and (filed.checked_at or 0) < now - CHECKED_SECONDS:
        raise NotYet("Its conditions must be checked first.")
    if filed.redemption:
        return filed
    try:
        requester = filed.requester_in(registry)
        names = [name for name in (filed.first_approver, filed.decided_by) if name]
        if requester is None or not all(name in registry.people for name in names):
            raise Forbidden("The requester or the approver is no longer a user.")
        tool, rule = admit(registry, client, requester, real.action)
        if rule.second_approver and not filed.first_approver:
            raise Forbidden("It now needs a second approver.")
        roles = [rule.role or (filed.first_role if filed.first_approver else filed.approver_role)]
        for name, role in zip(names, [*roles, rule.second_approver or filed.approver_role], strict=False):
            if not is_approver(registry.people[name], role, requester):
                raise Forbidden(f"{name} may no longer approve this.")
    except Forbidden as refusal:
        return _settled(filed, Outcome(state="failed", code=Forbidden.code, message=refusal.message), now)
    allowed = Redemption(audience=tool.audience, scope=tool.entry.scope, limited_to=dict(requester.limited_to))
    return filed.model_copy(update={"redemption": allowed})


def settle(filed: Filed, outcome: Outcome, seal: Seal, now: float) -> Filed:
    if filed.outcome and filed.state == outcome.state:
        return filed
    if filed.state != "approved" or filed.redemption is None:
        raise Conflict(f"The approval is {filed.state}, and waits for no outcome.", code="not_redeemed")
    secrets = secrets_in((filed.opened(seal) or filed).action.model_dump(), filed.masked)
    # A condition may have ceased to hold because this very write had run.
    kept = filed.model_copy(update={"findings": ()}) if outcome.state == "executed" else filed
    return _settled(kept, outcome.without(filed.masked, secrets), now)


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
