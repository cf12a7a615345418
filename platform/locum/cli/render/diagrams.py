"""An estate as Mermaid flowcharts."""

from locum.estate.config.model import Estate
from locum.estate.config.playbook import Playbook


def playbook_diagram(playbook: Playbook) -> str:
    ids, lines = {name: f"s{place}" for place, name in enumerate(playbook.steps)}, ["flowchart TD", "  start((start))"]
    for name, step in playbook.steps.items():
        notes = [f"{word} {text}" for word, text in (("for each of", step.each), ("if", step.only_if)) if text]
        lines.append(f"  {ids[name]}[{_label(', '.join([f'{name}: {step.ask}', *notes]))}]")
        for earlier in playbook.waits_for(step):
            bound = playbook.bindings(step).values()
            facts = [text.removeprefix(f"{earlier}.") for text in bound if text.startswith(f"{earlier}.")]
            said = ", ".join([*facts, *([f"when {step.when[earlier].words}"] if earlier in step.when else [])])
            lines.append(f"  {ids[earlier]} -->{f'|{_label(said)}|' if said else ''} {ids[name]}")
        lines += [] if playbook.waits_for(step) else [f"  start --> {ids[name]}"]
        if step.repeat:
            said = f"until {step.repeat.until.words}, at most {step.repeat.times} times"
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


def _label(text: str) -> str:
    return '"' + "".join(each if each.isalnum() or each in " .,:_-" else f"#{ord(each)};" for each in text) + '"'
