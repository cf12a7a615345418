"""How a call can fail. For a write, what matters is whether it may have taken effect."""

import re

from locum.contract.errors import InvalidAnswer, LocumError, Unavailable
from locum.estate.registration import Reachable
from locum.service.logs import without_tokens

_CREDENTIAL = re.compile(r"\b(Bearer|Basic) +[\w.~+/=-]{16,}")


class NotSent(Unavailable):
    """The call never reached the server."""


class Refused(InvalidAnswer):
    """The server turned the call away, and did nothing."""

    code = "tool_refused"

    def __init__(self, message: str, *, code: str | None = None, status: int | None = None) -> None:
        super().__init__(message, code=code)
        self.answered = status


def too_long(server: Reachable) -> InvalidAnswer:
    return InvalidAnswer(
        f"The reply of {server.name} is over {server.policy.max_bytes:,} bytes.", code="answer_too_large"
    )


def unreachable(server: Reachable, *, sent: bool) -> Unavailable:
    return (Unavailable if sent else NotSent)(f"The tool server {server.name} could not be reached.")


def turned_away(server: Reachable, status: int, *, sent: bool) -> LocumError | None:
    if status == 429:
        return NotSent(f"{server.name} is busy (HTTP 429). Try again in a moment.")
    if status in (401, 403):
        message = f"{server.name} did not accept this turn's token, whose audience is {server.audience}."
        if server.policy.personal:
            message = f"{server.name} does not let your account there do that (HTTP {status})."
        return Refused(message, code="token_refused", status=status)
    if 300 <= status < 400:
        return (InvalidAnswer if sent else Refused)(f"{server.name} redirects, and redirects are not followed.")
    return None


def quoted(said: str) -> str:
    """The end of a sentence, with a little of what a server said."""
    short = " ".join(_CREDENTIAL.sub(r"\1 [token removed]", without_tokens(said[:4000])).split())[:200]
    return f': "{short}"' if short else "."
