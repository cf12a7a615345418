"""How a system that was not built with the kit is called: its arguments, its pages, and whose account is used."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from locum.estate.config.fields import BaseUrl, Section, Variable, private_url

Endpoint = Annotated[str, AfterValidator(private_url)]


class Sent(Section):
    """Where one argument goes in an HTTP request, in OpenAPI's terms."""

    at: Literal["path", "query", "header", "cookie", "body", "whole_body"]
    name: str | None = None
    """The API's name for it, if that is not the argument's."""
    style: (
        Literal["simple", "label", "matrix", "form", "spaceDelimited", "pipeDelimited", "deepObject", "json"] | None
    ) = None
    explode: bool | None = None
    reserved: bool = False
    """Reserved characters are not encoded."""
    required: bool = False
    """Of a body's field that shares its name with a parameter: without a value of its own, it has that one's."""


class Paging(Section):
    """How a read goes on to its next page. By default it follows the `Link` header."""

    max: int = Field(default=5, ge=1, le=50)
    items: str | None = None
    """The field that holds a page's items, if the reply has several lists."""
    next: str | None = None
    """The field that holds the next page's URL, or its cursor. Dots lead into a record."""
    argument: str | None = None
    """The argument that takes that cursor. Without `next`, it takes the page's number."""

    @model_validator(mode="before")
    @classmethod
    def _from_a_number(cls, given: object) -> object:
        return given if isinstance(given, dict | Paging) else {"max": given}


class Personal(Section):
    """Each person connects their own account at the system."""

    by: Literal["oauth", "token"] = "oauth"
    label: str = Field(default="", max_length=100)
    """What people call the system."""
    hint: str = Field(default="", max_length=500)
    """For a token: where a person gets one."""
    issuer: Annotated[BaseUrl, AfterValidator(private_url)] | None = None
    """With neither this nor the endpoints, they are discovered as MCP specifies."""
    authorization_url: Endpoint | None = None
    token_url: Endpoint | None = None
    revocation_url: Endpoint | None = None
    client_id: str | None = None
    """Without one, identity registers itself."""
    secret_env: Variable | None = None
    scopes: tuple[str, ...] = ()
    parameters: dict[str, str] = Field(default_factory=dict)
    """More for the authorization request, such as `access_type: offline`."""

    @model_validator(mode="before")
    @classmethod
    def _from_a_word(cls, given: object) -> object:
        return {"by": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.by == "token" and (self.issuer or self.token_url or self.client_id or self.scopes):
            raise ValueError("a token is pasted, so it needs no OAuth settings")
        if bool(self.authorization_url) != bool(self.token_url) or (self.token_url and not self.client_id):
            raise ValueError("authorization_url, token_url and client_id go together")
        if self.secret_env and not self.client_id:
            raise ValueError("secret_env needs client_id")
        return self
