"""Server-rendered pages. Whatever a template is given stays text, and a page loads nothing from elsewhere."""

import hashlib
import json
import mimetypes
import time
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from fastapi import APIRouter, Request
from fastapi.routing import APIRoute
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from joserfc import jwe
from joserfc.errors import JoseError
from joserfc.jwk import OctKey
from starlette.datastructures import ImmutableMultiDict
from starlette.responses import HTMLResponse, Response

from locum.contract.base import JsonObject
from locum.contract.errors import LocumError, NotFound
from locum.service.app import as_locum_error

_HEADER = {"alg": "dir", "enc": "A256GCM"}
Form = ImmutableMultiDict[str, str]

_SHARED = Path(__file__).with_name("templates")
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; frame-ancestors 'none'; form-action 'self'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Cookies:
    def __init__(self, url: str, secret: str) -> None:
        parts = urlsplit(url)
        self._key = OctKey.import_key(hashlib.sha256(secret.encode()).digest())
        self._secure = parts.scheme == "https"
        # `__Host-` keeps a neighbouring host from planting one. A browser shares cookies between a host's ports.
        self._prefix, self._suffix = "__Host-" if self._secure else "", f"-{parts.port}" if parts.port else ""

    def seal(self, purpose: str, value: JsonObject, seconds: float) -> str:
        content = json.dumps({"purpose": purpose, "value": value, "until": time.time() + seconds})
        return jwe.encrypt_compact(dict(_HEADER), content, self._key, list(_HEADER.values()))

    def unseal(self, purpose: str, sealed: str) -> JsonObject | None:
        with suppress(JoseError, ValueError, TypeError, KeyError):
            content = json.loads(jwe.decrypt_compact(sealed, self._key, list(_HEADER.values())).plaintext or "")
            return content["value"] if content["purpose"] == purpose and content["until"] > time.time() else None
        return None

    def write(self, response: Response, name: str, value: JsonObject, seconds: float) -> None:
        sealed = self.seal(name, value, seconds)
        response.set_cookie(self._full(name), sealed, int(seconds), secure=self._secure, httponly=True, samesite="lax")

    def read(self, request: Request, name: str) -> JsonObject | None:
        return self.unseal(name, request.cookies.get(self._full(name), ""))

    def clear(self, response: Response, name: str) -> None:
        response.delete_cookie(self._full(name), secure=self._secure, httponly=True)

    def _full(self, name: str) -> str:
        return f"{self._prefix}{name}{self._suffix}"


class Pages:
    def __init__(self, url: str, templates: Path, **shared: object) -> None:
        """Files in `static`, beside the templates, are served too. `shared` is given to every template."""
        folders, base = (_SHARED, templates), urlsplit(url).path
        self._files = {
            file.name: file.read_bytes() for each in folders for file in each.with_name("static").glob("*.*")
        }
        version = hashlib.sha256(b"".join(self._files[name] for name in sorted(self._files))).hexdigest()[:10]
        self.templates = Environment(
            loader=FileSystemLoader(folders[::-1]),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        self.templates.globals |= {"base": base, "static": lambda name: f"{base}/static/{version}/{name}", **shared}

    def render(self, template: str, /, *, status: int = 200, posts_to: str | None = None, **values: object) -> Response:
        """`posts_to` is another site to which a form's reply may redirect."""
        page = self.templates.get_template(template).render(values)
        parts = urlsplit(posts_to or "")
        # A policy cannot name an IPv6 address.
        elsewhere = f"{parts.scheme}:" if "[" in parts.netloc else f"{parts.scheme}://{parts.netloc}"
        return HTMLResponse(page, status, {"Content-Security-Policy": f"{_POLICY} {elsewhere}"} if posts_to else None)

    def router(
        self,
        failed: Callable[[Request, LocumError], Awaitable[Response]] | None = None,
        around: Callable[[Request, Callable[[], Awaitable[Response]]], Awaitable[Response]] | None = None,
    ) -> APIRouter:
        """Its replies carry the policy, and its failures are pages."""
        respond = failed or self._failed

        class Page(APIRoute):
            def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
                handler = super().get_route_handler()

                async def guarded(request: Request) -> Response:
                    try:
                        response = await handler(request)
                    except Exception as error:  # noqa: BLE001 - a person is shown a page, whatever went wrong
                        response = await respond(request, as_locum_error(error, "This page"))
                    for name, value in _HEADERS.items():
                        response.headers.setdefault(name, value)
                    return response

                async def wrapped(request: Request) -> Response:
                    return await (around(request, lambda: guarded(request)) if around else guarded(request))

                return wrapped

        router = APIRouter(route_class=Page, include_in_schema=False)
        router.get("/static/{_version}/{name}")(self._static)
        return router

    async def _failed(self, _request: Request, error: LocumError) -> Response:
        return self.render("error.html", status=error.status, error=error)

    async def _static(self, _version: str, name: str) -> Response:
        if name not in self._files:
            raise NotFound("There is no such file.")
        kind = "text/javascript" if name.endswith(".js") else mimetypes.guess_type(name)[0]
        return Response(self._files[name], headers={"Cache-Control": "max-age=31536000, immutable"}, media_type=kind)


async def form_of(request: Request) -> Form:
    return Form(parse_qsl((await request.body()).decode(errors="replace").replace("%00", "").replace("\0", "")))
