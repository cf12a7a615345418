"""Scopes, roles, users, approval rules and tool servers."""

from fastapi import APIRouter
from starlette.responses import Response

from locum.contract.errors import Conflict, Forbidden, InvalidInput, LocumError, NotFound
from locum.contract.oauth import BUILT_IN_SCOPES
from locum.contract.registry import Approvers, Entry, Kind, PersonalKey, check_password, path_of
from locum.estate.config.rule_text import typed_arguments
from locum_console.admin.forms import Managed, ticked, typed
from locum_console.services import segment
from locum_console.visit import Visit, Visiting

CORRECTABLE = (Conflict, Forbidden, InvalidInput)
_DONE = {"add": "added", "remove": "removed", "sign-out": "signed out everywhere, and their keys are revoked"}
_TICKED: dict[Managed, tuple[str, ...]] = {"roles": ("scopes",), "users": ("roles",)}


async def entries(visit: Visit, kind: Kind) -> list[Entry]:
    return [Entry.model_validate(each) for each in (await visit.identity("GET", path_of(kind)))[kind]]


def add_entries(router: APIRouter) -> None:
    @router.get("/admin/{kind}")
    async def listed(visit: Visiting, kind: Managed, tool: str = "") -> Response:
        if kind != "rules" or not tool:
            return await _page(visit, kind)
        asked = visit.request.query_params
        try:
            arguments, seen = typed_arguments(asked.get("values", "").splitlines())
            trial = {"tool": tool, "arguments": arguments, "precondition": seen, "requester": asked.get("requester")}
            answer = Approvers.model_validate(await visit.identity("POST", "/v1/approvers", json=trial)).summary
        except (InvalidInput, NotFound) as error:
            answer = error.message
        return await _page(visit, kind, trial=answer)

    @router.post("/admin/{kind}")
    async def edit(visit: Visiting, kind: Managed) -> Response:
        name, action = visit.form.get("name", "").strip(), visit.form.get("action", "save")
        try:
            await _edit(visit, kind, name, action)
        except (*CORRECTABLE, NotFound) as error:
            return await _page(visit, kind, error)
        return visit.go(f"/admin/{kind}", f"{name} is {_DONE.get(action, 'saved')}.")


async def _edit(visit: Visit, kind: Managed, name: str, action: str) -> None:
    form, path = visit.form, f"{path_of(kind)}/{segment(name)}"
    if action in ("remove", "sign-out"):
        await visit.identity(*(("DELETE", path) if action == "remove" else ("POST", f"{path}/sign-out")))
        return
    # The password is set by a call of its own, so it is checked before anything is saved.
    if password := form.get("password"):
        check_new_password(password, form.get("repeated"))
    boxes = ticked(form, _TICKED.get(kind, ()))
    if action == "add":
        settings = {key: value for key, value in typed(kind, form, {}).items() if value is not None}
        await visit.identity("POST", path_of(kind), json={"name": name, "settings": settings | boxes["add"]})
    else:
        before = Entry.model_validate(await visit.identity("GET", path)).settings
        await visit.identity(
            "PATCH", path, json={"set": typed(kind, form, before), "version": form.get("version"), **boxes}
        )
    if password:
        await visit.identity("PUT", f"{path}/password", json={"password": password})


def check_new_password(password: str, repeated: str | None) -> None:
    check_password(password)
    if repeated not in (None, password):
        raise InvalidInput("The two passwords differ. Type the new one again in both fields.")


async def _page(visit: Visit, kind: Managed, error: LocumError | None = None, trial: str | None = None) -> Response:
    servers, listed = await entries(visit, "tool_servers"), await entries(visit, kind)
    keys = await visit.identity("GET", "/v1/issued-keys") if kind == "users" else {}
    return await visit.page(
        "admin/entries.html",
        status=error.status if error else 200,
        error=error,
        kind=kind,
        entries=listed,
        warnings=list(dict.fromkeys(warning for entry in listed for warning in entry.warnings)),
        keys={user: [PersonalKey.model_validate(key) for key in theirs] for user, theirs in keys.items()},
        scopes=[*(each.name for each in await entries(visit, "scopes")), *BUILT_IN_SCOPES],
        roles=[each.name for each in await entries(visit, "roles")],
        writes=[f"{server.name}.{tool}" for server in servers for tool in server.settings.get("writes", ())],
        trial=trial,
        asked=visit.request.query_params,
    )
