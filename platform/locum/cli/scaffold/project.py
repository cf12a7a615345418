"""Write a new estate, or add a specialist to one. Nothing that exists is ever overwritten."""

import json
import keyword
import re
import shlex
from importlib.util import find_spec
from pathlib import Path
from string import Template

from locum.cli.render.terminal import say, say_json
from locum.cli.scaffold.additions import Addition, with_addition
from locum.contract.errors import Conflict, InvalidInput, LocumError
from locum.estate.checks.rules import BUILT_IN_SERVICES
from locum.estate.config.model import estate_schema
from locum.estate.document import read_text
from locum.estate.file import load_estate

_TEMPLATES = Path(__file__).with_name("templates")


def estate_name(folder: Path) -> str:
    return (
        re.sub(r"[^a-z0-9_]+", "-", folder.resolve().name.lower()).lstrip("-_0123456789").rstrip("-")[:63] or "estate"
    )


def new_estate(folder: Path, as_json: bool) -> None:
    name = estate_name(folder)
    files = {each.stem: _filled(each, name=name) for each in sorted((_TEMPLATES / "estate").iterdir())}
    written = _write(folder, files | {".locum.schema.json": json.dumps(estate_schema()) + "\n"})
    steps = [f"cd {shlex.quote(str(folder))}", "locum check", "pytest", "locum up --reload"]
    lacking = (
        [] if all(map(find_spec, ("pytest", "respx"))) else ["For pytest, install Locum with its extra `testing`."]
    )
    _report(written, as_json, "\n".join([f"{name} is written. Next:", *(f"  {step}" for step in steps), *lacking]))


def new_specialist(path: Path, name: str, as_json: bool) -> None:
    file, module = load_estate(path), name.replace("-", "_")
    if not re.fullmatch(r"[a-z][a-z0-9_-]{0,40}", name) or keyword.iskeyword(module):
        raise InvalidInput("A specialist's name starts with a letter, holds only a-z, 0-9, - and _, and is no keyword.")
    estate, scope = file.estate, f"{name}:read"
    if (
        name in (*BUILT_IN_SERVICES, *estate.hosted, *estate.audiences.values(), "approvals")
        or f"{name}-tools" in estate.hosted
    ):
        raise Conflict(f"{estate.name} has a service named {name} already.", code="name_taken")
    if find_spec(module) and not (file.path.parent / f"{module}.py").exists():
        raise Conflict(f"{module}.py would hide the Python module of that name; choose another.", code="name_taken")
    user, role = next(((each, entry.roles[0]) for each, entry in estate.users.items() if entry.roles), (None, None))
    agent = {"app": f"{module}:specialist", "scopes": [scope], "tool_servers": [f"{name}-tools"]}
    additions: dict[tuple[str, ...], Addition] = {
        ("scopes",): {scope: f"Ask {name}."},
        ("tool_servers",): {f"{name}-tools": {"app": f"{module}:tools"}},
        ("agents",): {name: agent},
    }
    if role:
        additions["roles", role, "scopes"] = [scope]
    text = re.sub(r"\r\n?", "\n", read_text(file.path))
    for place, addition in additions.items():
        text = with_addition(text, place, addition)
    values = {"name": name, "words": re.sub("[-_]", " ", name), "user": json.dumps(user), "module": module}
    files = {f"{module}.py": "specialist.py.txt", **({f"test_{module}.py": "test_specialist.py.txt"} if user else {})}
    written = _write(file.path.parent, {to: _filled(_TEMPLATES / source, **values) for to, source in files.items()})
    file.path.write_text(text, encoding="utf-8")
    granted = f"The role {role} may ask it" if role else f"Give a role the scope {scope}"
    _report(
        [*written, file.path], as_json, f"{name} is in {module}.py. {granted}: is {values['words']} item A-1 ready?"
    )


def _filled(template: Path, **values: str) -> str:
    return Template(template.read_text(encoding="utf-8")).safe_substitute(values)


def _write(folder: Path, files: dict[str, str]) -> list[Path]:
    try:
        for name in files:
            if (folder / name).exists():
                raise Conflict(f"{folder / name} exists already, so nothing was written.", code="file_exists")
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (folder / name).write_text(text, encoding="utf-8")
    except OSError as error:
        raise LocumError(f"{folder} cannot be written to: {error.strerror}.", code="cannot_write") from None
    return [folder / name for name in files]


def _report(written: list[Path], as_json: bool, said: str) -> None:
    say_json({"files": list(map(str, written))}) if as_json else say(said)
