"""What an estate holds about one user."""

from locum.contract.base import Frozen, JsonObject

PERSONAL_DATA_PATH = "/v1/personal-data"
"""On each service. With the service's URL in front, it is also the audience of identity's tokens for it."""
EXPORT_SCOPE, ERASE_SCOPE = "export", "erase"


class Export(Frozen):
    user: str
    services: dict[str, JsonObject]
    not_asked: tuple[str, ...]
    """Foreign agents and tool servers, whose data is their own."""


class Erasure(Frozen):
    user: str
    services: dict[str, dict[str, int]]
    """How many of each kind of thing were erased."""
    not_asked: tuple[str, ...]
