"""What the contract's types are made of."""

from typing import Annotated, Any
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BaseModel, ConfigDict, StringConstraints, ValidationError

JsonObject = dict[str, Any]

Identifier = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9._:-]{0,127}$")]
"""The id of a thread, a turn or a task: safe in a URL, a header and a log line."""


def _known_zone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (KeyError, ValueError, OSError):
        raise ValueError("give the name of a time zone, such as Europe/Paris") from None


TimeZone = Annotated[str, StringConstraints(max_length=64), AfterValidator(_known_zone)]


class Frozen(BaseModel):
    """Unknown fields are ignored, so that a newer peer can add some."""

    model_config = ConfigDict(frozen=True)


class Problem(Frozen):
    code: str
    message: str


def first_fault(error: ValidationError) -> str:
    """The first fault in one line. It leaves out the rejected value, which could be a secret."""
    fault = error.errors()[0]
    where = ".".join(str(part) for part in fault["loc"])
    what = fault["msg"].removeprefix("Value error, ")
    return f"{where}: {what}" if where else what
