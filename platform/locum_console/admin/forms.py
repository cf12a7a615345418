"""From what an admin has typed and ticked to an entry's settings."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import yaml

from locum.contract.base import JsonObject
from locum.contract.errors import InvalidInput, LocumError
from locum.estate.config.rule_text import typed_amount, typed_conditions
from locum.estate.document import parse_document
from locum.service.pages import Form

Managed = Literal["scopes", "roles", "users", "rules", "tool_servers"]
_OWN_FIELDS = ("url", "kind", "app", "database", "openapi")
"""Of a tool server: those that have a field of their own, or that only the file can set."""


def ticked(form: Form, names: Sequence[str]) -> JsonObject:
    """Only the boxes that this admin changed, so that a page which was open for a while undoes nobody's change."""
    was, now = ({name: form.getlist(prefix + name) for name in names} for prefix in ("was_", ""))
    return {
        "add": {name: [each for each in now[name] if each not in was[name]] for name in names},
        "remove": {name: [each for each in was[name] if each not in now[name]] for name in names},
    }


def typed(kind: Managed, form: Form, before: JsonObject) -> JsonObject:
    """As a merge patch on the settings as they are."""

    def text(name: str) -> str | None:
        return form.get(name, "").strip() or None

    def words(name: str) -> list[str]:
        return form.get(name, "").replace(",", " ").split()

    if kind == "scopes":
        return {"description": text("description"), "write": "write" in form}
    if kind == "roles":
        return {"limited_to": words("limited_to")}
    if kind == "tool_servers":
        return _tool_server(form, before)
    if kind == "rules":
        above, hours = text("above"), text("hours")
        return {
            "tools": words("tools"),
            "approver": text("approver"),
            "second_approver": text("second_approver"),
            # What is stored is not typed again, so it is not read as if it were.
            "above": above and (above if above == before.get("above") else typed_amount(above)),
            "when": _replacing(before.get("when", {}), typed_conditions(form.get("when", "").splitlines())),
            "approval_seconds": hours and float(typed_amount(hours)) * 3600,
            "priority": text("priority"),
        }
    attributes = _replacing(before.get("attributes", {}), _pairs(form, "attributes", "name=value"))
    return {"name": text("display"), "email": text("email"), "attributes": attributes, "disabled": "disabled" in form}


def further_settings(settings: JsonObject) -> str:
    rest = {name: value for name, value in settings.items() if name not in _OWN_FIELDS}
    return yaml.safe_dump(rest, sort_keys=False, default_flow_style=None, allow_unicode=True) if rest else ""


def _tool_server(form: Form, before: JsonObject) -> JsonObject:
    try:
        settings = parse_document(form.get("further", ""), Path("Further settings")).content or {}
    except LocumError as error:
        raise InvalidInput(error.message) from None
    if not isinstance(settings, dict) or not all(isinstance(settings.get(n, {}), dict) for n in ("reads", "writes")):
        raise InvalidInput("Write the further settings as in locum.yaml, such as `seconds: 30`.")
    for section in ("reads", "writes"):
        for tool, scope in _pairs(form, section, "tool = scope").items():
            settings.setdefault(section, {}).setdefault(tool, {"scope": scope})
    patch = _replacing({name: value for name, value in before.items() if name not in _OWN_FIELDS}, settings)
    return patch | {name: form[name].strip() for name in ("url", "kind") if form.get(name, "").strip()}


def _pairs(form: Form, name: str, shape: str) -> dict[str, str]:
    pairs = [line.partition("=") for line in form.get(name, "").splitlines() if line.strip()]
    if not all(equals for _, equals, _ in pairs):
        raise InvalidInput(f"Write each of the {name} as {shape}, on a line of its own.")
    return {key.strip(): value.strip() for key, _, value in pairs}


def _replacing(before: JsonObject, after: JsonObject) -> JsonObject:
    """The merge patch (RFC 7396) that leaves `after` and nothing else."""
    return dict.fromkeys(before) | {
        name: _replacing(before[name], value)
        if isinstance(value, dict) and isinstance(before.get(name), dict)
        else value
        for name, value in after.items()
    }
