"""What `locum.yaml` holds, and its JSON Schema for editors."""

from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from locum.contract.base import JsonObject, TimeZone
from locum.contract.oauth import CONSOLE_CLIENT
from locum.estate.config.fields import (
    BaseUrl,
    Email,
    FilePath,
    Host,
    ImportPath,
    Name,
    PublicKey,
    Section,
    UserName,
    Variable,
    Word,
)
from locum.estate.config.gateway import CHAT_ALIAS, Gateway, Model, OutsideEndpoint, Upstream, UsesModels
from locum.estate.config.hosted import AgentEntry, ToolServerEntry, Write
from locum.estate.config.identity import Identity
from locum.estate.config.limits import Limits
from locum.estate.config.playbook import Playbook
from locum.estate.config.rule import Rule

_VARIABLE = {"type": "string", "pattern": r"\$\{"}
_NOTES = ("title", "description", "default")


class Assistant(UsesModels):
    url: BaseUrl | None = None
    audience: Word = "assistant"
    client_id: Word = "assistant"
    public_key: PublicKey | None = None
    provider_secret_env: Variable | None = None
    """Holds its secret at the provider under `identity.exchange`."""
    deadline_seconds: float = Field(default=20, gt=0, le=3600)
    """How long a step may take, unless its agent has a deadline of its own."""
    routing: Literal["auto", "model", "matcher"] = "auto"
    declines: tuple[Annotated[str, Field(min_length=1, max_length=300)], ...] = Field(default=(), max_length=500)
    """Examples of requests that no skill serves, which the matcher could take for a skill's."""
    planner: Literal["auto", "tools", "json_schema"] = "auto"
    compose: Literal["auto", "model", "template"] = "auto"
    model_seconds: float = Field(default=120, gt=0, le=3600)
    """How long the chat model may take to plan, or to compose."""
    model_tokens: int = Field(default=16_000, ge=16, le=1_000_000)
    """The most that the chat model may write in one call, its thinking included."""
    temperature: float | None = Field(default=None, ge=0, le=2)
    """Sent only if it is set, since many models refuse it."""
    language: Annotated[str, Field(pattern=r"^[a-z]{2,3}$")] = "en"
    """The one that the skills answer in. For a user who writes in another, the chat model translates."""
    timezone: TimeZone = "UTC"
    """For a turn that does not name its user's."""
    turn_seconds: float = Field(default=300, gt=0, le=86_400)
    scopes: tuple[str, ...] = ()
    tool_servers: tuple[str, ...] = ()

    @field_validator("scopes", "tool_servers", mode="before")
    @classmethod
    def _scopeless(cls, given: object) -> tuple[()]:
        if given:
            raise ValueError(
                "the assistant reads raw user text, so it may hold no domain scope and no tool server; "
                "give them to a specialist"
            )
        return ()


class Console(Section):
    enabled: bool = True
    url: BaseUrl | None = None


class Scope(Section):
    description: str = ""
    write: bool = False
    """An exchange never adds a write scope."""

    @model_validator(mode="before")
    @classmethod
    def _from_description(cls, given: object) -> object:
        return {"description": given} if isinstance(given, str) else given


class Role(Section):
    scopes: tuple[Word, ...] = ()
    limited_to: tuple[Name, ...] = ()
    """Attributes that a record must share with the role's holder for them to see it."""


class User(Section):
    name: str | None = None
    email: Email | None = None
    """Where they are told of approvals."""
    roles: tuple[Name, ...] = ()
    attributes: dict[Name, str] = Field(default_factory=dict)
    disabled: bool = False
    provider: Name | None = None
    """The provider at which they sign in. Without one, they have a password."""
    subject: str | None = None
    """Their id at that provider, kept at their first sign-in."""
    provider_roles: tuple[Name, ...] = ()
    """The roles that the provider's claims gave them at their last sign-in."""


class DatabaseEntry(Section):
    setup: ImportPath | None = None
    """A function that is given the database each time a tool server starts, to migrate or seed it."""


class Retention(Section):
    """Days after a thing was last changed, or null to keep it."""

    threads_days: float | None = Field(default=None, gt=0)
    tasks_days: float | None = Field(default=90, gt=0)
    checkpoints_days: float | None = Field(default=7, gt=0)


class Estate(Section):
    version: Annotated[Literal[1], BeforeValidator(lambda given: 1 if given == "1" else given)] = 1
    name: Name
    development: bool = False
    trusted_network: bool = False
    """Plain HTTP may be used away from loopback."""
    trusted_cas: tuple[FilePath, ...] = ()
    allowed_hosts: tuple[Host, ...] = ()
    """Where an agent or a tool server that is added through the admin API may be."""
    identity: Identity = Identity()
    console: Console = Console()
    gateway: Gateway = Gateway()
    llm: OutsideEndpoint | None = None
    assistant: Assistant = Assistant()
    limits: Limits = Limits()
    retention: Retention = Retention()
    scopes: dict[Word, Scope] = Field(default_factory=dict)
    roles: dict[Name, Role] = Field(default_factory=dict)
    users: dict[UserName, User] = Field(default_factory=dict)
    databases: dict[Name, DatabaseEntry] = Field(default_factory=dict)
    tool_servers: dict[Name, ToolServerEntry] = Field(default_factory=dict)
    agents: dict[Name, AgentEntry] = Field(default_factory=dict)
    rules: dict[Name, Rule] = Field(default_factory=dict)
    playbooks: dict[Name, Playbook] = Field(default_factory=dict)

    @property
    def hosted(self) -> dict[str, AgentEntry | ToolServerEntry]:
        return {**self.agents, **self.tool_servers}

    @property
    def client_ids(self) -> dict[str, str]:
        """The client id of each service that calls identity under its own name."""
        agents = {name: agent.client_id or name for name, agent in self.agents.items()}
        return {
            "assistant": self.assistant.client_id,
            **agents,
            **({"console": CONSOLE_CLIENT} if self.console.enabled else {}),
        }

    @property
    def audiences(self) -> dict[str, str]:
        """The audience of each service that accepts an agent's or a person's token."""
        hosted = {name: entry.audience or name for name, entry in self.hosted.items()}
        gateway = {"gateway": self.gateway.audience} if self.gateway.enabled else {}
        return {**gateway, "assistant": self.assistant.audience, **hosted}

    @property
    def model_users(self) -> dict[str, Assistant | AgentEntry]:
        return {"assistant": self.assistant, **self.agents}

    def default_model(self, agent: str) -> str | None:
        """The chat model that an agent gets without naming one, or None if it has none."""
        entry = self.model_users[agent]
        if entry.models == ():
            return None
        if self.llm:
            return entry.model or self.llm.model
        allowed = list(entry.models or self.gateway.models) if self.gateway.enabled else []
        return entry.model or (CHAT_ALIAS if CHAT_ALIAS in allowed else next(iter(allowed), None))

    @property
    def writes(self) -> dict[str, Write]:
        """By `server.tool`."""
        servers = self.tool_servers.items()
        return {f"{server}.{name}": write for server, entry in servers for name, write in entry.writes.items()}

    def with_chat_model(self, url: str, model: str, key_env: str | None = None) -> Self:
        chat = Model(upstreams=(Upstream(url=url, model=model, key_env=key_env),))
        gateway = self.gateway.model_copy(update={"models": {**self.gateway.models, CHAT_ALIAS: chat}})
        return self.model_copy(update={"gateway": gateway})


class EstateFile(Section):
    """An estate, and the file that it came from. Modules that it names are looked for beside the file."""

    path: Path
    estate: Estate

    @cached_property
    def listings(self) -> dict[str, Any]:
        """What its MCP servers have said of their tools, so that each is asked once."""
        return {}


def estate_schema() -> JsonObject:
    schema = Estate.model_json_schema()
    for name, short in (("Scope", "string"), ("Personal", "string"), ("Paging", "integer")):
        schema["$defs"][name] = {"anyOf": [{"type": short}, schema["$defs"][name]]}
    sections = {name: {"anyOf": [each, {"type": "null"}]} for name, each in schema["properties"].items()}
    schema["properties"] = sections | {"name": schema["properties"]["name"]}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **_as_written(schema), "title": "locum.yaml"}


def _as_written(value: Any) -> Any:
    """In the file, a number may stand for text, and a variable for any scalar."""
    if isinstance(value, list):
        return [_as_written(item) for item in value]
    if not isinstance(value, dict):
        return value
    kind = value.get("type")
    if kind in ("integer", "number", "boolean") or (kind == "string" and ("enum" in value or "pattern" in value)):
        notes = {key: value[key] for key in _NOTES if key in value}
        return notes | {"anyOf": [{key: item for key, item in value.items() if key not in notes}, _VARIABLE]}
    if kind == "string":
        return value | {"type": ["string", "number"]}
    return {key: item if key == "default" else _as_written(item) for key, item in value.items()}
