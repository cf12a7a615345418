"""Who may call a tool, with what, and who may see what it returns."""

from collections.abc import Iterator, Mapping
from textwrap import shorten

from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from locum.auth.claims import Claims
from locum.contract.action import Authorization, canonical
from locum.contract.approval import CONDITION_FAILED, Outcome
from locum.contract.base import JsonObject, first_fault
from locum.contract.errors import Conflict, Forbidden, InvalidEstate, InvalidInput, NotFound
from locum.contract.masking import secrets_in
from locum.contract.text import as_label
from locum.tools.server import Tool


class NotTheirs(NotFound):
    """The caller is told the same as of a record that does not exist. Only the audit log learns the difference."""


def admit(tool: Tool, claims: Claims) -> None:
    if tool.scope not in claims.scopes:
        raise Forbidden(f"That needs the scope {tool.scope}, which you do not have.")
    if not tool.shared and set(claims.limited_to) - {tool.owner}:
        raise Forbidden("That covers other people's records, and your role is limited to your own.")


def parsed(tool: Tool, given: JsonObject) -> JsonObject:
    try:
        return dict(tool.arguments.model_validate(given))
    except ValidationError as error:
        raise InvalidInput(f"{tool.name} cannot take that: {first_fault(error)}.") from None


def visible(tool: Tool, claims: Claims, arguments: JsonObject, returned: object) -> JsonObject:
    """What a read returned, as JSON. Someone else's record gets the same reply as none."""
    result = to_jsonable_python(returned)
    if result is not None and not isinstance(result, dict):
        raise InvalidEstate(f"The tool {tool.name} must return a model, a mapping or None.")
    if result is None or not is_theirs(tool.owner, claims.limited_to, result):
        raise (NotFound if result is None else NotTheirs)(tool.missing.format(**arguments))
    return result


def is_theirs(owner: str | None, limited_to: Mapping[str, str], result: JsonObject) -> bool:
    """A limited user sees a result only if it names an owner, and every owner that it names is them."""
    if owner is None or owner not in limited_to:
        return True
    return set(_owners(result, owner)) == {limited_to[owner]}


def _owners(value: object, field: str) -> Iterator[str]:
    if isinstance(value, dict):
        if field in value:
            yield str(value[field])
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _owners(item, field)


def check_unchanged(bound: Authorization, record: JsonObject) -> None:
    """It names everything that has changed."""
    if bound.called_off:
        raise Conflict(bound.called_off, code=CONDITION_FAILED)
    changes = []
    for field, seen in bound.action.precondition.items():
        if field not in record:
            raise Conflict(f"The precondition names {field}, which the record lacks.", code="no_precondition")
        if canonical(record[field]) != canonical(seen):
            quotable = field not in bound.masked and not isinstance(seen, dict | list)
            was, now = (shorten(str(each), 80) for each in (seen, record[field]))
            how = f"was {was}, and is now {now}" if quotable else "is different"
            changes.append(f"its {as_label(field).lower()} {how}")
    if changes:
        raise Conflict(f"The record has changed since the proposal: {'; '.join(changes[:5])}.", code="changed")


def as_receipt(outcome: Outcome, bound: Authorization) -> Outcome:
    """A receipt is stored, so it quotes no masked argument."""
    return outcome.without(bound.masked, secrets_in(bound.action.model_dump(), bound.masked))
