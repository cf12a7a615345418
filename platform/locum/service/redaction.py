"""Keep tokens out of whatever is stored or logged."""

import re
from typing import Any

_JWT = re.compile(r"(?<![\w-]{40})eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*+|locum_key_[\w-]{43}", re.ASCII)


def without_tokens(text: str) -> str:
    return _JWT.sub("[token removed]", text)


def without_tokens_in(value: Any) -> Any:
    """The same for every text in a JSON value."""
    if isinstance(value, dict):
        return {without_tokens(key): without_tokens_in(item) for key, item in value.items()}
    if isinstance(value, list):
        return [without_tokens_in(item) for item in value]
    return without_tokens(value) if isinstance(value, str) else value


def replaced_in(value: Any, secret: str) -> Any:
    """A server may echo the token that it was sent, and a static one does not look like a token."""
    if isinstance(value, dict):
        return {replaced_in(key, secret): replaced_in(item, secret) for key, item in value.items()}
    if isinstance(value, list):
        return [replaced_in(item, secret) for item in value]
    return value.replace(secret, "[token removed]") if isinstance(value, str) and len(secret) >= 8 else value
