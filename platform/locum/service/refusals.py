"""Another service's refusal, as an error to show."""

from locum.contract.errors import LocumError, Unavailable, error_for
from locum.service.http import Response


def refusal(response: Response) -> LocumError:
    """The error in a reply, in Locum's shape or in OAuth's."""
    kind = error_for(response.status_code)
    try:
        body = response.json()
        if isinstance(body["error"], str):
            return kind(body.get("error_description", body["error"]), code=body["error"])
        return kind(body["error"]["message"], code=body["error"]["code"])
    except (ValueError, KeyError, TypeError):
        kind = Unavailable if response.status_code in (502, 504) else kind  # A proxy has found no replica.
        return kind(f"{response.url.host} answered with HTTP {response.status_code}.")
