"""A thread's memory as it is stored. Whatever an earlier format left waiting still goes on."""

from locum.contract.base import JsonObject
from locum.plan.formula import Formula
from locum.plan.model import Ask, Binding, Plan, Step
from locum_agents.assistant.store.memory import Memory

FORMAT = 2


def stored(memory: Memory) -> JsonObject:
    return {"format": FORMAT, **memory.model_dump(mode="json", exclude_defaults=True)}


def memory_from(content: JsonObject) -> Memory:
    if content.get("format", 1) == 1:
        content = content | {"suspended": [_plan_of_format_1(each) for each in content.get("suspended", ())]}
    return Memory.model_validate(content)


def _plan_of_format_1(plan: JsonObject) -> Plan:
    playbook = plan.get("playbook") or next((name for name in plan.get("basis", ()) if "." not in name), "playbook")

    def step(old: JsonObject) -> Step:
        bound = old.get("bindings", {})
        ask = Ask(
            skill=f"{old['agent']}.{old['skill']}",
            arguments=old["arguments"],
            bindings=tuple(Binding(path=(name,), formula=Formula.of_fact(*source)) for name, source in bound.items()),
            text=old["text"],
            repeat=old.get("repeat"),
        )
        links = {"after": old.get("after", ()), "when": old.get("when", {})}
        of = playbook if old.get("of_playbook") else None
        return Step(id=old["id"], name=old["skill"], work=ask, playbook=of, fresh=True, **links)

    kept = {name: plan[name] for name in ("id", "playbook", "done", "basis") if name in plan}
    return Plan(steps=tuple(map(step, plan["steps"])), **kept)
