"""The kinds of value that `locum.yaml` holds, and which hosts an estate may call."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationInfo


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)


def _spelt(pattern: str, advice: str) -> Callable[[str], str]:
    def check(value: str) -> str:
        if not re.fullmatch(pattern, value):
            raise ValueError(advice)
        return value

    return check


def _as_list(given: object) -> object:
    """One value stands for a list of it."""
    return [given] if isinstance(given, str) else given


def base_url(value: str) -> str:
    parts = urlsplit(value)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("it must be an http:// or https:// URL")
    if parts.username or parts.password or parts.query or parts.fragment:
        raise ValueError("a base URL has no password, query or fragment")
    return value.rstrip("/")


def _public_key(pem: str) -> str:
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.asymmetric import ec, rsa
    from cryptography.hazmat.primitives.serialization import load_pem_public_key

    with suppress(ValueError, UnsupportedAlgorithm):
        key = load_pem_public_key(pem.encode())
        is_p256 = isinstance(key, ec.EllipticCurvePublicKey) and isinstance(key.curve, ec.SECP256R1)
        if "PRIVATE" not in pem and (is_p256 or (isinstance(key, rsa.RSAPublicKey) and key.key_size >= 2048)):
            return pem.strip()
    raise ValueError("give a public key in PEM: P-256, or RSA of at least 2,048 bits")


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    folder: Path = info.context["folder"] if info.context else Path()
    return folder / path.expanduser()


Name = Annotated[
    str,
    AfterValidator(_spelt(r"[a-z][a-z0-9_-]{0,62}", "a name starts with a letter, and holds only a-z, 0-9, - and _")),
]
ONE_OR_MORE = BeforeValidator(_as_list, json_schema_input_type=str | list[str])
Names = Annotated[tuple[Name, ...], ONE_OR_MORE]
Word = Annotated[str, AfterValidator(_spelt(r"[!#-\[\]-~]{1,200}", "it must be one word, without quotes"))]
"""A scope, an audience or a client id."""
UserName = Annotated[
    str,
    AfterValidator(lambda name: unicodedata.normalize("NFC", name)),
    AfterValidator(_spelt(r"(?:[!#-\[\]-~]|\w){1,200}", "it must be one word, without quotes")),
]
Email = Annotated[
    str, AfterValidator(_spelt(r"[\w.%+'-]{1,64}@[\w-]{1,63}(\.[\w-]{1,63}){1,8}", "write it as name@example.com"))
]
ImportPath = Annotated[str, AfterValidator(_spelt(r"[\w.]+:\w+", "write it as package.module:name"))]
Variable = Annotated[str, AfterValidator(_spelt(r"[A-Za-z_]\w*", "give the name of an environment variable"))]
Host = Annotated[
    str,
    AfterValidator(
        _spelt(r"(\*\.)?([a-z0-9.-]+|\[[0-9a-f:]+\])(:\d+)?", "write it as host, host:port or *.domain, in lower case")
    ),
]
BaseUrl = Annotated[str, AfterValidator(base_url)]
FilePath = Annotated[Path, AfterValidator(_beside_the_file)]
PublicKey = Annotated[str, AfterValidator(_public_key)]
"""With one, a client authenticates by `private_key_jwt`, and no secret is accepted."""


def origin(url: str) -> tuple[str, str, int] | None:
    """None for anything but a plain HTTP URL, including one that two parsers could read differently."""
    with suppress(ValueError):
        parts = urlsplit(url)
        plain = url.isprintable() and not set(parts.netloc) & set("@\\ %")
        if plain and parts.scheme in ("http", "https") and parts.hostname:
            return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)
    return None


def is_loopback(url: str) -> bool:
    host = found[1] if (found := origin(url)) else ""
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"


def private_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.fragment or not parts.hostname or (parts.scheme != "https" and not is_loopback(url)):
        raise ValueError("it must be an https:// URL without a fragment, or one on loopback")
    return url


def is_allowed(url: str, allowed_hosts: Iterable[str], *, development: bool) -> bool:
    if (found := origin(url)) is None:
        return False
    _, host, port = found
    for pattern in map(urlsplit, (f"//{each}" for each in allowed_hosts)):
        name = pattern.hostname or ""
        if (host.endswith(name[1:]) if name.startswith("*.") else host == name) and pattern.port in (None, port):
            return True
    return development and is_loopback(url)
