"""The shell of every service: health, metrics, a body limit and one shape of error."""

import logging
import secrets
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from importlib.metadata import version

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, Response

from locum.contract.errors import InvalidInput, LocumError, NotFound, TooLarge, Unauthenticated
from locum.service.body_limit import BodyLimit
from locum.service.metrics import Measured

log = logging.getLogger(__name__)

VERSION = version("locum")
MAX_BODY_BYTES = 256 * 1024

_CODES = {404: NotFound.code, 405: "method_not_allowed", 413: TooLarge.code}


def error_response(error: LocumError) -> Response:
    challenge = {"WWW-Authenticate": "Bearer"} if error.status == Unauthenticated.status else None
    return JSONResponse(error.body(), error.status, challenge)


def unexpected(error: BaseException, who: str) -> LocumError:
    """Log a fault, and give the caller an id to quote in place of its text."""
    reference = secrets.token_hex(4)
    log.error("%s failed, error id %s", who, reference, exc_info=error)
    return LocumError(f"{who} failed unexpectedly; its log has the cause under error id {reference}.")


def create_app(
    name: str,
    *,
    lifespan: Callable[[FastAPI], AbstractAsyncContextManager[None]],
    ready: Callable[[], Awaitable[object]] | None = None,
    respond: Callable[[LocumError], Response] = error_response,
    max_body_bytes: int = MAX_BODY_BYTES,
) -> FastAPI:
    """`ready` raises a `LocumError` while the service cannot do its job."""
    app = FastAPI(title=f"Locum {name}", version=VERSION, lifespan=lifespan, docs_url=None, redoc_url=None)
    registry = CollectorRegistry()
    app.add_middleware(BodyLimit, limit=max_body_bytes, respond=respond)
    app.add_middleware(Measured, registry=registry, service=name)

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
            if ready:
                await ready()
        except LocumError as error:
            return JSONResponse(error.body(), 503)
        return JSONResponse({"status": "ready"})

    @app.get("/metrics")
    async def metrics() -> Response:
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    return app


def as_locum_error(error: Exception, name: str) -> LocumError:
    if isinstance(error, LocumError):
        return error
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
    return unexpected(error, name)
