"""`locum check` and `locum graph`. Neither needs a running estate."""

from pathlib import Path

from typer import Exit

from locum.cli.output import remark, say, say_json
from locum.contract.errors import LocumError, NotFound
from locum.estate.diagrams import access_diagram, playbook_diagram
from locum.estate.home import Home
from locum.estate.load import load_estate
from locum.estate.model import EstateFile
from locum.launch.plugins import plugin


def check(path: Path, as_json: bool, home: Path | None, user: str | None, live: bool) -> None:
    from locum.cli.live import probes
    from locum.launch.checking import estate_faults, estate_notes, estate_warnings, unseen_facts

    file = load_estate(path)
    faults: list[LocumError] = [*estate_faults(file)]
    warnings, notes = list(estate_warnings(file)), list(estate_notes(file.estate))
    unseen = list(unseen_facts(file))
    tried = probes(file.estate, Home.at(home), user) if live else []
    faults += [
        LocumError(f"The assistant asked for {p.asked}: {p.outcome}.", code="not_scopeless") for p in tried if not p.ok
    ]
    if as_json:
        found = {"ok": not faults, "faults": [each.message for each in faults], "warnings": warnings, "notes": notes}
        probed = {"live": [each.model_dump() for each in tried]} if live else {}
        say_json(found | {"unseen_facts": unseen} | probed | (faults[0].body() if faults else {}))
    else:
        for line in (
            *(each.message for each in faults),
            *(f"Warning: {w}" for w in warnings),
            *(f"Note: {n}" for n in (*notes, *unseen)),
        ):
            remark(line)
        if not faults:
            proof = f" In {len(tried)} tries, the assistant got no domain audience and no domain scope." if live else ""
            say(f"{file.estate.name} has no faults.{proof}")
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
