"""Keep tokens out of whatever is stored or logged."""

import re

_JWT = re.compile(r"(?<![\w-]{40})eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*+", re.ASCII)


def without_tokens(text: str) -> str:
    return _JWT.sub("[token removed]", text)
