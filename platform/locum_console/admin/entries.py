"""Scopes, roles, users and approval rules."""

from collections.abc import Sequence
from typing import Literal

from fastapi import APIRouter
from starlette.responses import Response

from locum.contract.base import JsonObject
from locum.contract.errors import Conflict, Forbidden, InvalidInput, LocumError
from locum.contract.oauth import BUILT_IN_SCOPES
from locum.contract.registry import Entry, Kind, path_of
from locum.service.pages import Form
from locum_console.services import segment
from locum_console.visit import Visit, Visiting

Managed = Literal["scopes", "roles", "users", "rules"]
CORRECTABLE = (Conflict, Forbidden, InvalidInput)
_DONE = {"add": "added", "remove": "removed", "sign-out": "signed out everywhere"}
_TICKED: dict[Managed, tuple[str, ...]] = {"scopes": (), "roles": ("scopes",), "users": ("roles",), "rules": ()}


async def entries(visit: Visit, kind: Kind) -> list[Entry]:
    return [Entry.model_validate(each) for each in (await visit.identity("GET", path_of(kind)))[kind]]


def ticked(form: Form, names: Sequence[str]) -> JsonObject:
    """Only the boxes that this admin changed, so that a page which was open for a while undoes nobody's change."""
    was, now = ({name: form.getlist(prefix + name) for name in names} for prefix in ("was_", ""))
    return {
        "add": {name: [each for each in now[name] if each not in was[name]] for name in names},
        "remove": {name: [each for each in was[name] if each not in now[name]] for name in names},
    }


def add_entries(router: APIRouter) -> None:
    @router.get("/admin/{kind}")
    async def listed(visit: Visiting, kind: Managed) -> Response:
        return await _page(visit, kind)

    @router.post("/admin/{kind}")
    async def edit(visit: Visiting, kind: Managed) -> Response:
        form, name = visit.form, visit.form.get("name", "").strip()
        action, path = form.get("action"), f"{path_of(kind)}/{segment(name)}"
        try:
            if action == "remove":
                await visit.identity("DELETE", path)
            elif action == "sign-out":
                await visit.identity("POST", f"{path}/sign-out")
            elif action == "add":
                settings = {key: value for key, value in _typed(kind, form).items() if value is not None}
                await visit.identity(
                    "POST",
                    path_of(kind),
                    json={"name": name, "settings": settings | ticked(form, _TICKED[kind])["add"]},
                )
            else:
                await visit.identity("PATCH", path, json={"set": _typed(kind, form), **ticked(form, _TICKED[kind])})
            if form.get("password") and action in ("add", "save"):
                await visit.identity("PUT", f"{path}/password", json={"password": form["password"]})
        except CORRECTABLE as error:
            return await _page(visit, kind, error)
        return visit.go(f"/admin/{kind}", f"{name} is {_DONE.get(action or '', 'saved')}.")


def _typed(kind: Managed, form: Form) -> JsonObject:
    def text(name: str) -> str | None:
        return form.get(name, "").strip() or None

    def words(name: str) -> list[str]:
        return form.get(name, "").replace(",", " ").split()

    if kind == "scopes":
        return {"description": text("description"), "write": "write" in form}
    if kind == "roles":
        return {"limited_to": words("limited_to")}
    if kind == "rules":
        return {
            "tools": words("tools"),
            "approver": text("approver"),
            "above": text("above"),
            "priority": text("priority"),
        }
    pairs = [line.partition("=") for line in form.get("attributes", "").splitlines() if line.strip()]
    if not all(equals for _, equals, _ in pairs):
        raise InvalidInput("Write each attribute as name=value, on a line of its own.")
    attributes = dict.fromkeys(form.getlist("was_attributes")) | {
        name.strip(): value.strip() for name, _, value in pairs
    }
    return {"name": text("display"), "attributes": attributes, "disabled": "disabled" in form}


async def _page(visit: Visit, kind: Managed, error: LocumError | None = None) -> Response:
    servers = await entries(visit, "tool_servers")
    return await visit.page(
        "admin/entries.html",
        status=error.status if error else 200,
        error=error,
        kind=kind,
        entries=await entries(visit, kind),
        scopes=[*(each.name for each in await entries(visit, "scopes")), *BUILT_IN_SCOPES],
        roles=[each.name for each in await entries(visit, "roles")],
        writes=[f"{server.name}.{tool}" for server in servers for tool in server.settings.get("writes", ())],
    )
