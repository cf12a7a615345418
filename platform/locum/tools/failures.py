"""How a call can fail. For a write, what matters is whether it may have taken effect."""

from locum.contract.errors import InvalidAnswer, Unavailable
from locum.estate.registration import Reachable
from locum.service.redaction import without_tokens


class NotSent(Unavailable):
    """The call never reached the server."""


class Refused(InvalidAnswer):
    """The server turned the call away, and did nothing."""

    code = "tool_refused"


def too_long(server: Reachable) -> InvalidAnswer:
    return InvalidAnswer(
        f"The reply of {server.name} is over {server.policy.max_bytes:,} bytes.", code="answer_too_large"
    )


def quoted(said: str) -> str:
    """The end of a sentence, with a little of what a server said."""
    short = " ".join(without_tokens(said[:4000]).split())[:200]
    return f': "{short}"' if short else "."
