"""An estate as Mermaid flowcharts."""

from locum.estate.model import Estate
from locum.estate.playbook import Condition, Playbook


def playbook_diagram(playbook: Playbook) -> str:
    ids, lines = {name: f"s{place}" for place, name in enumerate(playbook.steps)}, ["flowchart TD", "  start((start))"]
    for name, step in playbook.steps.items():
        lines.append(f"  {ids[name]}[{_label(f'{name}: {step.ask}')}]")
        for earlier in step.waits_for:
            facts = [source.name for source in step.bindings.values() if source.step == earlier]
            said = ", ".join([*facts, *([f"when {_condition(step.when[earlier])}"] if earlier in step.when else [])])
            lines.append(f"  {ids[earlier]} -->{f'|{_label(said)}|' if said else ''} {ids[name]}")
        lines += [] if step.waits_for else [f"  start --> {ids[name]}"]
        if step.repeat:
            said = f"until {_condition(step.repeat.until)}, at most {step.repeat.times} times"
            lines.append(f"  {ids[name]} -.->|{_label(said)}| {ids[name]}")
    return "\n".join(lines)


def access_diagram(estate: Estate) -> str:
    """Who can get a token for whom."""
    ids = {name: f"n{place}" for place, name in enumerate(["assistant", *estate.hosted])}
    lines = ["flowchart LR", "  person((person)) --> n0", *(f"  {ids[name]}[{_label(name)}]" for name in ids)]
    for name, agent in estate.agents.items():
        lines.append(f'  n0 -->|"no scope"| {ids[name]}')
        lines += [
            f"  {ids[name]} -->|{_label(' '.join(agent.scopes) or 'no scope')}| {ids[each]}"
            for each in agent.tool_servers
        ]
    if estate.llm or estate.gateway.enabled:
        lines += ['  llm(["LLM endpoint"])', *(f"  {ids[name]} -.-> llm" for name in estate.model_users)]
    return "\n".join(lines)


def _condition(condition: Condition) -> str:
    parts = [
        " or ".join(condition.verdict),
        " or ".join(condition.reason),
        *(f"{k} is {v}" for k, v in condition.facts.items()),
    ]
    return " and ".join(part for part in parts if part) or "it has answered"


def _label(text: str) -> str:
    return '"' + "".join(each if each.isalnum() or each in " .,:_-" else f"#{ord(each)};" for each in text) + '"'
