"""What a caller is told of a failure, also in the shape that OpenAI's clients expect."""

import logging
import math
import secrets

from starlette.responses import JSONResponse, Response

from locum.contract.base import JsonObject
from locum.contract.errors import InvalidInput, LocumError, TooMany, Unavailable

log = logging.getLogger(__name__)
PATIENCE_SECONDS = 60

_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


def told_of(error: BaseException, who: str) -> LocumError:
    """Locum's own errors are safe to show. Any other is logged, and the caller gets an id to quote."""
    if isinstance(error, LocumError):
        return error
    reference = secrets.token_hex(4)
    log.error("%s failed, error id %s", who, reference, exc_info=error, extra={"error_id": reference})
    return LocumError(f"{who} failed unexpectedly; its log has the cause under error id {reference}.")


class Refusal(LocumError):
    lasting = False
    """Whether the same call will fail until a person has mended something."""

    def __init__(
        self, status: int, code: str, message: str, *, retry_after: float | None = None, param: str | None = None
    ) -> None:
        super().__init__(message, code=code)
        self.status = status
        self.retry_after = retry_after
        self.param = param


def error_body(error: LocumError) -> JsonObject:
    kind = _TYPES.get(error.status, "invalid_request_error" if error.status < 500 else "server_error")
    param = error.param if isinstance(error, Refusal) else None
    return {"error": {"message": error.message, "type": kind, "param": param, "code": error.code}}


def error_response(error: LocumError) -> Response:
    headers = {"WWW-Authenticate": "Bearer"} if error.status == 401 else {}
    headers |= {"Retry-After": "1"} if isinstance(error, TooMany | Unavailable) else {}
    if isinstance(error, Refusal) and error.retry_after is not None:
        headers["Retry-After"] = str(max(math.ceil(error.retry_after), 1))
        if error.retry_after > PATIENCE_SECONDS:  # OpenAI's client would ignore so long a wait, and retry at once.
            headers["X-Should-Retry"] = "false"
    if isinstance(error, Refusal) and error.lasting:
        headers["X-Should-Retry"] = "false"
    status = 400 if type(error) is InvalidInput else error.status
    return JSONResponse(error_body(error), status, headers)
