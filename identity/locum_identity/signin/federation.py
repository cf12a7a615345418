"""From a provider's claims to a user of the registry."""

from sqlalchemy import Connection

from locum.auth.dialects import claim_at, values_of
from locum.contract.base import JsonObject
from locum.contract.errors import Conflict, Forbidden, InvalidInput
from locum.estate.identity import IdentityProvider
from locum_identity.registry import store
from locum_identity.registry.registrar import Registrar


async def admit(registrar: Registrar, name: str, claims: JsonObject, *, whole: bool = True) -> str:
    """The user's name. Their entry is made, or brought up to date.

    An access token is not `whole`: a claim that it lacks is left as the last sign-in set it.
    """
    provider = registrar.registry.estate.identity.providers[name]
    user = claim_at(claims, provider.user_claim)
    if not isinstance(user, str | int):
        raise Forbidden(f"The provider did not give the claim {provider.user_claim}, which names a user here.")
    if provider.user_claim == "email" and claims.get("email_verified") in (False, "false"):
        raise Forbidden("The provider has not verified your email address.")
    user = str(user)

    def updated(before: store.Row) -> store.Row:
        if before.settings is None and before.declared is not None:
            raise Forbidden(f"{user} has been removed from this estate.")
        settings = _settings(name, provider, before.settings, claims, whole)
        return before._replace(settings=store.normal("users", user, settings))

    def work(connection: Connection) -> None:
        before = store.row(connection, "users", user)
        store.put(connection, "users", user, before, updated(before), f"provider {name}")

    try:
        known = registrar.snapshot.rows.get(("users", user))
        if known is None or updated(known) != known:
            await registrar.change(work)
    except (Conflict, InvalidInput) as error:
        raise Forbidden(f"The provider's claims do not make a user here. {error.message}") from None
    return user


def _settings(
    name: str, provider: IdentityProvider, known: JsonObject | None, claims: JsonObject, whole: bool
) -> JsonObject:
    settings: JsonObject = dict(known or {"provider": name})
    # Otherwise whoever picks a name at the provider would become the user of that name here.
    if settings.get("provider") != name or (whole and settings.setdefault("subject", claims["sub"]) != claims["sub"]):
        raise Forbidden("That name belongs to another account in this estate; ask an admin.")
    if settings.get("disabled"):
        raise Forbidden("Your account in this estate is disabled.")
    if (groups := claim_at(claims, provider.roles_claim)) is not None or whole or known is None:
        mapped = (role for value in values_of(groups) for role in provider.roles.get(value, ()))
        settings["provider_roles"] = sorted({*provider.everyone, *mapped})
    attributes = settings["attributes"] = dict(settings.get("attributes", {}))
    for attribute, claim in provider.attributes.items():
        if len(values := values_of(claim_at(claims, claim))) == 1:
            attributes[attribute] = values[0]
        elif whole or values:
            attributes.pop(attribute, None)
    if isinstance(display := claim_at(claims, provider.name_claim), str):
        settings["name"] = display[:200]
    return settings
