"""What an admin may do to an entry."""

import time
import unicodedata
from collections.abc import Callable, Iterable
from typing import Annotated

from pydantic import AfterValidator, ConfigDict, Field
from sqlalchemy import Connection

from locum.contract.action import digest_of
from locum.contract.base import Frozen, JsonObject
from locum.contract.errors import Conflict, Forbidden, InvalidInput, NotFound
from locum.contract.oauth import ADMIN_SCOPE
from locum.contract.registry import Kind
from locum.estate import transport
from locum.estate.document import suggestion
from locum_identity.registry import store
from locum_identity.registry.entries import Registry, patched
from locum_identity.registry.registrar import InvalidEntry, Registrar

TOKEN_PREFIX = "LOCUM_TOKEN_"
# These name code, files and secrets of the machines that run the estate, or are enforced from the file.
_FILE_ONLY = ("app", "database", "openapi", "models", "provider_secret_env", "skills", "command", "env", "personal")
# A service that the estate starts reads these from the file.
_FIXED_IF_HOSTED = ("url", "audience", "client_id", "kind", "foreign")

_STARTED = {"app", "skills", "command"}

Edit = Callable[[JsonObject | None], JsonObject | None]


class NewEntry(Frozen):
    model_config = ConfigDict(extra="forbid")

    name: Annotated[str, AfterValidator(lambda name: unicodedata.normalize("NFC", name))]
    settings: JsonObject = Field(default_factory=dict)

    def __call__(self, current: JsonObject | None) -> JsonObject:
        if current is not None:
            raise Conflict(f"The name {self.name} is taken; change that entry, or choose another.", code="name_taken")
        return self.settings


class Changes(Frozen):
    model_config = ConfigDict(extra="forbid")

    set: JsonObject = Field(default_factory=dict)
    add: dict[str, list[str]] = Field(default_factory=dict)
    """Items for settings that are lists. Unlike `set`, this undoes nobody else's change."""
    remove: dict[str, list[str]] = Field(default_factory=dict)
    version: str | None = None
    """The digest of the entry's settings, as they were read."""

    def __call__(self, current: JsonObject | None) -> JsonObject:
        if self.version not in (None, digest_of(current)):
            raise Conflict(
                "Someone else has changed this since you opened it, so nothing was saved. "
                "Look at it as it is now, and make your change again.",
                code="stale",
            )
        settings = patched(current or {}, self.set)
        for name in {**self.add, **self.remove}:
            if not isinstance(items := settings.get(name, []), list):
                raise InvalidInput(f"{name} is not a list, so it can only be set.")
            for item in self.remove.get(name, ()):
                if item not in items:
                    raise Conflict(f"{item} is not among its {name}{suggestion(item, items) or '.'}")
            kept = (item for item in (*items, *self.add.get(name, ())) if item not in self.remove.get(name, ()))
            settings[name] = list(dict.fromkeys(kept))
        return settings


def removed(_current: JsonObject | None) -> None:
    return None


def existing(registrar: Registrar, kind: Kind, name: str) -> store.Row:
    if (found := registrar.snapshot.rows.get((kind, name))) is None or found.settings is None:
        close = suggestion(name, getattr(registrar.registry.estate, kind))
        raise NotFound(f"There is no such entry under {kind}{close or '.'}")
    return found


def edited(registrar: Registrar, kind: Kind, name: str, before: store.Row, edit: Edit) -> store.Row:
    if before.settings is None and not isinstance(edit, NewEntry):
        raise NotFound(f"There is no such entry under {kind}.")
    if (asked := edit(before.settings)) is None:
        return before._replace(settings=None)
    if before.settings is None and before.declared and not _STARTED.isdisjoint(before.declared):
        return before._replace(
            settings=before.declared
        )  # The estate still runs it, so it comes back as the file has it.
    old = before.settings or {}
    if unknown := isinstance(edit, Changes) and set(edit.set) - set(known := store.MODELS[kind].model_fields):
        raise InvalidInput(f"{min(unknown)}: there is no such setting{suggestion(min(unknown), known) or '.'}")
    for setting in (*_FILE_ONLY, *(() if _STARTED.isdisjoint(old) else _FIXED_IF_HOSTED)):
        if asked.get(setting) != old.get(setting) and kind in ("agents", "tool_servers"):
            raise Forbidden(f"{setting} of {name} can be set only in locum.yaml.", code="file_only")
    new = store.normal(kind, name, asked)
    if kind == "users":
        _keep_claims(registrar.registry, old, new)
    if kind == "users" and isinstance(edit, NewEntry):
        _require_distinct(name, registrar.registry.estate.users)
    if kind == "tool_servers" and "personal" in old and new.get("url") != old.get("url"):
        raise Forbidden(f"People's own credentials go to the url of {name}, so set it in locum.yaml.", code="file_only")
    moved = {setting for setting in ("url", "jwks_url", "token_env") if new.get(setting) != old.get(setting)}
    for url in (new[each] for each in ("url", "jwks_url") if each in moved and each in new):
        if not transport.allows(registrar.registry.estate, url):
            raise Forbidden(f"{url} is plain HTTP; {transport.ADVICE}.", code="host_not_allowed")
        if not registrar.may_call(url):
            raise Forbidden(f"The estate does not allow the host of {url}; see allowed_hosts.", code="host_not_allowed")
    # Otherwise any variable of a specialist's process could be sent to a server of the admin's choice.
    if moved and not new.get("token_env", TOKEN_PREFIX).startswith(TOKEN_PREFIX):
        raise Forbidden(f"Outside locum.yaml, token_env must start with {TOKEN_PREFIX}.", code="file_only")
    return before._replace(settings=new, added_at=time.time() if before.settings is None else before.added_at)


async def apply(
    registrar: Registrar,
    kind: Kind,
    name: str,
    edit: Edit,
    by: str,
    also: Callable[[Connection], object] = lambda _connection: None,
) -> None:
    def work(connection: Connection) -> None:
        before = store.row(connection, kind, name)
        store.put(connection, kind, name, before, edited(registrar, kind, name, before, edit), by)
        also(connection)

    try:
        await registrar.change(work, _keeps_an_admin)
    except InvalidEntry as fault:
        if edit is not removed:
            raise
        raise Conflict(f"{name} is still needed by {fault.where}; change that first.") from None


def folded(name: str) -> str:
    """Without its case and its accents."""
    return "".join(each for each in unicodedata.normalize("NFKD", name.casefold()) if not unicodedata.combining(each))


def _require_distinct(name: str, others: Iterable[str]) -> None:
    """An approver must be able to tell who is asking."""
    scripts = {unicodedata.name(each, "").partition(" ")[0] for each in folded(name) if each.isalpha()}
    if len(scripts & {"LATIN", "CYRILLIC", "GREEK"}) > 1:
        raise InvalidInput("That name mixes alphabets whose letters look alike; write it in one.")
    if alike := [other for other in others if folded(other) == folded(name)]:
        raise Conflict(f"{name} is too like the user {alike[0]}; choose another name.", code="name_taken")


def _keep_claims(registry: Registry, old: JsonObject, new: JsonObject) -> None:
    """The next sign-in would undo the change, and fail if a role rested on it."""
    provider = registry.estate.identity.providers.get(new.get("provider", ""))
    for attribute, claim in provider.attributes.items() if provider and "subject" in old else ():
        if new.get("attributes", {}).get(attribute) != old.get("attributes", {}).get(attribute):
            raise Conflict(f"Each sign-in sets {attribute} from the provider's claim {claim}; change it there.")


def _keeps_an_admin(registry: Registry) -> None:
    if not any(ADMIN_SCOPE in person.scopes for person in registry.people.values()):
        raise Conflict(f"That would leave nobody with the scope {ADMIN_SCOPE}.", code="last_admin")
