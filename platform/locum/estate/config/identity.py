"""The `identity` section: how long tokens live, and how people sign in."""

from ipaddress import ip_network
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, IPvAnyNetwork

from locum.estate.config.fields import BaseUrl, Name, Names, Section, Variable, Word, private_url

Dialect = Literal["standard", "keycloak", "entra", "okta", "zitadel"]
_PRIVATE = ("127.0.0.0/8", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "::1/128", "fc00::/7")


class IdentityProvider(Section):
    """An OpenID Connect provider. A claim is named as it is, or by a path such as `realm_access.roles`."""

    issuer: Annotated[BaseUrl, AfterValidator(private_url)]
    client_id: Word | None = None
    """Identity's own, at the provider. Without it, the sign-in page does not offer the provider."""
    secret_env: Variable | None = None
    label: str | None = None
    scopes: tuple[Word, ...] = ("openid", "profile", "email")
    user_claim: str = "sub"
    name_claim: str = "name"
    email_claim: str = "email"
    roles_claim: str = "groups"
    roles: dict[str, Names] = Field(default_factory=dict)
    """The roles that each value of that claim gives."""
    everyone: Names = ()
    attributes: dict[Name, str] = Field(default_factory=dict)
    """The claim that each attribute is taken from."""
    key_days: float = Field(default=14, gt=0, le=366)
    """A personal key of one of its users works for this long after their last sign-in."""


class Exchange(Section):
    """Agents also accept this provider's tokens, and exchange those there."""

    provider: Name
    dialect: Dialect = "standard"
    scopes: dict[Word, str] = Field(default_factory=dict)
    """For an audience, what the provider needs to be asked for beside the domain's scopes."""
    issuers: dict[Word, Annotated[BaseUrl, AfterValidator(private_url)]] = Field(default_factory=dict)
    """For an audience, the provider's authorization server that issues its tokens, if that is not `issuer`."""


class App(Section):
    """A program of your own that people sign in to. It is a public client, and uses PKCE."""

    redirect_uris: tuple[Annotated[str, AfterValidator(private_url)], ...] = Field(min_length=1)
    approves: bool = False
    """Whether it may get tokens for `approvals`. An agent must never run behind such a redirect."""


class Webhook(Section):
    """It is told when an approval is filed, decided or settled."""

    url: Annotated[str, AfterValidator(private_url)]
    secret_env: Variable


class Channel(Section):
    """A way to tell people of approvals."""

    url_env: Variable
    """Holds an Apprise URL. With a mail server's, each person is written to; any other gets all notices."""


class Identity(Section):
    url: BaseUrl | None = None
    token_seconds: int = Field(default=300, ge=1, le=900)
    """The life of an exchanged token."""
    approval_seconds: float = Field(default=86_400, gt=0, le=90 * 86_400)
    session_seconds: float = Field(default=43_200, gt=0, le=90 * 86_400)
    """How long a sign-in lasts."""
    offer_users: bool = False
    """The sign-in page has a button for each user, and asks for no password."""
    providers: dict[Name, IdentityProvider] = Field(default_factory=dict)
    exchange: Exchange | None = None
    webhooks: dict[Name, Webhook] = Field(default_factory=dict)
    notices: dict[Name, Channel] = Field(default_factory=dict)
    apps: dict[Word, App] = Field(default_factory=dict)
    trusted_proxies: tuple[IPvAnyNetwork, ...] = tuple(map(ip_network, _PRIVATE))
    """Those whose X-Forwarded-For header says from where a password was tried."""
