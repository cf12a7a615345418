"""A person's own page: their rights, their password and their personal keys."""

from fastapi import APIRouter
from starlette.responses import Response

from locum.contract.errors import Forbidden, InvalidInput, TooMany
from locum.contract.registry import PersonalKey
from locum_console.admin.entries import check_new_password
from locum_console.services import segment
from locum_console.visit import Visit, Visiting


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

    @router.post("/account/password")
    async def change_password(visit: Visiting) -> Response:
        asked = {name: visit.form.get(name, "") for name in ("current", "password")}
        try:
            check_new_password(asked["password"], visit.form.get("repeated"))
            await visit.identity("PUT", f"/v1/users/{segment(visit.account.user)}/password", json=asked)
        except (Forbidden, InvalidInput, TooMany) as error:
            return await _page(visit, status=error.status, error=error)
        return visit.go("/signed-out")


async def _page(visit: Visit, status: int = 200, **values: object) -> Response:
    keys = [
        PersonalKey.model_validate(each) for each in (await visit.identity("GET", "/v1/personal-keys"))["personal_keys"]
    ]
    return await visit.page("account.html", status=status, keys=keys, url=visit.site.setup.url, **values)
