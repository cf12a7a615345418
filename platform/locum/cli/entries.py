"""Show the registry's entries."""

import json

from locum.cli.output import remark, say
from locum.contract.registry import AgentView, Entry
from locum.contract.text import one_line


def row_of(entry: Entry) -> list[str]:
    if isinstance(entry, AgentView):
        notes = ["foreign"] * bool(entry.settings.get("foreign")) + ["its card has changed"] * bool(entry.change)
        skills = f"{len(entry.skills)} skill{'s' * (len(entry.skills) != 1)}"
        return [entry.name, entry.source, entry.state, entry.url, ", ".join([skills, *notes])]
    return [entry.name, entry.source, "  ".join(f"{key}={_brief(value)}" for key, value in entry.settings.items())]


def _brief(value: object) -> str:
    if isinstance(value, dict):
        return ",".join(key if isinstance(item, dict) else f"{key}:{item}" for key, item in value.items())
    return ",".join(value) if isinstance(value, list) else json.dumps(value, ensure_ascii=False)


def show_agent(view: AgentView) -> None:
    signed = f" Its card is signed by the key {view.signed_by}." if view.signed_by else ""
    say(one_line(f"{view.name} is {view.state}.{signed} {view.problem or ''}".strip()))
    for skill in view.skills:
        say(one_line(f"  {skill.name}{' (write)' * skill.writes}: {skill.description}"))
    if view.change:
        say(f"Its card has changed. `locum agents refresh {view.name}` would pin this:")
        say("\n".join(one_line(f"  {line}") for line in (*view.change.difference, *view.change.faults)))
    for warning in view.warnings:
        remark(f"Warning: {one_line(warning)}")
    if view.client_secret:
        show_secret(view)


def show_secret(view: AgentView) -> None:
    remark("Give these to the agent. The secret is not shown again.")
    say(f"LOCUM_CLIENT_ID={view.client_id}\nLOCUM_CLIENT_SECRET={view.client_secret}")
