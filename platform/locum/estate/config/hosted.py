"""The entries of agents and tool servers."""

import re
from fnmatch import fnmatchcase
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from locum.contract.base import JsonObject
from locum.estate.config.fields import BaseUrl, FilePath, ImportPath, Name, PublicKey, Section, Variable, Word
from locum.estate.config.gateway import UsesModels

MAX_CHAIN = 3
"""The most specialists that one request passes through."""
MAX_CALLS = 50
PATH_PARAMETER = re.compile(r"\{([\w.-]+)\}")


def _operation(given: str) -> str:
    found = re.fullmatch(r"(?i)(GET|HEAD|POST|PUT|PATCH|DELETE) +(/[^\s?#\\]*)", given)
    if not found or {".", ".."} & set(found[2].split("/")) or set("{}") & set(PATH_PARAMETER.sub("", found[2])):
        raise ValueError("write it as a method and a path, such as `GET /things/{id}`")
    return f"{found[1].upper()} {found[2]}"


class Hosted(Section):
    """A service that this estate runs (`app`), or that runs elsewhere (`url` alone)."""

    app: ImportPath | None = None
    url: BaseUrl | None = None
    audience: Word | None = None

    @property
    def is_a_service(self) -> bool:
        return True

    @model_validator(mode="after")
    def _somewhere(self) -> Self:
        if self.is_a_service and not self.app and not self.url:
            raise ValueError("give app (to run it here) or url (if it runs elsewhere)")
        return self


Example = Annotated[str, Field(pattern=r"\w", max_length=500)]


class AgentEntry(Hosted, UsesModels):
    client_id: Word | None = None
    public_key: PublicKey | None = None
    scopes: tuple[Word, ...] = ()
    tool_servers: tuple[Name, ...] = ()
    peers: tuple[Name, ...] = ()
    """The specialists whose read skills it may call."""
    deadline_seconds: float | None = Field(default=None, gt=0, le=3600)
    foreign: bool = False
    """An A2A agent without typed skills. Its `scopes` are those that a user needs in order to ask it."""
    examples: dict[Word, Annotated[tuple[Example, ...], Field(max_length=100)]] = Field(
        default_factory=dict, exclude_if=lambda given: not given
    )
    """For some of its skills, requests that should reach them, beside those on its card."""
    disabled: bool = False
    jwks_url: BaseUrl | None = None
    """The keys that its card must be signed with."""
    provider_secret_env: Variable | None = None
    """Holds its secret at the provider under `identity.exchange`."""

    @model_validator(mode="after")
    def _foreign_reaches_nothing(self) -> Self:
        if self.foreign and (self.app or self.tool_servers or self.peers):
            raise ValueError("a foreign agent has only a url: it gets no tokens, so no tool servers and no peers")
        return self


class Declared(Section):
    """A tool. All but `scope` describe one whose server was not built with the kit."""

    scope: Word
    operation: Annotated[str, AfterValidator(_operation)] | None = None
    query: tuple[str, ...] = ()
    """The arguments that go in the query, where the others go in a JSON body."""
    arguments: JsonObject | None = None
    """Their JSON Schema."""
    description: str = ""
    shared: bool = False
    """Its records are nobody's, so a role that is limited to its own may use it."""


class Read(Declared):
    owner: str | None = None
    """The field of a result that says whose record it is."""

    @property
    def takes(self) -> tuple[str, ...]:
        """The arguments that it is given as a write's `record`."""
        return (*PATH_PARAMETER.findall(self.operation or ""), *(self.arguments or {}).get("required", ()))


class Write(Declared):
    amount: Word | None = None
    """What a rule's `above` is compared with: an argument's name, or `precondition.` and a field's."""
    masked: tuple[Word, ...] = ()
    title: str = Field(default="", max_length=100, exclude_if=lambda given: not given)
    """What its card is headed. Without one, its name is."""
    labels: dict[Word, str] = Field(default_factory=dict, exclude_if=lambda given: not given)
    """What the card calls its arguments, and the fields of its precondition."""
    changes: dict[Word, str] = Field(default_factory=dict, exclude_if=lambda given: not given)
    """The fields of its record that it changes, each with its new value: `{argument}`, a text, or "" if unstated."""
    record: Word | None = None
    """The read whose result a precondition is compared with."""
    idempotent: bool = False
    """The server honours the idempotency key, so the call may be sent again when its fate is in doubt."""


class ToolServerEntry(Hosted):
    kind: Literal["kit", "mcp", "http", "local"] = "kit"
    """`local` lists an agent's own tools, which run in its process."""
    database: Name | None = None
    reads: dict[Word, Read] = Field(default_factory=dict)
    writes: dict[Word, Write] = Field(default_factory=dict)
    denied: tuple[str, ...] = ()
    """Tools' names and operations, where `*` stands for any characters. A denial wins."""
    openapi: FilePath | None = None
    token_env: Variable | None = None
    """Holds a static token. Without it, a token is exchanged for `audience`."""
    token_header: Annotated[str, Field(pattern=r"^[A-Za-z0-9-]+$")] | None = None
    """A header that takes the static token as it is, in place of `Authorization: Bearer`."""
    max_calls: int | None = Field(default=None, ge=1)
    """For one skill, in one turn. A kit server has no limit unless this sets one."""
    max_bytes: int = Field(default=1024 * 1024, ge=1, le=64 * 1024 * 1024)
    seconds: float = Field(default=15, gt=0, le=45)

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        if both := set(self.reads) & set(self.writes):
            raise ValueError(f"{min(both)} is under both reads and writes")
        if self.token_header and not self.token_env:
            raise ValueError("token_header needs token_env")
        if self.kind == "local" and (self.app or self.url or self.database or self.token_env):
            raise ValueError("local tools run inside their agent, so they have no app, url, database or token_env")
        if self.kind != "kit" and (self.app or self.database):
            raise ValueError(f"a server of the kind {self.kind} runs elsewhere, so it has a url and no app or database")
        if self.kind != "http" and (self.openapi or any(each.operation for each in self.declared.values())):
            raise ValueError("operation and openapi need `kind: http`")
        outside = any(each.record or each.idempotent or each.shared for each in self.writes.values())
        if self.kind == "kit" and (self.reads or self.token_env or outside):
            raise ValueError("a kit server declares its tools in code; for another, give `kind: mcp` or `kind: http`")
        return self

    @property
    def is_a_service(self) -> bool:
        return self.kind != "local"

    @property
    def declared(self) -> dict[str, Read | Write]:
        return {**self.reads, **self.writes}

    @property
    def call_limit(self) -> int | None:
        return self.max_calls or (None if self.kind == "kit" else MAX_CALLS)

    def denies(self, *spellings: str | None) -> bool:
        """Case is ignored, since many servers ignore it."""
        return any(fnmatchcase(each.lower(), pattern.lower()) for each in spellings if each for pattern in self.denied)
