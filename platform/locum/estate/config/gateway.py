"""What `locum.yaml` says about models: the gateway's upstreams, limits and guards, or an endpoint outside."""

from decimal import Decimal
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, JsonValue, model_validator

from locum.estate.config.fields import ONE_OR_MORE, BaseUrl, FilePath, Name, Section, Word

CHAT_ALIAS = "chat"
EMBED_ALIAS = "embed"
DEFAULT_ALIAS = "default"

Seconds = Annotated[float, Field(gt=0, le=86_400)]
Money = Annotated[Decimal, Field(ge=0, le=10**9)]
GuardAction = Literal["block", "redact", "flag", "off"]
Direction = Literal["prompts", "replies"]
CapField = Literal["max_tokens", "max_completion_tokens"]

CAP_FIELDS: tuple[CapField, ...] = ("max_tokens", "max_completion_tokens")
_GATEWAYS_OWN = {
    "model": "set the upstream's model",
    "messages": "the client chooses them",
    "stream": "the client chooses it",
    "stream_options": "set stream_usage",
    "n": "the client chooses it",
    "max_tokens": "set max_tokens_field or max_output_tokens",
    "max_completion_tokens": "set max_tokens_field or max_output_tokens",
}
"""Parameters that limits, guards and the ledger rely on, and what to do in place of changing each."""


class Keyed(Section):
    """Something that the gateway calls with a key, which is never in the file itself."""

    url: BaseUrl
    key_env: str | None = None
    key_file: FilePath | None = None
    key_header: Word | None = None
    """Send the key in this header, in place of `Authorization: Bearer`."""

    @model_validator(mode="after")
    def _one_key(self) -> Self:
        if self.key_env and self.key_file:
            raise ValueError("give key_env or key_file, not both")
        if self.key_header and not (self.key_env or self.key_file):
            raise ValueError("key_header needs key_env or key_file")
        return self


class Price(Section):
    """For a million tokens."""

    input: Money
    output: Money
    cached_input: Money | None = None


class Upstream(Keyed):
    model: str
    query: dict[str, str] = Field(default_factory=dict)
    price: Price | None = None
    connect_seconds: Seconds = 5
    first_token_seconds: Seconds = 120
    idle_seconds: Seconds = 60
    retries: int = Field(default=1, ge=0, le=10)
    warm: bool = False
    stream_usage: bool = True
    """False for an upstream that refuses `stream_options`."""
    max_tokens_field: CapField | None = None
    """The name under which a cap is sent. By default it is `max_tokens`, until the upstream refuses that."""
    max_output_tokens: int | None = Field(default=None, ge=1)
    """The highest cap that the model takes. A request's cap is lowered to it."""
    add: dict[str, JsonValue] = Field(default_factory=dict)
    """Parameters for each request that does not have them."""
    drop: Annotated[tuple[str, ...], ONE_OR_MORE] = ()
    """Parameters that are taken out of each request, before any are added."""

    @model_validator(mode="after")
    def _leaves_the_gateways_own(self) -> Self:
        for name in (*self.add, *self.drop):
            if name in _GATEWAYS_OWN:
                raise ValueError(f"{name} cannot be added or dropped; {_GATEWAYS_OWN[name]}")
        return self


class Model(Section):
    upstreams: tuple[Upstream, ...] = Field(min_length=1)
    max_tokens: int = Field(default=4096, ge=1)
    """The cap that a request gets if it has none, and counts against a limit on tokens or cost."""


class Breaker(Section):
    failures: int = Field(default=5, ge=1)
    rest_seconds: Seconds = 30


class Limit(Section):
    per: Literal["user", "agent", "turn"]
    only: tuple[Word, ...] = ()
    """The users that it applies to, or for `per: agent` the agents. Empty for all."""
    every: Literal["second", "minute", "hour", "day", "month"] | None = None
    requests: int | None = Field(default=None, ge=0)
    tokens: int | None = Field(default=None, ge=0)
    cost: Money | None = None
    concurrent: int | None = Field(default=None, ge=0)

    @model_validator(mode="after")
    def _complete(self) -> Self:
        adds_up = (self.requests, self.tokens, self.cost) != (None, None, None)
        if not adds_up and self.concurrent is None:
            raise ValueError("give requests, tokens, cost or concurrent")
        if self.per == "turn" and self.every:
            raise ValueError("a limit per turn lasts as long as the turn, so it takes no `every`")
        if self.per != "turn" and adds_up and not self.every:
            raise ValueError("say over what time it counts, such as `every: day`")
        return self


class Guard(Section):
    action: GuardAction
    applies_to: tuple[Direction, ...] = ("prompts", "replies")

    @model_validator(mode="before")
    @classmethod
    def _from_action(cls, given: object) -> object:
        return {"action": given} if isinstance(given, str) else given


def _linear(pattern: str) -> str:
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        if re2.compile(pattern, options).search(""):
            raise ValueError("it matches the empty text, and so everything")
    except re2.error as error:
        cause = error.args[0].decode() if isinstance(error.args[0], bytes) else error
        raise ValueError(f"it must be in RE2's syntax, with no lookaround or backreference ({cause})") from None
    return pattern


class PatternGuard(Guard):
    pattern: Annotated[str, AfterValidator(_linear)]
    max_length: int = Field(default=64, ge=1, le=4096)
    """The longest match that must be found across the chunks of a stream, which is held back by this much."""


class SizeGuard(Guard):
    characters: int = Field(ge=1)


class WebhookGuard(Guard, Keyed):
    timeout_seconds: Seconds = 5
    fail_open: bool = False


class Guards(Section):
    secrets: Guard = Guard(action="redact")
    cards: Guard = Guard(action="off")
    ibans: Guard = Guard(action="off")
    emails: Guard = Guard(action="off")
    patterns: dict[Name, PatternGuard] = Field(default_factory=dict)
    size: SizeGuard | None = None
    webhook: WebhookGuard | None = None


class Encoder(Section):
    """An ONNX sentence encoder: a model hub's repository, or a folder with the same files."""

    repository: str = "Xenova/all-MiniLM-L6-v2"
    revision: str = "751bff37182d3f1213fa05d7196b954e230abad9"
    file: str = "onnx/model_quantized.onnx"
    folder: FilePath | None = None
    pooling: Literal["mean", "first"] = "mean"
    prefix: str = ""
    """Put before each text, for an encoder that was trained with one."""

    @model_validator(mode="after")
    def _pinned(self) -> Self:
        if "repository" in self.model_fields_set and "revision" not in self.model_fields_set:
            raise ValueError("a repository needs its revision too")
        return self


def _counter_store(url: str) -> str:
    if not url.startswith(("redis://", "rediss://", "valkey://", "valkeys://")):
        raise ValueError("it must start with redis://, rediss://, valkey:// or valkeys://")
    return url


CounterStore = Annotated[str, AfterValidator(_counter_store)]


class Gateway(Section):
    enabled: bool = True
    url: BaseUrl | None = None
    audience: Word = "llm"
    encoder: Encoder = Encoder()
    models: dict[Word, Model] = Field(default_factory=dict)
    breaker: Breaker = Breaker()
    limits: dict[Name, Limit] = Field(default_factory=dict)
    limits_url: CounterStore | None = None
    limits_url_env: str | None = None
    """For a URL that holds a password."""
    guards: Guards = Guards()
    log_prompts: bool = False

    @property
    def secret_variables(self) -> set[str]:
        """Environment variables that no other service is given."""
        keyed = [self.guards.webhook, *(each for model in self.models.values() for each in model.upstreams)]
        return {name for name in (self.limits_url_env, *(each.key_env for each in keyed if each)) if name}


class UsesModels(Section):
    model: str | None = None
    """The chat model that it gets by default."""
    models: Annotated[tuple[str, ...], ONE_OR_MORE] | None = None
    """The gateway's aliases that it may use. None for all."""


class OutsideEndpoint(Section):
    """A company's own LLM endpoint. Agents call it with tokens that were exchanged for its audience."""

    url: BaseUrl
    audience: Word
    model: str
    embedding_model: str | None = None
