"""From a provider's claims to a user of the registry."""

import logging
from contextlib import suppress

from pydantic import ValidationError
from sqlalchemy import Connection

from locum.auth.claims import issued_by, unverified
from locum.auth.dialects import claim_at, naming_claim, values_of
from locum.contract.base import JsonObject
from locum.contract.errors import Conflict, Forbidden, InvalidInput
from locum.estate.config.identity import IdentityProvider
from locum.estate.config.model import Estate, User
from locum_identity.registry import store
from locum_identity.registry.registrar import Registrar
from locum_identity.signin.sessions import end_access

log = logging.getLogger(__name__)


class _Unstorable(Forbidden):
    """The person is who they say, and what the provider now says of them cannot be stored."""


def is_theirs(entry: User, name: str, claims: JsonObject) -> bool:
    return entry.provider == name and entry.subject is not None and entry.subject == claims.get("sub")


def with_roles(provider: IdentityProvider, claims: JsonObject, access_token: str) -> JsonObject:
    """Some providers put the roles in the access token alone. It has come straight from their token endpoint."""
    said, name = unverified(access_token), provider.roles_claim
    theirs = issued_by(access_token, provider.issuer) and said.get("sub") == claims["sub"]
    if claim_at(claims, name) is not None or not provider.roles:
        return claims
    if theirs and (roles := claim_at(said, name)) is not None:
        return claims | {name: roles}
    if name in values_of(claims.get("_claim_names")) or (name == "groups" and claims.get("hasgroups")):
        raise Forbidden(
            "You are in more groups than the provider puts in a token, so your roles here cannot be read. Ask an admin "
            "to have it send only the groups that are assigned to this application, or application roles."
        )
    return claims


def user_named(estate: Estate, name: str, claims: JsonObject) -> str:
    """Someone whom the provider has renamed stays the user that they were."""
    known = [user for user, entry in estate.users.items() if is_theirs(entry, name, claims)]
    if len(known) > 1:
        raise Forbidden("Several users of this estate have your account at the provider; ask an admin.")
    if known:
        return known[0]
    provider = estate.identity.providers[name]
    exchange = estate.identity.exchange
    claim = naming_claim(
        exchange.dialect if exchange and exchange.provider == name else None, provider.user_claim, claims
    )
    if not isinstance(claimed := claim_at(claims, claim), str | int):
        raise Forbidden(f"The provider did not give the claim {provider.user_claim}, which names a user here.")
    if provider.user_claim == "email" and claims.get("email_verified") in (False, "false"):
        raise Forbidden("The provider has not verified your email address.")
    return str(claimed)


async def admit(registrar: Registrar, name: str, user: str, claims: JsonObject, *, whole: bool = True) -> None:
    """Make the user's entry, or bring it up to date.

    An access token is not `whole`: a claim that it lacks is left as the last sign-in set it.
    """
    estate = registrar.registry.estate
    provider = estate.identity.providers[name]
    if whole and provider.roles and claim_at(claims, provider.roles_claim) is None:
        log.warning("%s gave no claim %s for %r; it gave %r", name, provider.roles_claim, user, sorted(claims))

    def updated(before: store.Row) -> store.Row:
        if before.settings is None and before.declared is not None:
            raise Forbidden("Your account has been removed from this estate.")
        settings = _settings(name, provider, before.settings, claims, whole)
        _require_attributes(estate, provider, settings)
        try:
            return before._replace(settings=store.normal("users", user, settings))
        except InvalidInput as error:
            raise _Unstorable(f"The provider's claims do not make a user here. {error.message}") from None

    def work(connection: Connection) -> None:
        before = store.row(connection, "users", user)
        store.put(connection, "users", user, before, updated(before), f"provider {name}")

    try:
        known = registrar.snapshot.rows.get(("users", user))
        if known is None or updated(known) != known:
            await registrar.change(work)
    except _Unstorable:
        if user in estate.users:
            await _withdraw(registrar, name, user, claims, whole)
        raise
    except Conflict as error:
        raise Forbidden(f"The provider's claims do not make a user here. {error.message}") from None


async def _withdraw(registrar: Registrar, name: str, user: str, claims: JsonObject, whole: bool) -> None:
    """Although the person is refused, they must not go on with what the provider has taken from them."""
    given = _roles(registrar.registry.estate.identity.providers[name], claims, whole)

    def work(connection: Connection) -> None:
        if (before := store.row(connection, "users", user)).settings:
            kept = [role for role in before.settings.get("provider_roles", ()) if given is None or role in given]
            settings = store.normal("users", user, before.settings | {"provider_roles": kept})
            store.put(connection, "users", user, before, before._replace(settings=settings), f"provider {name}")
        end_access(connection, user)

    await registrar.change(work)


def _roles(provider: IdentityProvider, claims: JsonObject, whole: bool) -> list[str] | None:
    if (groups := claim_at(claims, provider.roles_claim)) is None and not whole:
        return None
    return sorted({*provider.everyone, *(role for each in values_of(groups) for role in provider.roles.get(each, ()))})


def _settings(
    name: str, provider: IdentityProvider, known: JsonObject | None, claims: JsonObject, whole: bool
) -> JsonObject:
    settings: JsonObject = dict(known or {"provider": name})
    # Otherwise whoever picks a name at the provider would become the user of that name here.
    if settings.get("provider") != name or (whole and settings.setdefault("subject", claims["sub"]) != claims["sub"]):
        raise Forbidden("That name belongs to another account in this estate; ask an admin.")
    if settings.get("disabled"):
        raise Forbidden("Your account in this estate is disabled.")
    if (roles := _roles(provider, claims, whole or known is None)) is not None:
        settings["provider_roles"] = roles
    attributes = settings["attributes"] = dict(settings.get("attributes", {}))
    for attribute, claim in provider.attributes.items():
        if len(values := values_of(claim_at(claims, claim))) == 1:
            attributes[attribute] = values[0]
        elif whole or values:
            attributes.pop(attribute, None)
    if isinstance(display := claim_at(claims, provider.name_claim), str):
        settings["name"] = display[:200]
    if claims.get("email_verified") not in (False, "false") and (email := claim_at(claims, provider.email_claim)):
        with suppress(ValidationError):
            settings["email"] = User(email=email).email
    return settings


def _require_attributes(estate: Estate, provider: IdentityProvider, settings: JsonObject) -> None:
    for role in (*settings.get("roles", ()), *settings.get("provider_roles", ())):
        for attribute in estate.roles[role].limited_to if role in estate.roles else ():
            if attribute not in settings["attributes"]:
                claim = provider.attributes.get(attribute)
                why = f"the provider gave no single value for the claim {claim}" if claim else "you have none"
                raise _Unstorable(f"The role {role} needs the attribute {attribute}, and {why}; ask an admin.")
