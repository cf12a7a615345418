"""An approval as it is shown: with its secret arguments masked wherever they appear."""

from collections.abc import Iterator, Sequence
from typing import Any

from locum.contract.action import MASK
from locum.contract.approval import Approval, Outcome
from locum_identity.approvals.lifecycle import Filed, is_approver
from locum_identity.registry.entries import Client, Person, Registry


def shown(filed: Filed, turn_ids: Sequence[str], registry: Registry, viewer: Person | Client | None) -> Approval:
    secrets = sorted(set(_secrets(filed.action.model_dump(), filed.masked)), key=len, reverse=True)

    def hidden(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: MASK if name in filed.masked else hidden(item) for name, item in value.items()}
        if isinstance(value, list):
            return [hidden(item) for item in value]
        for secret in secrets if isinstance(value, str) else ():
            value = value.replace(secret, MASK)
        return value

    outcome = filed.outcome
    return Approval.model_validate(
        dict(filed)
        | {
            "via": [registry.name_of(each) for each in filed.actors],
            "turn_ids": turn_ids,
            "message": hidden(filed.message),
            "action": filed.shown_action,
            # The agent knows what it filed.
            "digest": filed.digest if isinstance(viewer, Client) else filed.shown_digest,
            "outcome": outcome
            and Outcome.model_construct(
                state=outcome.state, code=outcome.code, message=hidden(outcome.message), facts=hidden(outcome.facts)
            ),
            "may_decide": isinstance(viewer, Person)
            and is_approver(viewer, filed.approver_role, registry.people.get(filed.requester)),
        }
    )


def _secrets(value: Any, names: Sequence[str], *, inside: bool = False) -> Iterator[str]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _secrets(item, names, inside=inside or name in names)
    elif isinstance(value, list):
        for item in value:
            yield from _secrets(item, names, inside=inside)
    elif inside and value not in (None, ""):
        yield str(value)
