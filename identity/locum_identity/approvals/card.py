"""An approval as people are shown it. Its title and its labels are the registry's, and never the agent's."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from locum.contract.action import Action, Labelled, action_digest
from locum.contract.approval import OPEN_STATES, Approval
from locum.contract.skill import SLOT
from locum.contract.text import as_label
from locum.estate.config.hosted import Write
from locum.estate.config.rule import as_decimal
from locum_identity.approvals.lifecycle import Filed
from locum_identity.registry.entries import Client, Person, Registry


def shown(
    filed: Filed,
    turn_ids: Sequence[str],
    registry: Registry,
    viewer: Person | Client | None,
    twins: Sequence[Filed] = (),
) -> Approval:
    """`twins` are other people's approvals for the same call."""
    person, values = viewer if isinstance(viewer, Person) else None, list(_values(filed, registry))
    # The agent knows what it filed.
    real = filed.opened(registry.seal) if isinstance(viewer, Client) else None
    return Approval.model_validate(
        dict(filed)
        | {
            "via": [registry.name_of(each) for each in filed.actors],
            "turn_ids": turn_ids,
            "digest": action_digest(filed.requester, filed.agent, real.action) if real else filed.digest,
            "may_decide": person is not None and filed.awaits(person, registry),
            "title": title_of(filed.action, registry),
            "values": values,
            "unchanged": list(_unchanged(filed, registry)),
            "remarks": list(_remarks(filed, twins, person)) if filed.state == "pending" else (),
            "findings": [finding for scope, finding in filed.findings if person and scope in person.scopes],
        }
    )


def title_of(action: Action, registry: Registry) -> str:
    return _entry(action, registry).title or as_label(action.tool)


def changes_of(action: Action, registry: Registry) -> Mapping[str, str]:
    """Unless its entry says otherwise, an argument changes the field of the same name, if that differs from it."""
    same = [name for name, value in action.arguments.items() if action.precondition.get(name, value) != value]
    return _entry(action, registry).changes or {name: f"{{{name}}}" for name in same}


def _entry(action: Action, registry: Registry) -> Write:
    return registry.writes[action.name].entry if action.name in registry.writes else Write(scope="none")


def _values(filed: Filed, registry: Registry) -> Iterator[Labelled]:
    action, entry, changes = filed.action, _entry(filed.action, registry), changes_of(filed.action, registry)
    fields = {slot[1]: field for field, new in changes.items() if (slot := SLOT.fullmatch(new))}
    for name, argument in action.arguments.items():
        before, origin = action.precondition.get(fields.get(name, "")), filed.origins.get(name)
        for path, value in _leaves((name,), argument):
            changed, figure = before is not None and len(path) == 1, name == entry.amount or name in fields
            yield Labelled(
                label=_label(path, entry),
                value=_text(value, figure=figure),
                before=_text(before, figure=figure) if changed else None,
                difference=_difference(before, value) if changed else None,
                name=filed.names.get(".".join(map(str, path))),
                origin=origin,
            )
            origin = None  # It is that of the whole argument.
    for field, new in changes.items():
        if new and not SLOT.fullmatch(new) and field in action.precondition:
            yield Labelled(label=_label((field,), entry), value=new, before=_text(action.precondition[field]))


def _unchanged(filed: Filed, registry: Registry) -> Iterator[Labelled]:
    entry, changes = _entry(filed.action, registry), changes_of(filed.action, registry)
    for field, seen in filed.action.precondition.items():
        slot = SLOT.fullmatch(new := changes.get(field, ""))
        if not new or (slot and slot[1] not in filed.action.arguments):
            for path, value in _leaves((field,), seen):
                figure = isinstance(value, str) and "." in value
                yield Labelled(label=_label(path, entry), value=_text(value, figure=figure))


def _leaves(path: tuple[str | int, ...], value: Any) -> Iterator[tuple[tuple[str | int, ...], Any]]:
    if isinstance(value, dict | list) and value:
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves((*path, key), item)
    else:
        yield path, value


def _label(path: Sequence[str | int], entry: Write) -> str:
    """As in `Lines 2, quantity`."""
    words = [
        f" {part + 1}" if isinstance(part, int) else f", {entry.labels.get(part) or as_label(part)}" for part in path
    ]
    return "".join(words).removeprefix(", ")


def _text(value: Any, *, figure: bool = False) -> str:
    """Only a `figure` gets separators, since an id would be misread with them."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if value in (None, "", [], {}):
        return "(empty)"
    number = as_decimal(value) if figure else None
    return f"{number:,f}" if number is not None and str(number) == str(value) and "E" not in str(number) else str(value)


def _difference(before: Any, after: Any) -> str | None:
    old, new = as_decimal(before), as_decimal(after)
    if old is None or new is None or old == new or not all(abs(each.adjusted()) < 18 for each in (old, new)):
        return None
    return f"{'up' if new > old else 'down'} {abs(new - old):,f}"


def _remarks(filed: Filed, twins: Sequence[Filed], person: Person | None) -> Iterator[str]:
    for rival in filed.rivals:
        yield f"\u201c{rival}\u201d is about the same record. If one changes it, the other will not be carried out."
    # Someone who is limited to their own records learns nothing of other people's work.
    for twin in twins[:3] if person and not person.limited_to else ():
        came = "is waiting too" if twin.state in OPEN_STATES else "was carried out within the last day"
        yield f"This may be a repeat: {twin.requester} asked for the same change, and that {came}."
