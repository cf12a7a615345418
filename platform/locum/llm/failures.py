"""How a call to a chat model can fail."""

from collections.abc import Iterator
from contextlib import contextmanager

from locum.contract.errors import LocumError


class ModelRefused(LocumError):
    """The model will not take the request as it is put, as when it has no tools."""

    code = "model_unavailable"


@contextmanager
def model_errors() -> Iterator[None]:
    """Turn the client's errors into ones that can be shown: a limit or a guard should be named to the user."""
    import openai  # It is slow to import, and an estate with no chat model never gets here.

    try:
        yield
    except openai.APIConnectionError:
        raise LocumError("The LLM endpoint cannot be reached.", code="model_unavailable") from None
    except openai.APIError as error:
        said = error.body.get("message") if isinstance(error.body, dict) else None
        code = error.code if error.code in ("limit_exceeded", "guard_blocked") else "model_unavailable"
        kind = ModelRefused if isinstance(error, openai.BadRequestError) and code == ModelRefused.code else LocumError
        raise kind(f"The LLM endpoint refused: {str(said or 'it gave no reason.')[:300]}", code=code) from None
