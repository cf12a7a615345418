"""What the contract's types are made of."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, StringConstraints, ValidationError

JsonObject = dict[str, Any]

Identifier = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9._:-]{0,127}$")]
"""The id of a thread, a turn or a task: safe in a URL, a header and a log line."""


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
