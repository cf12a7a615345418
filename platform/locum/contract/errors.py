"""The one error tree. A `code` is part of the public contract, and never changes."""


class LocumError(Exception):
    """Something went wrong, and `message` says what in words that are safe to show to the caller."""

    code = "internal"
    status = 500

    def __init__(self, message: str, *, code: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        if code is not None:
            self.code = code

    def body(self) -> dict[str, dict[str, str]]:
        return {"error": {"code": self.code, "message": self.message}}


class InvalidEstate(LocumError):
    """`locum.yaml`, or code that it names, cannot be used."""

    code = "invalid_estate"


class InvalidInput(LocumError):
    code = "invalid_input"
    status = 422


class Unauthenticated(LocumError):
    code = "unauthenticated"
    status = 401


class TokenExpired(Unauthenticated):
    """A task has outlived the token that it was started with."""

    code = "token_expired"


class NotConnected(LocumError):
    """The person has not connected their own account at an outside system."""

    code = "not_connected"
    status = 428


RESTARTED = "restarted"
"""The reason of a long task whose process died."""
PAUSES = (TokenExpired.code, NotConnected.code, RESTARTED)
"""The reasons of a task that goes on at `resume`, with no reply."""


class Forbidden(LocumError):
    """The caller is known, and may not do this."""

    code = "forbidden"
    status = 403


class NotFound(LocumError):
    """There is no such thing, or none that this caller may see."""

    code = "not_found"
    status = 404


class Conflict(LocumError):
    code = "conflict"
    status = 409


class Gone(LocumError):
    code = "expired"
    status = 410


class TooMany(LocumError):
    code = "too_many"
    status = 429


class TooLarge(LocumError):
    code = "too_large"
    status = 413


class InvalidClient(LocumError):
    """Identity does not accept a service's own credentials."""

    code = "invalid_client"
    status = 424


class InvalidAnswer(LocumError):
    """A peer replied with something that its contract does not allow."""

    code = "invalid_answer"
    status = 502


class Unavailable(LocumError):
    """A peer could not be reached. The same call may work later."""

    code = "unavailable"
    status = 503


def error_for(status: int) -> type[LocumError]:
    """The kind of error that an HTTP status stands for."""
    kinds = (InvalidInput, Unauthenticated, Forbidden, NotFound, Conflict, Gone, TooMany, TooLarge, Unavailable)
    return next((kind for kind in (*kinds, NotConnected) if kind.status == status), LocumError)


def not_permitted(agent: str, skill: str, scope: str, *, agent_lacks: bool) -> Forbidden:
    """`skill` is its title. The scope is named for the admin whom the person will ask."""
    if agent_lacks:
        return Forbidden(f'{agent} has not been permitted this yet: "{skill}". An admin can grant {agent} {scope}.')
    return Forbidden(f'Your roles do not let you ask {agent} for this: "{skill}". An admin can grant you {scope}.')
