"""Errors in the shape that OpenAI's clients expect."""

from starlette.responses import JSONResponse, Response

from locum.contract.base import JsonObject
from locum.contract.errors import InvalidInput, LocumError

_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


def error_body(error: LocumError) -> JsonObject:
    kind = _TYPES.get(error.status, "invalid_request_error" if error.status < 500 else "server_error")
    return {"error": {"message": error.message, "type": kind, "param": None, "code": error.code}}


def error_response(error: LocumError) -> Response:
    status = 400 if error.status == InvalidInput.status else error.status
    return JSONResponse(error_body(error), status, {"WWW-Authenticate": "Bearer"} if status == 401 else None)
