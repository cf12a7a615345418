"""A skill that is declared in `locum.yaml`, with no code."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, JsonValue, field_validator, model_validator

from locum.contract.skill import Labels, Phrases
from locum.estate.config.fields import ONE_OR_MORE, Section, Word
from locum.plan.formula import names_in

Words = Annotated[tuple[str, ...], ONE_OR_MORE]
_OF_A_TOOL = ("facts", "says", "verdict", "seen", "given", "takes", "kinds", "phrases")
_OF_A_MODEL = ("tools", "holds", "remembers", "resolves")


def _readable(formula: str) -> str:
    names_in(formula)
    return formula


def _by_name(given: object) -> object:
    """A list of names stands for those names with no settings."""
    if isinstance(given, str):
        return {given: {}}
    if isinstance(given, list) and all(isinstance(each, str | dict) for each in given):
        given = {name: item for each in given for name, item in ({each: {}} if isinstance(each, str) else each).items()}
    return {name: item or {} for name, item in given.items()} if isinstance(given, dict) else given


class Fact(Section):
    value: Annotated[str, AfterValidator(_readable)] | None = None
    """A formula over the tool's result. Without one, the fact is the result's field of the same name."""
    type: Literal["string", "integer", "number", "boolean", "date", "list"] | None = None
    """Needed where the tool has no schema of its result, for a plan to compare or count."""
    enum: tuple[str, ...] | None = None
    pattern: str | None = None
    fields: "dict[str, Fact]" = Field(default_factory=dict)
    """Of a list of records: those that leave with each."""

    _named = field_validator("fields", mode="before", json_schema_input_type=JsonValue)(_by_name)


class DeclaredSkill(Section):
    tool: str | None = None
    instructions: str | None = None
    """A Markdown file, or a folder with a SKILL.md, beside `locum.yaml`. A chat model follows them."""
    description: str = ""
    examples: tuple[str, ...] = Field(min_length=1)
    scope: Word | None = None
    """By default, its tool's."""
    facts: dict[str, Fact] = Field(default_factory=dict)
    verdict: Annotated[str, AfterValidator(_readable)] | None = None
    """A condition on the facts and arguments. A write is proposed only if it holds."""
    says: str | dict[Literal["yes", "no"], str] | None = None
    seen: Words | None = None
    """The fields of a write's record that must not change before it runs. By default, all short ones."""
    given: dict[str, JsonValue] = Field(default_factory=dict)
    """Arguments that always have this value."""
    takes: Words | None = None
    """The tool's optional arguments that a person can give. By default, all."""
    kinds: dict[str, str] = Field(default_factory=dict)
    """What kind of thing an argument or a fact stands for, where its name does not say so."""
    verdicts: Labels = Field(default_factory=dict)
    phrases: Phrases = Field(default_factory=dict)
    tools: Words = ()
    resolves: Words = ()
    """Those of its tools that look up what the user named."""
    computed: Words = ()
    """The arguments of its writes that a model may word itself, since they pick no record."""
    holds: bool = False
    remembers: bool = False
    """Its model can keep notes about the user from one thread to the next."""

    _named = field_validator("facts", mode="before", json_schema_input_type=JsonValue)(_by_name)

    @model_validator(mode="after")
    def _of_one_kind(self) -> Self:
        if bool(self.tool) == bool(self.instructions):
            raise ValueError("give either tool (to call one) or instructions (for a chat model to follow)")
        for name in _OF_A_MODEL if self.tool else _OF_A_TOOL:
            if getattr(self, name):
                raise ValueError(f"{name} is for a skill with {'instructions' if self.tool else 'a tool'}")
        if isinstance(self.says, dict) and not (self.verdict and len(self.says) == 2):
            raise ValueError("to say one thing for yes and another for no, give both, and a verdict")
        return self
