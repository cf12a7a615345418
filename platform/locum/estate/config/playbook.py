"""A plan that is written down in `locum.yaml`, and the steps that it unfolds into."""

import re
from collections.abc import Iterator
from itertools import accumulate
from typing import Annotated, Literal, Self, get_args

from pydantic import Field, JsonValue, field_validator, model_validator

from locum.contract.answer import Verdict
from locum.contract.base import JsonObject
from locum.contract.origin import Origin
from locum.contract.skill import Labels, Phrases
from locum.estate.config.fields import ONE_OR_MORE, Name, Section
from locum.plan.arguments import leaves, with_value
from locum.plan.formula import CLOCK, ITEM, Formula, names_in
from locum.plan.functions import BadFormula
from locum.plan.model import MAX_CALLS, Ask, Binding, Condition, Path, Repeat, Step
from locum.plan.values import packed, typed
from locum.plan.yields import faults_in

_PLAIN = re.compile(r"(?:([\w-]+)\.)?([\w-]+)")
"""An input, or a step and its fact. Their names may hold hyphens, which a formula would subtract."""
_OPERAND = re.compile(r"""(?<![\w'"])\w+(?= *[-+*/.\[),]|$)""")


class Input(Section):
    """The JSON Schema of one input."""

    type: Literal["string", "integer", "number"] = "string"
    description: str | None = None
    pattern: str | None = None
    enum: tuple[str, ...] | None = None
    minimum: float | None = None
    maximum: float | None = None
    examples: tuple[str, ...] | None = None

    @field_validator("pattern")
    @classmethod
    def _compiles(cls, pattern: str | None) -> str | None:
        try:
            re.compile(pattern or "")
        except re.error as error:
            raise ValueError(f"it is not a regular expression ({error})") from error
        return pattern


class PlaybookStep(Section):
    ask: str
    """The skill, as `agent.skill`."""
    arguments: dict[str, JsonValue] = Field(default_factory=dict)
    """A value in braces is a formula: `{name}` is the playbook's input, and `{step.name}` a fact of that step."""
    after: Annotated[tuple[Name, ...], ONE_OR_MORE] = ()
    when: dict[Name, Condition] = Field(default_factory=dict)
    repeat: Repeat | None = None
    # Left out when they are not set, so that the fingerprint of a playbook without them stays what it was.
    each: str | None = Field(default=None, exclude_if=lambda given: given is None)
    only_if: str | None = Field(default=None, exclude_if=lambda given: given is None)

    @field_validator("ask")
    @classmethod
    def _names_a_skill(cls, ask: str) -> str:
        if not re.fullmatch(r"[\w-]+\.\w+", ask):
            raise ValueError("write it as agent.skill")
        return ask

    @field_validator("each", "only_if")
    @classmethod
    def _is_a_formula(cls, text: str | None) -> str | None:
        if text and not _PLAIN.fullmatch(text := _without_braces(text) or text):
            names_in(text)
        return text

    @property
    def agent(self) -> str:
        return self.ask.partition(".")[0]


class Playbook(Section):
    description: str
    examples: tuple[str, ...] = Field(min_length=1)
    inputs: dict[Name, Input] = Field(default_factory=dict)
    steps: dict[Name, PlaybookStep] = Field(min_length=1, max_length=MAX_CALLS)
    verdicts: Labels = Field(default_factory=dict, exclude_if=lambda given: not given)
    phrases: Phrases = Field(default_factory=dict, exclude_if=lambda given: not given)
    """Their formulas are over its `verdict`."""

    @field_validator("verdicts", mode="before")
    @classmethod
    def _by_verdict(cls, given: object) -> object:
        if isinstance(given, dict) and not set(given) <= set(get_args(Verdict)):
            raise ValueError('a playbook names its verdicts "yes", "no" and "unknown", in quotes')
        return given

    @model_validator(mode="after")
    def _phrases_fit(self) -> Self:
        if fault := next(faults_in(self.phrases, self.input_schema, {}, writes=False), None):
            raise ValueError(f"its phrases cannot be used: {fault}")
        return self

    @property
    def input_schema(self) -> JsonObject:
        properties = {name: s.model_dump(mode="json", exclude_none=True) for name, s in self.inputs.items()}
        return {"type": "object", "properties": properties, "required": list(properties)}

    def bindings(self, step: PlaybookStep) -> dict[Path, str]:
        """Text in braces that names nothing is only text. A whole argument of one such name is taken for a slip."""
        found = {path: _without_braces(value) for path, value in leaves(step.arguments) if isinstance(value, str)}
        known = {*self.inputs, *self.steps, ITEM, *CLOCK}

        def binds(path: Path, text: str) -> bool:
            if plain := _PLAIN.fullmatch(text):
                return len(path) == 1 or (plain[1] or plain[2]) in known
            return not known.isdisjoint(_OPERAND.findall(text))

        return {path: text for path, text in found.items() if text and binds(path, text)}

    def references(self, step: PlaybookStep) -> Iterator[tuple[Literal["inputs", "steps"], str]]:
        """What its formulas name, whether or not the playbook has it. Raises `BadFormula`."""
        for text in filter(None, (*self.bindings(step).values(), step.each, step.only_if)):
            plain = _PLAIN.fullmatch(text)
            for name in [plain[1] or plain[2]] if plain else names_in(text):
                is_input = not plain[1] if plain else name in self.inputs
                own = name in (self.inputs if is_input else self.steps)
                if not plain and name in self.inputs and name in self.steps:
                    raise BadFormula(f"{name} is both an input and a step; rename one")
                if own or not (name in CLOCK or (name == ITEM and step.each)):
                    yield "inputs" if is_input else "steps", name

    def waits_for(self, step: PlaybookStep) -> tuple[str, ...]:
        """A step that it takes a fact from, or has a condition on, need not be named under `after` too."""
        bound = (name for kind, name in self.references(step) if kind == "steps")
        return tuple(dict.fromkeys([*step.after, *step.when, *bound]))

    def unfolded(self, outer: Step) -> list[Step]:
        """The steps that take the place of one that asks this playbook, with ids from that one's on."""
        asked = outer.work
        assert isinstance(asked, Ask)
        ids = {name: str(int(outer.id) + place) for place, name in enumerate(self.steps)}
        worked_out = {str(each.path[0]): each.formula for each in asked.bindings}

        def formula(text: str) -> Formula:
            if (plain := _PLAIN.fullmatch(text)) and plain[1] in ids:
                return Formula.of_fact(ids[plain[1]], plain[2])
            if plain and not plain[1] and plain[2] in worked_out:
                return worked_out[plain[2]]
            names, schemas = names_in(text), self.input_schema["properties"]
            return Formula(
                text=text,
                steps={name: ids[name] for name in names if name in ids},
                given={n: packed(typed(v, schemas[n])) for n, v in asked.arguments.items() if n in names},
                inputs={name: each for name, each in worked_out.items() if name in names},
            )

        def work(step: PlaybookStep) -> Ask:
            arguments, bindings, written = dict(step.arguments), [], self.bindings(step)
            origins = {str(path[0]): Origin.of("playbook") for path, _ in leaves(arguments) if path not in written}
            for path, text in written.items():
                if text in asked.arguments and text not in worked_out:
                    arguments = with_value(arguments, path, asked.arguments[text])
                    origins |= {str(path[0]): asked.origins[text]} if text in asked.origins else {}
                else:
                    arguments = with_value(arguments, path, None)
                    made = formula(text)
                    bindings.append(Binding(path=path, formula=made, authored=not (made.inputs or text in worked_out)))
            given = {"arguments": arguments, "bindings": tuple(bindings), "origins": origins}
            return Ask(skill=step.ask, text=asked.text, repeat=step.repeat, **given)

        return [
            Step(
                id=ids[name],
                name=name,
                work=work(step),
                each=formula(step.each) if step.each else outer.each,
                after=(*outer.after, *(ids[each] for each in step.after)),
                when=outer.when | {ids[earlier]: condition for earlier, condition in step.when.items()},
                tests=(*outer.tests, *([formula(step.only_if)] if step.only_if else ())),
                playbook=asked.skill,
                fresh=outer.fresh or bool(step.repeat or self.waits_for(step)),
                quiet=outer.quiet,
            )
            for name, step in self.steps.items()
        ]


def _without_braces(text: str) -> str | None:
    """None unless one pair of them encloses it all, which is not so in "{a} for {b}"."""
    depths = list(accumulate((letter == "{") - (letter == "}") for letter in text))
    return text[1:-1] if len(text) > 1 and all(depth > 0 for depth in depths[:-1]) and not depths[-1] else None
