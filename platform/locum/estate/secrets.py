"""A secret comes from a variable, from the file that `NAME_FILE` names, or from a file in the secrets folder."""

import os
from pathlib import Path

from locum.contract.errors import InvalidEstate

FOLDER = "LOCUM_SECRETS_DIR"
METRICS_TOKEN = "LOCUM_METRICS_TOKEN"
ROOT_SECRET = "LOCUM_ROOT_SECRET"
CLIENT_SECRET = "LOCUM_CLIENT_SECRET"
CLIENT_KEY = "LOCUM_CLIENT_KEY"
PROVIDER_SECRET = "LOCUM_PROVIDER_SECRET"
DATABASE_URL = "LOCUM_DATABASE_URL"


def find_secret(variable: str) -> str | None:
    if value := os.environ.get(variable, "").strip():
        return value
    file = Path(named) if (named := os.environ.get(f"{variable}_FILE")) else None
    if file is None and (folder := os.environ.get(FOLDER)) and (Path(folder) / variable).exists():
        file = Path(folder) / variable
    try:
        return (file.read_text(encoding="utf-8-sig", errors="replace").strip() or None) if file else None
    except OSError as error:
        raise InvalidEstate(f"{file}, which should hold {variable}, cannot be read: {error.strerror}.") from None


def secret_in(variable: str, needed_by: str = "The estate") -> str:
    if (value := find_secret(variable)) is None:
        raise InvalidEstate(f"{needed_by} needs the environment variable {variable}, which is not set.")
    return value
