"""Agents: their health, skills and cards, and registering one."""

from fastapi import APIRouter
from starlette.responses import Response

from locum.contract.base import JsonObject
from locum.contract.errors import LocumError, NotFound
from locum.contract.registry import AgentView
from locum_console.admin.entries import CORRECTABLE, entries
from locum_console.admin.forms import ticked
from locum_console.services import segment
from locum_console.visit import Visit, Visiting

_LISTS = ("scopes", "tool_servers", "peers")


def add_agents(router: APIRouter) -> None:
    @router.get("/admin/agents")
    async def agents(visit: Visiting) -> Response:
        found = (await visit.identity("GET", "/v1/agents"))["agents"]
        return await visit.page("admin/agents.html", agents=[AgentView.model_validate(each) for each in found])

    @router.get("/admin/register")
    async def registration(visit: Visiting) -> Response:
        return await visit.page("admin/register.html", **await _choices(visit))

    @router.post("/admin/register")
    async def register(visit: Visiting) -> Response:
        form, foreign = visit.form, "foreign" in visit.form
        url = form.get("url", "").strip().removesuffix("/.well-known/agent-card.json")
        settings = {"url": url, "foreign": foreign, **{name: form.getlist(name) for name in _LISTS if name in form}}
        body = {"name": form.get("name", "").strip(), "settings": settings}
        try:
            added = await visit.identity("POST", "/v1/agents", json=body, params={"later": "later" in form})
        except CORRECTABLE as error:
            return await visit.page("admin/register.html", status=error.status, error=error, **await _choices(visit))
        return _after(visit, added, "It is registered.")

    @router.get("/admin/agents/{name}")
    async def agent(visit: Visiting, name: str) -> Response:
        return await _page(visit, await visit.identity("GET", f"/v1/agents/{segment(name)}"))

    @router.post("/admin/agents/{name}/{action}")
    async def act(visit: Visiting, name: str, action: str) -> Response:
        path, form = f"/v1/agents/{segment(name)}", visit.form
        calls = {
            "disable": ("PATCH", "", {"set": {"disabled": True}}),
            "enable": ("PATCH", "", {"set": {"disabled": False}}),
            "rights": ("PATCH", "", ticked(form, _LISTS)),
            "refresh": ("POST", "/refresh", {"digest": form.get("digest", "")}),
            "rotate": ("POST", "/secret", {"keep_seconds": form.get("keep_seconds", 0)}),
            "remove": ("DELETE", "", None),
        }
        if action == "examples":
            view = AgentView.model_validate(await visit.identity("GET", path))
            given = view.with_examples(form.get("skill", ""), form.get("requests", "").splitlines())
            calls[action] = ("PATCH", "", {"set": {"examples": given}, "version": form.get("version")})
        if action not in calls:
            raise NotFound("There is no such page.")
        method, more, body = calls[action]
        try:
            done = await visit.identity(method, path + more, json=body)
        except CORRECTABLE as error:
            return await _page(visit, await visit.identity("GET", path), error)
        return visit.go("/admin/agents", f"{name} is removed.") if action == "remove" else _after(visit, done, "Saved.")


def _after(visit: Visit, found: object, news: str) -> Response:
    agent = AgentView.model_validate(found)
    path = f"/admin/agents/{segment(agent.name)}"
    if agent.client_secret is None:
        return visit.go(path, news)
    lines = [f"LOCUM_CLIENT_ID={agent.client_id}", f"LOCUM_CLIENT_SECRET={agent.client_secret}"]
    return visit.go(path, "Its credentials", lines)


async def _choices(visit: Visit) -> JsonObject:
    peers = [
        each["agent"] for each in (await visit.identity("GET", "/v1/access"))["access"] if each["agent"] != "assistant"
    ]
    return {
        "scopes": [each.name for each in await entries(visit, "scopes")],
        "tool_servers": [each.name for each in await entries(visit, "tool_servers")],
        "peers": peers,
    }


async def _page(visit: Visit, found: object, error: LocumError | None = None) -> Response:
    agent, status = AgentView.model_validate(found), error.status if error else 200
    return await visit.page("admin/agent.html", status=status, agent=agent, error=error, **await _choices(visit))
