"""The entries of agents and tool servers."""

import re
import shlex
from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from locum.contract.base import JsonObject
from locum.estate.config.declared import DeclaredSkill
from locum.estate.config.fields import (
    ONE_OR_MORE,
    BaseUrl,
    FilePath,
    ImportPath,
    Name,
    PublicKey,
    Section,
    Variable,
    Word,
    base_url,
)
from locum.estate.config.gateway import UsesModels
from locum.estate.config.outside import Paging, Personal, Sent

MAX_CHAIN = 3
"""The most specialists that one request passes through."""
MAX_CALLS = 50
CARD_PATHS = ("/.well-known/agent-card.json", "/.well-known/agent.json")
JSON, FORM, MULTIPART = "application/json", "application/x-www-form-urlencoded", "multipart/form-data"
PATH_PARAMETER = re.compile(r"\{([\w.-]+)\}")


def _operation(given: str) -> str:
    found = re.fullmatch(r"(?i)(GET|HEAD|POST|PUT|PATCH|DELETE) +(/[^\s?#\\]*)", given)
    if not found or {".", ".."} & set(found[2].split("/")) or set("{}") & set(PATH_PARAMETER.sub("", found[2])):
        raise ValueError("write it as a method and a path, such as `GET /things/{id}`")
    return f"{found[1].upper()} {found[2]}"


def _as_a_command(given: object) -> object:
    return shlex.split(given) if isinstance(given, str) else given


def _unless_set(default: object = None, **limits: Any) -> Any:
    """Left out of a registration when it is not set, so that a specialist of an earlier release can read that."""
    return Field(default=default, exclude_if=lambda given: not given, **limits)


class Hosted(Section):
    """A service that this estate runs (`app`), or that runs elsewhere (`url` alone)."""

    app: ImportPath | None = None
    audience: Word | None = None

    @property
    def is_a_service(self) -> bool:
        return True

    @property
    def runs_here(self) -> bool:
        return bool(self.app)

    @model_validator(mode="after")
    def _somewhere(self) -> Self:
        if (
            self.is_a_service
            and not self.runs_here
            and not any(getattr(self, each, None) for each in ("url", "command"))
        ):
            raise ValueError("give app (to run it here) or url (if it runs elsewhere)")
        return self


Example = Annotated[str, Field(pattern=r"\w", max_length=500)]


class AgentEntry(Hosted, UsesModels):
    url: BaseUrl | None = None
    description: str = _unless_set("")
    skills: dict[str, DeclaredSkill] = _unless_set({})
    """In place of `app`."""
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

    @field_validator("url")
    @classmethod
    def _without_the_card(cls, url: str | None) -> str | None:
        return url and url.removesuffix(CARD_PATHS[0]).removesuffix(CARD_PATHS[1])

    @property
    def runs_here(self) -> bool:
        return bool(self.app or self.skills)

    @model_validator(mode="after")
    def _foreign_reaches_nothing(self) -> Self:
        if self.app and self.skills:
            raise ValueError("give app (for skills in code) or skills, not both")
        if self.foreign and (self.runs_here or self.tool_servers or self.peers):
            raise ValueError("a foreign agent has only a url: it gets no tokens, so no tool servers and no peers")
        return self


class Declared(Section):
    """A tool. All but `scope` describe one whose server was not built with the kit."""

    scope: Word
    operation: Annotated[str, AfterValidator(_operation)] | None = None
    query: tuple[str, ...] = ()
    """The arguments that go in the query, where the others go in a JSON body."""
    sent: dict[str, Sent] = _unless_set({})
    """For an argument that goes elsewhere, or in another style."""
    body: str | None = _unless_set()
    """The body's media type. Without one it is JSON, and GET, HEAD and DELETE have none."""
    body_required: bool = _unless_set(False)
    accept: str | None = _unless_set()
    returns: JsonObject | None = Field(default=None, exclude=True)
    """The JSON Schema of its result, from which a declared skill's facts take their types."""
    arguments: JsonObject | None = None
    """Their JSON Schema."""
    description: str = ""
    shared: bool = False
    """Its records are nobody's, so a role that is limited to its own may use it."""


class Read(Declared):
    owner: str | None = None
    """The field of a result that says whose record it is."""
    pages: Paging | None = _unless_set()
    named: Annotated[tuple[str, ...], ONE_OR_MORE] = _unless_set(())
    """Arguments whose values must come from the user's words, so that a model cannot browse the records."""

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
    url: str | None = None
    command: Annotated[tuple[str, ...], BeforeValidator(_as_a_command, json_schema_input_type=str | list[str])] = (
        _unless_set(())
    )
    """An MCP server that speaks on its standard input and output. It runs beside the file."""
    env: tuple[Annotated[str, Field(pattern=r"(?s)^[A-Za-z_]\w*(=.*)?$")], ...] = _unless_set(())
    """The command's variables: `NAME` passes on the specialist's, and `NAME=value` sets one."""
    personal: Personal | None = _unless_set()
    per_minute: int | None = _unless_set(ge=1)
    """The most calls from one process. With `personal`, for each person."""
    error_text: bool = _unless_set(False)
    """The API's own words about an error are passed on."""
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

    @field_validator("url")
    @classmethod
    def _is_a_url(cls, url: str | None, info: ValidationInfo) -> str | None:
        """That of an MCP server is its endpoint's, and is used as it is given."""
        if url is not None and info.data.get("kind") == "mcp":
            base_url(url.partition("?")[0])
            return url
        return None if url is None else base_url(url)

    @model_validator(mode="after")
    def _has_one_way_in(self) -> Self:
        if self.command and (self.kind != "mcp" or self.url or self.token_env or self.personal):
            raise ValueError(
                "a command needs `kind: mcp`, and has no url, token_env or personal; pass it secrets by env"
            )
        if self.env and not self.command:
            raise ValueError("env is for a command")
        if (self.personal or self.per_minute or self.error_text) and self.kind not in ("mcp", "http"):
            raise ValueError("personal, per_minute and error_text need `kind: mcp` or `kind: http`")
        if self.personal and self.token_env:
            raise ValueError("give token_env (one token for all) or personal (each person's own), not both")
        oauth = self.personal if self.personal and self.personal.by == "oauth" else None
        if oauth and self.kind == "http" and not (oauth.issuer or oauth.token_url):
            raise ValueError("under personal, give the API's issuer, or its authorization_url and token_url")
        for name, read in self.reads.items():
            if read.pages and self.kind != "http" and not (self.kind == "mcp" and read.pages.argument):
                raise ValueError(f"the pages of {name} need an API, or the `argument` that takes an MCP tool's cursor")
        return self

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        if both := set(self.reads) & set(self.writes):
            raise ValueError(f"{min(both)} is under both reads and writes")
        if self.token_header and not (self.token_env or self.personal):
            raise ValueError("token_header needs token_env or personal")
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
    def secret_variables(self) -> list[str]:
        """Those that its specialists need."""
        return [each for each in (self.token_env, *self.env) if each and "=" not in each]

    @property
    def call_limit(self) -> int | None:
        return self.max_calls or (None if self.kind == "kit" else MAX_CALLS)

    def denies(self, *spellings: str | None) -> bool:
        """Case is ignored, since many servers ignore it."""
        return any(fnmatchcase(each.lower(), pattern.lower()) for each in spellings if each for pattern in self.denied)
