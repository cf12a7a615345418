"""Which hosts an estate calls."""

from collections.abc import Iterable
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit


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


def is_allowed(url: str, allowed_hosts: Iterable[str], *, development: bool) -> bool:
    if (found := origin(url)) is None:
        return False
    _, host, port = found
    for pattern in map(urlsplit, (f"//{each}" for each in allowed_hosts)):
        name = pattern.hostname or ""
        if (host.endswith(name[1:]) if name.startswith("*.") else host == name) and pattern.port in (None, port):
            return True
    return development and is_loopback(url)
