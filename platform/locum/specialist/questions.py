"""Ask for an argument that a call lacks, and take the reply."""

import re
from contextlib import suppress

from pydantic import TypeAdapter, ValidationError

from locum.contract.answer import Answer, Choice
from locum.contract.base import JsonObject
from locum.contract.origin import Origin, furthest
from locum.contract.schemas import inlined
from locum.contract.skill import SkillCall
from locum.routing.english.numbers import ambiguity_in
from locum.routing.english.replies import agrees, value_in
from locum.routing.target import Parameter, Shape, parameter_at, parameters_of, question_for, with_value
from locum.specialist.skill import Skill

YES_OR_NO = (Choice(label="Yes", value="yes"), Choice(label="No", value="no"))
_FORMATS = {"time": "Give a time, such as 14:30.", "date-time": "Give a date and a time, such as 2030-01-31 14:30."}
_BOOLEAN = TypeAdapter(bool)


def question(skill: Skill, path: str, arguments: JsonObject, text: str) -> Answer:
    """A model is asked for field by field."""
    schema = schema_at(skill, path)
    if fields := schema.get("required") or list(schema.get("properties", ())):
        return question(skill, f"{path}.{fields[0]}", arguments, text)
    *parents, name = path.replace("_", " ").split(".")
    of_a_model = len(parents) == 1
    name += f" of the {parents[0]}" if of_a_model else ""
    described = schema.get("description", "")
    if schema.get("type") == "boolean":
        return Answer.ask(f"{name.capitalize()}: yes or no? {described}".strip(), argument=path, choices=YES_OR_NO)
    if _is_plain_list(schema):
        hint = f"{described} {_options(_plain(schema['items']), 'Any')}".strip()
        return Answer.ask(f"Which {name}? {hint}{hint and ' '}Put commas between them.", argument=path)
    if of_a_model or schema.get("format") in _FORMATS:
        hint = f"{described or _options(schema, 'One')} {_FORMATS.get(schema.get('format', ''), '')}".strip()
        return Answer.ask(f"What is the {name}? {hint}".strip(), argument=path)
    parameters = parameters_of(skill.schema.arguments, ())
    is_a_number = (wanted := parameter_at(parameters, path)) and wanted.shape is Shape.NUMBER
    doubt = ambiguity_in(text) if is_a_number else ""
    return Answer.ask(doubt + question_for(path, parameters, arguments), argument=path)


def schema_at(skill: Skill, path: str) -> JsonObject:
    """Empty if the skill has no such argument."""
    schema = inlined(skill.schema.arguments)
    for part in path.split("."):
        schema = _plain(schema.get("items", {}) if part.isdecimal() else schema.get("properties", {}).get(part, {}))
    return schema


def value_in_words(text: str, schema: JsonObject, parameter: Parameter | None) -> object:
    """For a client that sends only words. None if they give no value."""
    if schema.get("type") == "boolean":
        return agrees(text) or None
    if _is_plain_list(schema):
        item = _parameter(schema["items"])
        values = [value_in(piece, item) for piece in re.split(r"[,;\n]", text) if piece.strip()]
        return values if values and None not in values else None
    return value_in(text, parameter or _parameter(schema))


def answered(skill: Skill, call: SkillCall, path: str, value: object, origin: Origin | None) -> SkillCall:
    """The call with the reply in it. Asked for one field of a model, a caller may give several."""
    name, *inside = path.split(".")
    arguments = call.arguments
    if schema_at(skill, path).get("type") == "boolean":
        with suppress(ValidationError):
            value = _BOOLEAN.validate_python(value)
    if len(inside) == 1 and not inside[0].isdecimal():
        given = value if isinstance(value, dict) else {inside[0]: value}
        arguments = arguments | {name: (arguments.get(name) or {}) | given}
    else:
        arguments = with_value(arguments, path, value)
    earlier = [call.origins[name]] if inside and name in call.origins else []
    origins = call.origins | {name: furthest([origin or Origin(source="user"), *earlier])}
    return call.model_copy(update={"arguments": arguments, "origins": origins})


def refusal(skill: Skill, call: SkillCall, path: str) -> str | None:
    """Why the skill cannot take the value that was given for `path`."""
    try:
        skill.arguments.model_validate(call.arguments)
    except ValidationError as error:
        for fault in error.errors():
            if fault["type"] != "missing" and fault["loc"][0] == path.partition(".")[0]:
                why = fault["msg"].removeprefix("Value error, ").rstrip(".")
                return f"I cannot take that: {re.sub('^(Input|String|List) ', 'it ', why)[:200]}."
    return None


def _plain(schema: JsonObject) -> JsonObject:
    """What is left of an optional value."""
    variants = [variant for variant in schema.get("anyOf", ()) if variant.get("type") != "null"]
    return variants[0] | {k: v for k, v in schema.items() if k != "anyOf"} if len(variants) == 1 else schema


def _is_plain_list(schema: JsonObject) -> bool:
    return schema.get("type") == "array" and "properties" not in _plain(schema["items"])


def _options(schema: JsonObject, how_many: str) -> str:
    return f"{how_many} of: {', '.join(map(str, schema['enum']))}." if "enum" in schema else ""


def _parameter(schema: JsonObject) -> Parameter:
    return parameters_of({"properties": {"value": schema}}, ())[0]
