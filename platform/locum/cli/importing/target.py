"""The `locum.yaml` that an import adds to. It is changed only if the result is sound."""

import os
import re
import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from locum.cli.scaffold.additions import Addition, with_addition
from locum.cli.scaffold.project import estate_name
from locum.contract.errors import Conflict, InvalidEstate, InvalidInput, LocumError
from locum.estate.checks.rules import BUILT_IN_SERVICES
from locum.estate.config.model import EstateFile
from locum.estate.document import read_text, suggestion
from locum.estate.file import estate_in
from locum.launch.checks import estate_faults

_BLANK = """\
name: {name}
development: true # Allows `--as USER`. Remove it, and offer_users, before real people sign in.
identity: {{offer_users: true}}

roles:
  staff: {{scopes: []}}
  admin: {{scopes: [locum:admin, locum:audit, locum:usage]}}

users:
  me: {{roles: [staff]}}
  admin: {{roles: [admin]}}
"""


class EstateText:
    def __init__(self, path: Path) -> None:
        """A file that does not exist yet begins as a small development estate."""
        self.path = path / "locum.yaml" if path.is_dir() else path
        blank = _BLANK.format(name=f'"{estate_name(self.path.parent)}"')
        self._text = re.sub(r"\r\n?", "\n", read_text(self.path)) if self.path.exists() else blank
        self.file: EstateFile = estate_in(self._text, self.path)
        self._beside: dict[Path, str] = {}

    def relative(self, path: Path) -> str:
        return Path(os.path.relpath(path.resolve(), self.path.resolve().parent)).as_posix()

    def require_free(self, *names: str) -> None:
        estate = self.file.estate
        for name in names:
            if not re.fullmatch(r"[a-z][a-z0-9_-]{0,56}", name):
                raise InvalidInput(
                    "A name starts with a letter, and holds only a-z, 0-9, - and _. Give one with --name."
                )
            if name in (
                *BUILT_IN_SERVICES,
                *estate.hosted,
                *estate.audiences.values(),
                *estate.rules,
                *estate.playbooks,
                "approvals",
            ):
                raise Conflict(
                    f"{estate.name} has something named {name} already. Give another with --name.", code="name_taken"
                )

    def add(self, place: tuple[str, ...], addition: Mapping[str, object] | list[str]) -> None:
        escaped: Addition = _escaped(addition)
        self._text = with_addition(self._text, place, escaped)

    def keep_beside(self, name: str, text: str) -> None:
        if (path := self.path.with_name(name)).exists():
            raise Conflict(f"{path} exists already, so nothing was written.", code="file_exists")
        self._beside[path] = text

    def grant(self, scopes: Iterable[str], roles: Iterable[str]) -> list[str]:
        """To those roles, or in a development estate to its first user's."""
        estate = self.file.estate
        first = [role for user in estate.users.values() for role in user.roles][: estate.development]
        for role in (roles := list(roles) or first):
            if role not in estate.roles:
                raise InvalidInput(f"There is no role {role}{suggestion(role, estate.roles) or '.'}")
            for scope in scopes:
                self.add(("roles", role, "scopes"), [scope])
        return list(roles)

    def save(self, listings: Mapping[str, object] | None = None) -> list[Path]:
        """`listings` spares an MCP server from being asked again."""
        draft, saved = self.path.with_name(f".{self.path.name}.draft"), False
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            for path, text in (self._beside | {draft: self._text}).items():
                path.write_text(text, encoding="utf-8")
            (changed := estate_in(self._text, draft)).listings.update(listings or {})
            for fault in estate_faults(changed):
                raise fault
            if self.path.exists():
                shutil.copymode(self.path, draft)
            draft.replace(self.path.resolve())
            saved = True
        except InvalidEstate as error:
            what = re.sub(rf"^.*?{re.escape(draft.name)}(?:, line \d+)?: ", "", error.message)
            raise InvalidEstate(f"Nothing was written, since {self.path.name} would have a fault. {what}") from None
        except OSError as error:
            raise LocumError(
                f"{self.path.parent} cannot be written to: {error.strerror}.", code="cannot_write"
            ) from None
        finally:
            for path in () if saved else (draft, *self._beside):
                with suppress(OSError):
                    path.unlink()
        return [self.path, *self._beside]


def _escaped(value: Any) -> Any:
    """Text from elsewhere must not name one of this machine's variables."""
    if isinstance(value, Mapping):
        return {key: _escaped(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_escaped(item) for item in value]
    return value.replace("${", "$${") if isinstance(value, str) else value
