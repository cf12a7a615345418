"""From an agent's filing to approvals: the same call is filed once, and two that clash are not both filed."""

import secrets
from collections.abc import Collection, Iterator, Sequence
from uuid import uuid4

from sqlalchemy import Connection, func, insert, select

from locum.auth.claims import Claims
from locum.contract.action import MAX_ACTION_BYTES, action_digest, canonical
from locum.contract.approval import OPEN_STATES, Entered, Filing
from locum.contract.errors import Conflict, Forbidden, InvalidInput, TooLarge, TooMany
from locum.contract.origin import Origin, Origins
from locum.plan.proviso import in_words, plan_of
from locum.service.logs import without_tokens, without_tokens_in
from locum_identity.approvals import lifecycle, store
from locum_identity.approvals.card import changes_of, title_of
from locum_identity.approvals.lifecycle import Filed
from locum_identity.approvals.rules import admit
from locum_identity.registry.entries import Client, Registry
from locum_identity.tables import approvals, filings
from locum_identity.tokens.policy import person_behind

REPEAT_SECONDS = 3600


def drafts(registry: Registry, client: Client, subject: Claims, filing: Filing, now: float) -> list[Filed]:
    """The approvals that a filing would make, if both the user and the agent have the right."""
    person, entered = person_behind(registry, client, subject), (filing, *filing.further)
    ids = tuple(secrets.token_hex(8) for _ in entered)
    shared = {
        "requester": person.id,
        "requester_id": person.uid,
        "agent": client.name,
        "actors": (*subject.actors, client.id),
        "turn_id": subject.turn_id or filing.turn_id or uuid4().hex,
        "together": ids if filing.further else (),
        "said": without_tokens(filing.said),
        "proviso": filing.proviso,
        "conditions": _conditions(filing, registry, person.scopes),
        "created_at": now,
    }

    def draft(index: int, each: Entered) -> Filed:
        action, call = each.action, each.action.model_copy(update={"precondition": {}})
        if len(canonical(action.model_dump())) > MAX_ACTION_BYTES:
            raise TooLarge(f"An action may hold at most {MAX_ACTION_BYTES:,} bytes.")
        if without_tokens_in(action.model_dump()) != action.model_dump():
            raise InvalidInput("An action is stored, so it may not hold a token.")
        tool, rule = admit(registry, client, person, action)
        own = without_tokens_in(each.model_dump(include={"message", "names", "warnings"})) | {
            "id": ids[index],
            "place": (*filing.place[:7], index),
            "action": action,
            "record": [name for name in each.record if name in action.arguments and name not in tool.entry.masked],
            "origins": _origins(each, secret=bool(tool.entry.masked)),
            "digest": action_digest(person.id, client.name, action),
            "call_digest": action_digest(person.uid, client.name, call),
            "work_digest": action_digest("", "", call),
            "masked": tool.entry.masked,
            "approver_role": rule.role,
            "second_approver_role": rule.second_approver,
            "expires_at": now + (rule.approval_seconds or registry.approval_seconds),
        }
        return Filed.model_validate(shared | own).closed(registry.seal)

    return [draft(index, each) for index, each in enumerate(entered)]


def _conditions(filing: Filing, registry: Registry, scopes: frozenset[str]) -> tuple[str, ...]:
    if (proviso := filing.proviso) is None:
        return ()
    if without_tokens_in(proviso.model_dump(mode="json")) != proviso.model_dump(mode="json"):
        raise InvalidInput("A condition is stored, so it may not hold a token.")
    if unaskable := [each.skill for each in proviso.premises if not registry.may_read(each.skill, scopes)]:
        raise Forbidden(f"Its condition rests on {unaskable[0]}, which is not a read that this user may ask for.")
    return tuple(in_words(plan_of(proviso), registry.skills))


def _origins(entered: Entered, *, secret: bool) -> Origins:
    """A detail could hold part of a secret, or a sum that gives it, so an action that may have one keeps none."""
    return {
        name: Origin.of(origin.source, "" if secret else without_tokens(origin.detail))
        for name, origin in entered.origins.items()
        if name in entered.action.arguments
    }


def file(connection: Connection, registry: Registry, new: Sequence[Filed], subject: Claims, filing: Filing) -> Filed:
    """The first of its approvals."""
    if subject.dry_run:
        raise Forbidden("A dry run files nothing.", code="dry_run")
    turn_id = subject.turn_id or filing.turn_id or subject.jti
    key = {"requester": new[0].requester_id, "agent": new[0].agent, "turn_id": turn_id, "step": filing.step}
    earlier = select(filings.c.approval_id).filter_by(**key).scalar_subquery()
    if found := store.find(connection, approvals.c.id == earlier):
        return found[0]
    if len({each.call_digest for each in new}) < len(new):
        raise InvalidInput("Nothing was proposed, since the same change is among these twice.")
    filed = _standing(connection, new) or [_added(connection, registry, each) for each in new][0]  # noqa: RUF015
    connection.execute(insert(filings), key | {"approval_id": filed.id})
    return filed


def _standing(connection: Connection, new: Sequence[Filed]) -> Filed | None:
    """The same calls, while they wait or are being carried out. Those that saw an older record give way.

    A set on which someone has begun to decide stays as it is.
    """
    wanted = {each.call_digest: each for each in new}
    found = store.find(connection, approvals.c.call_digest.in_(wanted), approvals.c.state.in_(OPEN_STATES))
    for old in found:
        members = store.find(connection, approvals.c.id.in_(old.together)) if old.together else [old]
        decided = any(
            each.decided_by or each.state == "approved" or (old.together and each.first_approver) for each in members
        )
        alike = {each.call_digest for each in members} == set(wanted)
        if alike and (
            decided
            or all(each.state == "pending" and _terms(each) == _terms(wanted[each.call_digest]) for each in members)
        ):
            return min(members, key=lambda each: each.place)
    for old in found:
        if old.state == "approved":
            raise Conflict("One of those changes is being carried out already; ask again when it has ended.")
        successor = wanted[old.call_digest]
        store.change(
            connection, old, lifecycle.withdraw(old, None, f"Replaced by {successor.id}.", successor.created_at)
        )
    return None


def _terms(filed: Filed) -> object:
    return filed.digest, filed.conditions


def _added(connection: Connection, registry: Registry, new: Filed) -> Filed:
    theirs = approvals.c.requester_id == new.requester_id
    pending = select(func.count()).where(theirs, approvals.c.state == "pending")
    if connection.execute(pending).scalar_one() >= (most := registry.estate.limits.pending_approvals):
        raise TooMany(f"You have {most} approvals pending; decide or withdraw some first.")
    recent = store.find(
        connection,
        approvals.c.call_digest == new.call_digest,
        approvals.c.state.in_(("executed", "unknown")),
        approvals.c.settled_at > new.created_at - REPEAT_SECONDS,
        limit=1,
    )
    beside = (theirs, approvals.c.turn_id == new.turn_id, approvals.c.state.in_(OPEN_STATES))
    rivals = tuple(_rivals(new, store.find(connection, *beside), registry)) if new.record else ()
    new = _kept_apart(connection, new, registry)
    store.add(
        connection, filed := new.model_copy(update={"repeats": recent[0].id if recent else None, "rivals": rivals})
    )
    return filed


def _kept_apart(connection: Connection, new: Filed, registry: Registry) -> Filed:
    """The actions of a turn share its message, so each one's secrets are taken out of the others' copies."""
    if not any(write.entry.masked for write in registry.writes.values()):
        return new
    for other in store.find(
        connection, approvals.c.requester_id == new.requester_id, approvals.c.turn_id == new.turn_id
    ):
        store.change(connection, other, other.without_secrets_of(new, registry.seal))
        new = new.without_secrets_of(other, registry.seal)
    return new


def _rivals(new: Filed, others: Collection[Filed], registry: Registry) -> Iterator[str]:
    """Raises if one is sure to spoil the other, since it changes a field that the other needs unchanged."""
    for other in (other for other in others if _record(other, registry) == _record(new, registry)):
        first, second = sorted((other, new), key=lambda each: each.place)
        changes = changes_of(first.action, registry)
        if set(changes) & set(second.action.precondition):
            raise Conflict(
                f"\u201c{title_of(new.action, registry)}\u201d was not proposed. It clashes with "
                f"\u201c{title_of(other.action, registry)}\u201d, since one changes the record that the other "
                "rests on. Decide that one, and then ask again if you still want this.",
                code="clash",
            )
        if not changes and set(first.action.precondition) & set(second.action.precondition):
            yield title_of(other.action, registry)


def _record(filed: Filed, registry: Registry) -> object:
    """Tool servers that share a database share their records."""
    server = registry.estate.tool_servers.get(filed.action.tool_server)
    where = (server and server.database) or filed.action.tool_server
    return where, {name: str(filed.action.arguments[name]) for name in filed.record}
