"""A person's own pages: their rights, password and keys, their accounts elsewhere, and what is remembered of them."""

from fastapi import APIRouter
from starlette.responses import RedirectResponse, Response

from locum.contract.errors import Forbidden, InvalidInput, LocumError, TooMany, Unauthenticated, Unavailable
from locum.contract.registry import AllRemembered, OwnAccount, PersonalKey
from locum_console.admin.entries import check_new_password
from locum_console.services import segment
from locum_console.visit import Visit, Visiting

_CONNECTED = "Your account is connected."


def add_account(router: APIRouter) -> None:
    @router.get("/account")
    async def account(visit: Visiting) -> Response:
        return await _page(visit)

    @router.post("/account/keys")
    async def make_key(visit: Visiting) -> Response:
        asked = {"label": visit.form.get("label", "").strip(), "days": visit.form.get("days", 90)}
        try:
            made = await visit.identity("POST", "/v1/personal-keys", json=asked)
        except (InvalidInput, TooMany) as error:
            return await _page(visit, status=error.status, error=error)
        return visit.go("/account", "Your new key", [made["key"]])

    @router.post("/account/keys/{key_id}/revoke")
    async def revoke_key(visit: Visiting, key_id: str) -> Response:
        await visit.identity("DELETE", f"/v1/personal-keys/{segment(key_id)}")
        return visit.go("/account", "The key is revoked.")

    @router.get("/account/memories")
    async def memories(visit: Visiting) -> Response:
        return await visit.page(
            "memories.html", found=AllRemembered.model_validate(await visit.identity("GET", "/v1/memories"))
        )

    @router.post("/account/memories/{agent}/clear")
    async def clear_memories(visit: Visiting, agent: str) -> Response:
        await visit.identity("DELETE", f"/v1/memories/{segment(agent)}")
        return visit.go("/account/memories", "Those notes are cleared.")

    @router.post("/account/password")
    async def change_password(visit: Visiting) -> Response:
        asked = {name: visit.form.get(name, "") for name in ("current", "password")}
        try:
            check_new_password(asked["password"], visit.form.get("repeated"))
            await visit.identity("PUT", f"/v1/users/{segment(visit.account.user)}/password", json=asked)
        except (Forbidden, InvalidInput, TooMany) as error:
            return await _page(visit, status=error.status, error=error)
        return visit.go("/signed-out")


def add_connections(router: APIRouter) -> None:
    async def page(visit: Visit, error: LocumError | None = None) -> Response:
        found = [
            OwnAccount.model_validate(each) for each in (await visit.identity("GET", "/v1/connections"))["connections"]
        ]
        return await visit.page("connections.html", status=error.status if error else 200, accounts=found, error=error)

    async def change(visit: Visit, method: str, path: str, body: object, news: str) -> Response:
        try:
            await visit.identity(method, f"/v1/connections/{path}", json=body)
        except (Forbidden, InvalidInput, Unavailable) as error:
            return await page(visit, error)
        return visit.go("/account/connections", news)

    @router.get("/account/connections")
    async def connections(visit: Visiting) -> Response:
        return await page(visit)

    @router.get("/account/connections/{server}/start")
    async def start(visit: Visiting, server: str) -> Response:
        """A link, since a form may lead only to this site. It changes nothing."""
        try:
            begun = await visit.identity("POST", f"/v1/connections/{segment(server)}/authorization")
        except Unauthenticated:
            raise
        except LocumError as error:
            return await page(visit, error)
        return RedirectResponse(begun["url"], 303)

    @router.get("/account/connections/{server}/callback")
    async def callback(visit: Visiting, server: str) -> Response:
        return await change(visit, "POST", f"{segment(server)}/callback", dict(visit.request.query_params), _CONNECTED)

    @router.post("/account/connections/{server}")
    async def paste(visit: Visiting, server: str) -> Response:
        return await change(visit, "PUT", segment(server), {"token": visit.form.get("token", "")}, _CONNECTED)

    @router.post("/account/connections/{server}/disconnect")
    async def disconnect(visit: Visiting, server: str) -> Response:
        return await change(visit, "DELETE", segment(server), None, "Your account is disconnected.")


async def _page(visit: Visit, status: int = 200, **values: object) -> Response:
    keys = [
        PersonalKey.model_validate(each) for each in (await visit.identity("GET", "/v1/personal-keys"))["personal_keys"]
    ]
    return await visit.page("account.html", status=status, keys=keys, url=visit.site.setup.url, **values)
