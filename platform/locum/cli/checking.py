"""`locum check` and `locum graph`. Neither needs a running estate."""

from pathlib import Path

from typer import Exit

from locum.cli.output import remark, say, say_json
from locum.contract.errors import NotFound
from locum.estate.diagrams import access_diagram, playbook_diagram
from locum.estate.load import load_estate
from locum.estate.model import EstateFile
from locum.launch.plugins import plugin


def check(path: Path, as_json: bool) -> None:
    from locum.launch.checking import estate_faults

    file = load_estate(path)
    faults, elsewhere = estate_faults(file), [name for name, entry in file.estate.agents.items() if not entry.app]
    notes = [f"{name} runs elsewhere, so its skills were not checked." for name in elsewhere]
    if as_json:
        say_json(
            {
                "ok": not faults,
                "faults": [each.message for each in faults],
                "notes": notes,
                **(faults[0].body() if faults else {}),
            }
        )
    else:
        for line in (*(each.message for each in faults), *notes):
            remark(line)
        say(f"{file.estate.name} has no faults.") if not faults else None
    if faults:
        raise Exit(1)


def graph(what: str, path: Path | None, as_json: bool) -> None:
    if what == "turn":
        drawn = str(plugin("graphs", "turn")())
    elif what == "access":
        drawn = access_diagram(_estate(path).estate)
    elif what in (playbooks := _estate(path).estate.playbooks):
        drawn = playbook_diagram(playbooks[what])
    else:
        raise NotFound(
            f"There is nothing of that name to draw; choose from {', '.join(['turn', 'access', *playbooks])}."
        )
    say_json({"mermaid": drawn}) if as_json else say(drawn)


def _estate(path: Path | None) -> EstateFile:
    if path is None and not Path("locum.yaml").exists():
        remark("There is no locum.yaml here, so this is the demo's.")
        return load_estate(plugin("demos", "default").estate)
    return load_estate(path or Path("locum.yaml"))
