"""The shell of every service: health, metrics, a body limit and one shape of error."""

import secrets
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, suppress
from importlib.metadata import version

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, Response

from locum.contract.errors import InvalidInput, LocumError, NotFound, Unauthenticated
from locum.estate.config.limits import DEFAULT_LIMITS, Limits
from locum.estate.secrets import METRICS_TOKEN, find_secret
from locum.service.admission import Admission
from locum.service.errors import told_of
from locum.service.telemetry import Observed

VERSION = version("locum")
MAX_BODY_BYTES = 256 * 1024

_CODES = {404: NotFound.code, 405: "method_not_allowed"}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "1"}}


def error_response(error: LocumError) -> Response:
    return JSONResponse(error.body(), error.status, _HEADERS.get(error.status))


def create_app(
    name: str,
    *,
    lifespan: Callable[[FastAPI], AbstractAsyncContextManager[None]],
    ready: Sequence[Callable[[], Awaitable[object]]] = (),
    metrics: CollectorRegistry | None = None,
    gauges: Callable[[], Awaitable[object]] | None = None,
    respond: Callable[[LocumError], Response] = error_response,
    max_body_bytes: int = MAX_BODY_BYTES,
    relays: bool = False,
    limits: Limits = DEFAULT_LIMITS,
) -> FastAPI:
    """One of `ready` raises a `LocumError` while the service cannot do its job. `gauges` runs before a scrape."""
    app = FastAPI(
        title=f"Locum {name}",
        version=VERSION,
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
        # Its own spans hold query strings, and so authorization codes.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.drain_until = 0.0  # At shutdown, work that no request waits for may go on until this monotonic time.
    registry, metrics_token = metrics or CollectorRegistry(), find_secret(METRICS_TOKEN)
    app.add_middleware(
        Admission, max_bytes=max_body_bytes, respond=respond, relays=relays, max_open=limits.open_requests
    )
    app.add_middleware(Observed, registry=registry, service=name)

    async def handle(_request: Request, error: Exception) -> Response:
        return respond(as_locum_error(error, name))

    for kind in (LocumError, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, handle)

    @app.get("/healthz")
    async def healthz() -> Response:
        return JSONResponse({"status": "ok"})

    @app.get("/readyz")
    async def readyz() -> Response:
        try:
            for check in ready:
                await check()
        except LocumError as error:
            return JSONResponse(error.body(), 503)
        return JSONResponse({"status": "ready"})

    @app.get("/metrics")
    async def scrape(request: Request) -> Response:
        given = request.headers.get("authorization", "")
        if metrics_token and not secrets.compare_digest(given.encode(), f"Bearer {metrics_token}".encode()):
            raise Unauthenticated(f"Send the value of {METRICS_TOKEN} as a bearer token.")
        with suppress(LocumError):
            await gauges() if gauges else None
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    return app


def as_locum_error(error: Exception, name: str) -> LocumError:
    if isinstance(error, RequestValidationError):
        fault = error.errors()[0]
        if fault["type"] == "json_invalid":
            return InvalidInput("The body is not valid JSON.")
        where = ".".join(str(part) for part in fault["loc"][1:]) or fault["loc"][0]
        return InvalidInput(f"{where}: {fault['msg'].removeprefix('Value error, ')}.")
    if isinstance(error, HTTPException):
        refusal = LocumError(error.detail, code=_CODES.get(error.status_code, InvalidInput.code))
        refusal.status = error.status_code
        return refusal
    return told_of(error, name)
