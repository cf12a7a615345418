"""A declared skill that calls one tool: a read that gives its listed facts, or a write that is proposed."""

import ast
import json
from collections.abc import Iterable, Mapping
from datetime import datetime
from decimal import Decimal
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import to_jsonable_python

from locum.contract.answer import MAX_ANSWER_BYTES, MAX_LIST_ITEMS, Answer
from locum.contract.base import JsonObject
from locum.contract.errors import InvalidAnswer, InvalidEstate
from locum.contract.schemas import inlined
from locum.contract.skill import SLOT
from locum.contract.text import as_label
from locum.estate.config.declared import DeclaredSkill, Fact
from locum.estate.config.hosted import PATH_PARAMETER
from locum.estate.document import suggestion
from locum.plan.formula import CLOCK, Formula, clock, names_in, parse
from locum.plan.functions import BadFormula
from locum.plan.values import typed
from locum.specialist.declared.shapes import (
    WHOLE,
    OfferedTool,
    TooWide,
    argument_type,
    facts_type,
    field_name,
    in_words,
    shape_of,
    signed,
)
from locum.specialist.graphs.proposals import Wording, short_fields
from locum.specialist.skill import SkillFunction
from locum.specialist.turn import Turn
from locum.tools.client import Described
from locum.tools.outside import MORE

ROOM = MAX_ANSWER_BYTES - 1024
MAX_CELL_BYTES = 200
_UNLABELLED = (WHOLE, "content", "text", "message")
_ABSENT = object()


class ToolSkill:
    def __init__(self, name: str, declared: DeclaredSkill, tool: OfferedTool, record: OfferedTool | None) -> None:
        """Raises `InvalidEstate`, with the rest of a sentence, if the skill does not fit its tool."""
        self._name, self._declared, self._tool = name, declared, tool
        offered = tool.arguments.get("properties", {})
        self._names = {field_name(each): each for each in offered if each not in declared.given}
        self._takes = dict(self._arguments())
        echoed = {key: offered[own] for key, own in self._names.items()}
        self._source = (
            tool.returns | {"properties": echoed | tool.returns["properties"]} if tool.returns.get("properties") else {}
        )
        facts = {
            key: fact.model_copy(update={"type": echoed[key].get("type")})
            if not (self._source or fact.type or fact.value)
            and echoed.get(key, {}).get("type") in ("string", "integer")
            else fact
            for key, fact in declared.facts.items()
        }
        self._facts = facts_type(name, facts, self._source, declared.kinds) if facts else None
        self._check(offered, record)

    @property
    def function(self) -> SkillFunction:
        async def skill(turn: Turn, /, **arguments: object) -> Answer[Any]:
            given = to_jsonable_python(
                {key: each for key, each in arguments.items() if each is not None}, exclude_none=True
            )
            sent = {self._names[key]: value for key, value in given.items()} | self._declared.given
            return await (self._propose if self._tool.writes else self._read)(turn, given, sent)

        description = self._declared.description or self._tool.description
        return signed(skill, self._name, description, self._takes, self._facts)

    def _arguments(self) -> Iterable[tuple[str, tuple[Any, bool]]]:
        declared, schema = self._declared, self._tool.arguments
        slots = {slot for example in declared.examples for slot in SLOT.findall(example)}
        for key, own in self._names.items():
            required, asked = (
                own in schema.get("required", ()),
                not {key, own}.isdisjoint({*slots, *(declared.takes or ())}),
            )
            if required or asked or declared.takes is None:
                try:
                    yield key, (argument_type(own, schema["properties"][own], declared.kinds.get(key)), required)
                except TooWide as error:
                    if required or asked:
                        raise InvalidEstate(f"{error.message}; set it under `given`, or use `instructions`") from None

    def _check(self, offered: JsonObject, record: OfferedTool | None) -> None:
        declared, tool = self._declared, self._tool
        _require("given", declared.given, offered, f"an argument of {tool.key}")
        _require("takes", declared.takes or (), [*offered, *self._names], f"an argument of {tool.key}")
        _require("kinds", declared.kinds, [*self._takes, *_names_of(declared.facts)], "an argument or a fact")
        about = record.returns if record else self._source
        schemas = (
            offered
            | about.get("properties", {})
            | {key: dict(fact) for key, fact in declared.facts.items() if fact.enum or fact.value}
        )
        for name, value in (*declared.given.items(), *_compared(declared.verdict or "true")):
            options = shape_of((offered if name in declared.given else schemas).get(name)).get("enum")
            if options and value not in options:
                raise InvalidEstate(f"{name} is never {value!r}; it is one of {', '.join(map(str, options))}")
        if declared.seen and not record:
            raise InvalidEstate("`seen` is for a write that has a `record` in its tool server's entry")
        if tool.writes and declared.verdict and not record:
            raise InvalidEstate(
                "a write's verdict is about its record, so give it a `record` in its tool server's entry"
            )
        fields = list(record.returns.get("properties", ())) if record else []
        if fields:
            _require("seen", declared.seen or (), fields, f"a field of {tool.record}")
        known = [*self._takes, *(fields if tool.writes else map(field_name, declared.facts))]
        if fields or not record:
            says = declared.says.values() if isinstance(declared.says, dict) else [declared.says or ""]
            _require("says", (slot for each in says for slot in SLOT.findall(each)), known, "an argument or a fact")
            _require("verdict", names_in(declared.verdict or "true"), [*known, *CLOCK], "an argument or a fact")

    async def _read(self, turn: Turn, given: JsonObject, sent: JsonObject) -> Answer[Any]:
        result, declared = await turn.tools.call(self._tool.key, **sent), self._declared
        found = _picked(declared.facts, result, turn)
        if (
            found
            and all(value is _ABSENT for key, value in found.items() if key not in given)
            and not set(found) <= set(given)
        ):
            wanted = ", ".join(as_label(key).lower() for key in found if key not in given)
            return Answer.unknown(f"The system answered, and did not give the {wanted}.", reason="missing_facts")
        whole = self._validated({key: given.get(key) if value is _ABSENT else value for key, value in found.items()})
        facts = whole.model_dump(mode="json") if whole else {}
        schema = inlined(self._facts.model_json_schema()) if self._facts else {}
        verdict = self._verdict(given | typed(facts, schema) | dict(whole or ()), turn)
        listed, more = (
            next((key for key, value in facts.items() if isinstance(value, list)), None),
            result.get(MORE) is True,
        )
        if declared.verdict and (verdict is None or (more and listed in names_in(declared.verdict))):
            return Answer.unknown("I cannot tell that from what the system gave.", reason="missing_facts")
        for most in range(MAX_LIST_ITEMS, 0, -1):
            shown = _page(facts, listed, turn.offset, most)
            message = self._message(given, facts, shown, verdict, result, turn.offset)
            if len(message.encode()) + len(json.dumps(shown, ensure_ascii=False).encode()) <= ROOM:
                break
        word = None if verdict is None else "yes" if verdict else "no"
        answer: Answer[Any] = Answer(message=message, verdict=word, facts=self._validated(shown))
        return answer.paged(listed, len(facts[listed]), open_ended=more) if listed else answer

    def _message(
        self,
        given: JsonObject,
        facts: JsonObject,
        shown: JsonObject,
        verdict: bool | None,
        result: JsonObject,
        offset: int,
    ) -> str:
        says, more = self._says(verdict), result.get(MORE) is True
        told = SLOT.findall(says or "")
        lines = [SLOT.sub(lambda slot: in_words((given | shown).get(slot[1])), says)] if says else []
        for key, value in shown.items():
            if not isinstance(value, list):
                lines += (
                    []
                    if says
                    else [f"{as_label(key)}: " * (len(shown) > 1 or key not in _UNLABELLED) + in_words(value)]
                )
                continue
            count = f"{'more than ' * more}{len(facts[key]):,}"
            if key not in told:
                lines += [f"{'Found' if key == 'result' else as_label(key)}: {count if facts[key] else 'none'}"]
                lines += [f"- {in_words(item)}" for item in value]
            if more or len(value) < len(facts[key]):
                lines += [f"That is {len(value)} of {count}{f', from number {offset + 1} on' * bool(offset)}."]
        for each in (
            result.get("attachments", ())[:5]
            if isinstance(result.get("attachments"), list) and "attachments" not in facts
            else ()
        ):
            if isinstance(each, dict) and (name := each.get("name") or each.get("uri") or each.get("media_type")):
                lines += [f"It also sent {_cut(str(name), MAX_CELL_BYTES)}, which cannot be shown here."]
        return "\n".join(lines).strip() or "The system answered, and had nothing to show."

    async def _propose(self, turn: Turn, given: JsonObject, sent: JsonObject) -> Answer[Any]:
        tool, declared, record = self._tool, self._declared, JsonObject()
        optional = [key for key, (_, required) in self._takes.items() if not required]
        if (
            tool.operation.startswith(("PATCH", "PUT"))
            and optional
            and set(sent) <= set(PATH_PARAMETER.findall(tool.operation))
        ):
            names = ", ".join(as_label(each).lower() for each in optional)
            return Answer.unknown(f"Nothing was proposed, since I could not tell what to change. You can set: {names}.")
        if tool.record:
            record = await turn.tools.call(tool.record, **{key: sent[key] for key in tool.record_takes if key in sent})
        if lacking := [name for name in declared.seen or () if name not in record]:
            raise InvalidAnswer(f"Nothing was proposed, since the record has no {lacking[0]} to check.")
        verdict = self._verdict(_exact(record) | _exact(given), turn)
        if declared.verdict and verdict is None:
            return Answer.unknown("Nothing was proposed: I cannot tell from the record whether it may be done.")
        says = self._says(verdict) if verdict is not False or isinstance(declared.says, dict) else None
        values = {key: record[key] for key in SLOT.findall(says or "") if key in record} | given
        if verdict is False:
            refusal = SLOT.sub(
                lambda slot: in_words(values.get(slot[1])), says or "The record does not allow that now."
            )
            return Answer.no(f"{refusal} Nothing was proposed.")
        about = Described(
            name=self._name, description=declared.description or tool.description, arguments={}, writes=True
        )
        message = Wording({}, [field_name(each) for each in tool.masked]).message(about, says, values)
        seen = short_fields(record) if declared.seen is None else {name: record[name] for name in declared.seen}
        return Answer.propose(message, tool.key, sent, seen=seen, computed=tuple(declared.given))

    def _says(self, verdict: bool | None) -> str | None:
        says = self._declared.says
        return says["yes" if verdict else "no"] if isinstance(says, dict) else says

    def _verdict(self, names: JsonObject, turn: Turn) -> bool | None:
        found = _value(self._declared.verdict, names, turn) if self._declared.verdict else None
        return found if isinstance(found, bool) else None

    def _validated(self, facts: JsonObject) -> BaseModel | None:
        try:
            return self._facts.model_validate(facts) if self._facts else None
        except ValidationError as error:
            fact = ".".join(
                part for part in error.errors()[0]["loc"][:3] if isinstance(part, str) and part in str(facts)
            )
            raise InvalidAnswer(
                f"The system gave a {fact} of another kind than {self._name} declares. An admin can correct its facts."
            ) from None


def _require(setting: str, given: Iterable[str], known: Iterable[str], what: str) -> None:
    known = list(known)
    for name in given:
        if name not in known:
            raise InvalidEstate(f"`{setting}` names {name}, which is not {what}{suggestion(name, known)}")


def _compared(formula: str) -> Iterable[tuple[str, object]]:
    """Each name with a text that it is compared with."""
    for node in ast.walk(parse(formula)):
        if isinstance(node, ast.Compare) and isinstance(node.left, ast.Name):
            values = (each for side in node.comparators for each in (side, *getattr(side, "elts", ())))
            yield from (
                (node.left.id, each.value)
                for each in values
                if isinstance(each, ast.Constant) and each.value is not None
            )


def _names_of(facts: Mapping[str, Fact]) -> list[str]:
    return [*facts, *(name for each in facts.values() for name in each.fields)]


def _picked(facts: Mapping[str, Fact], source: JsonObject, turn: Turn) -> JsonObject:
    """Nothing else of the result leaves the specialist."""
    picked = {}
    for key, fact in facts.items():
        value = (
            _value(fact.value, _exact(source), turn)
            if fact.value
            else source.get(key, source if key == WHOLE else _ABSENT)
        )
        if fact.fields and isinstance(value, list):
            items = (_picked(fact.fields, item if isinstance(item, dict) else {}, turn) for item in value)
            value = [{name: None if each is _ABSENT else each for name, each in item.items()} for item in items]
        elif isinstance(value, Decimal):
            value = int(value) if value == value.to_integral_value() else str(value)
        picked[field_name(key)] = value
    return picked


def _value(formula: str, names: JsonObject, turn: Turn) -> object:
    try:
        return Formula(text=formula).evaluate(str, clock(datetime.now(turn.timezone)) | names).value
    except BadFormula:
        return _ABSENT


def _exact(record: JsonObject) -> JsonObject:
    found: JsonObject = json.loads(json.dumps(record), parse_float=Decimal)
    return found


def _page(facts: JsonObject, listed: str | None, offset: int, most: int) -> JsonObject:
    """What fits in an answer. A text that is cut says so."""
    texts = sum(isinstance(each, str) and len(each) > MAX_CELL_BYTES for each in facts.values())
    room = ROOM * most // MAX_LIST_ITEMS // (3 * max(texts, 1))

    def fitted(value: Any, room: int) -> Any:
        if isinstance(value, dict):
            return {key: fitted(each, MAX_CELL_BYTES) for key, each in value.items()}
        return _cut(value, max(room, MAX_CELL_BYTES)) if isinstance(value, str) else value

    return {
        key: [fitted(item, MAX_CELL_BYTES) for item in value[offset * (key == listed) :][:most]]
        if isinstance(value, list)
        else fitted(value, room)
        for key, value in facts.items()
    }


def _cut(text: str, most: int) -> str:
    whole = text.encode(errors="replace")
    return whole.decode() if len(whole) <= most else f"{whole[:most].decode(errors='ignore')}\u2026 (cut short)"
