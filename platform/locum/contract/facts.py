"""Hold a peer's facts to the schema that it registered. The peer need not be built with Locum."""

from locum.contract.answer import MAX_LIST_ITEMS
from locum.contract.base import JsonObject
from locum.contract.errors import InvalidAnswer
from locum.contract.skill import SkillSchema


def check_facts(agent: str, skill: SkillSchema, facts: JsonObject) -> None:
    if not set(facts) <= set(skill.facts.get("properties", ())):
        raise InvalidAnswer(f"{agent} answered with facts that {skill.name} does not declare.")
    if not all(_is_bounded(value) for value in facts.values()):
        raise InvalidAnswer(f"{agent} answered with facts that are not scalars or short lists.")


def _is_bounded(value: object) -> bool:
    if not isinstance(value, list):
        return not isinstance(value, dict)
    scalars = [field for item in value for field in (item.values() if isinstance(item, dict) else [item])]
    return len(value) <= MAX_LIST_ITEMS and not any(isinstance(each, dict | list) for each in scalars)
