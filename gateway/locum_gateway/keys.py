"""The keys that only the gateway's process has."""

from locum.contract.errors import InvalidEstate
from locum.estate.config.gateway import Keyed
from locum.estate.secrets import secret_in


def read_key(settings: Keyed, needed_by: str) -> str | None:
    key = secret_in(settings.key_env, needed_by) if settings.key_env else None
    if settings.key_file:
        try:
            key = settings.key_file.read_text(encoding="utf-8-sig", errors="replace").strip()
        except OSError as error:
            raise InvalidEstate(f"The key file {settings.key_file} cannot be read: {error.strerror}.") from None
    if key is not None and not (key and key.isascii() and key.isprintable()):
        raise InvalidEstate(f"The key of {needed_by} must be one line of ASCII text.")
    return key


def key_headers(settings: Keyed, key: str | None) -> dict[str, str]:
    if key is None:
        return {}
    return {settings.key_header: key} if settings.key_header else {"Authorization": f"Bearer {key}"}
