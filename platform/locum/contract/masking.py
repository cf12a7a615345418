"""Keep the values of `masked` arguments out of whatever is shown or stored in the clear."""

from collections.abc import Collection, Iterator
from typing import Any

MASK = "********"


def secrets_in(value: Any, names: Collection[str]) -> tuple[str, ...]:
    """The values under those names, at any depth. The longest come first, since one may hold another."""

    def found(part: Any, inside: bool) -> Iterator[str]:
        if isinstance(part, dict):
            for name, item in part.items():
                yield from found(item, inside or name in names)
        elif isinstance(part, list):
            for item in part:
                yield from found(item, inside)
        elif inside and part not in (None, "", MASK):
            yield str(part)

    return tuple(sorted(set(found(value, False)), key=lambda secret: (-len(secret), secret))) if names else ()


def masked(value: Any, names: Collection[str], secrets: Collection[str] = ()) -> Any:
    """Without the fields of those names, and without `secrets` wherever a text quotes them."""
    if isinstance(value, dict):
        return {name: MASK if name in names else masked(item, names, secrets) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [masked(item, names, secrets) for item in value]
    if type(value) in (int, float) and str(value) in secrets:
        return MASK
    for secret in secrets if isinstance(value, str) else ():
        value = value.replace(secret, MASK)
    return value
