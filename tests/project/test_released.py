"""Whatever was public in a release is still there. `released.txt` lists it, one fact to a line.

At a release, run this file as a script to extend the list. It imports no private module, so any of them can move.
"""

import ast
import gc
import inspect
import json
import re
import textwrap
import tomllib
from pathlib import Path
from pkgutil import resolve_name
from tempfile import TemporaryDirectory
from unittest.mock import Mock

import pytest
from fastapi import FastAPI
from fastapi.routing import iter_route_contexts
from typer import Typer
from typer.main import get_command
from typer.testing import CliRunner

import locum
import locum.testing
from harness import town
from harness.needs import ROOT

RELEASED = Path(__file__).with_name("released.txt")
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
PACKAGES = [ROOT / folder for folder in PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]]
ENTRY_POINTS = {"console_scripts": PROJECT["project"]["scripts"], **PROJECT["project"]["entry-points"]}
REQUIRES = " requires "

SERVICES = {name: name for name in ENTRY_POINTS["locum.services"]} | {"specialist": "desk", "tool-server": "records"}
"""Each kind of service, and one of that kind in the library's estate."""


def breaks(released, present):
    """A requirement may be dropped, and nothing else may. Only something new may bring a new requirement."""
    gone = [f"gone: {line}" for line in released - present if REQUIRES not in line]
    new = [f"new: {line}" for line in present - released if REQUIRES in line and line.split(REQUIRES)[0] in released]
    return sorted(gone + new)


def surface(estate):
    app = command_line()
    schema = json.loads(CliRunner().invoke(app, ["schema"], catch_exceptions=False).stdout)
    trees = [ast.parse(file.read_text()) for package in PACKAGES for file in package.rglob("*.py")]
    nodes = [node for tree in trees for node in ast.walk(tree)]
    return {
        *exports(locum),
        *exports(locum.testing),
        *entry_points(),
        *plugin(resolve_name(ENTRY_POINTS["pytest11"]["locum"])),
        *commands("command locum", get_command(app)),
        *routes(estate),
        *settings("setting locum.yaml", schema, schema["$defs"]),
        *error_codes(nodes),
        *variables(nodes),
    }


def exports(module):
    for name in module.__all__:
        owner, value = f"python {module.__name__}.{name}", getattr(module, name)
        yield owner
        yield from parameters(owner, value)
        for member in members(value) if inspect.isclass(value) else ():
            yield f"{owner}.{member}"
            if inspect.isroutine(method := getattr(value, member, None)):
                yield from parameters(f"{owner}.{member}", method)


def members(kind):
    """What Locum's own classes declare, or set on `self`."""
    names = set()
    for base in kind.__mro__:
        if base.__module__.startswith("locum"):
            names |= {*vars(base), *inspect.get_annotations(base)}
            for node in ast.walk(ast.parse(textwrap.dedent(inspect.getsource(base)))):
                match node:
                    case ast.Attribute(ast.Name("self"), name, ast.Store()):
                        names.add(name)
    return {name for name in names if not name.startswith("_")} - {"model_config"}


def parameters(owner, function):
    yield (call := f"{owner}()")
    yield f"{call} is {'async' if inspect.iscoroutinefunction(function) else 'sync'}"
    given = [parameter for parameter in inspect.signature(function).parameters.values() if parameter.name != "self"]
    for place, parameter in enumerate(given):
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            yield f"{call} takes {'*' if parameter.kind is parameter.VAR_POSITIONAL else '**'}"
        elif not parameter.name.startswith("_"):
            if parameter.kind is not parameter.POSITIONAL_ONLY:
                yield f"{call} takes {parameter.name}="
            if parameter.kind is not parameter.KEYWORD_ONLY:
                yield f"{call} takes {parameter.name} at {place}"
            if parameter.default is parameter.empty:
                yield f"{call}{REQUIRES}{parameter.name}"


def entry_points():
    for group, entries in ENTRY_POINTS.items():
        for name, target in entries.items():
            resolve_name(target)
            yield f"entry-point {group} {name}"


def plugin(module):
    fixture = type(pytest.fixture(lambda: None))
    yield from (f"pytest fixture {value.name}" for value in vars(module).values() if isinstance(value, fixture))
    told = Mock()
    for hook in ("pytest_addoption", "pytest_configure"):
        getattr(module, hook, Mock())(told)
    for method, given, _ in told.mock_calls:
        if method == "addinivalue_line" and given[0] == "markers":
            marker, *options = re.findall(r"\w+", given[1].partition(":")[0])
            yield f"pytest marker {marker}"
            yield from (f"pytest marker {marker} takes {option}=" for option in options)
        elif method.endswith("addoption"):
            yield from (f"pytest option {flag}" for flag in given)
        elif method == "addini":
            yield f"pytest option {given[0]}"


def command_line():
    """Of the typer apps beside the script's function, the one that holds the others."""
    module = inspect.getmodule(resolve_name(ENTRY_POINTS["console_scripts"]["locum"]))
    apps = [value for value in vars(module).values() if isinstance(value, Typer)]
    return max(apps, key=lambda app: len(app.registered_groups))


def commands(owner, command):
    yield owner
    arguments = [parameter for parameter in command.params if parameter.param_type_name == "argument"]
    for parameter in command.params:
        if parameter in arguments:
            names = [f"argument {arguments.index(parameter)}"]
            yield from [f"{owner} takes {names[0]} repeatedly"] * (parameter.nargs == -1)
        else:
            value = "" if parameter.is_flag else " VALUE"
            names = [flag + value for flag in (*parameter.opts, *parameter.secondary_opts)]
            yield from [f"{owner} takes {name} repeatedly" for name in names] * parameter.multiple
        for name in names:
            yield f"{owner} takes {name}"
            yield from (f"{owner} takes {name} = {choice}" for choice in parameter.type_descriptor.choices or ())
        if parameter.required:
            yield f"{owner}{REQUIRES}{names[0]}"
    for name, inner in getattr(command, "commands", {}).items():
        yield from commands(f"{owner} {name}", inner)


def routes(estate):
    """From the apps themselves, since OpenAPI leaves out the pages and the routes of other protocols."""
    apps = [found for found in gc.get_objects() if issubclass(type(found), FastAPI)]
    for kind, service in SERVICES.items():
        title = estate.send("GET", service, "/openapi.json").json()["info"]["title"]
        for route in iter_route_contexts([route for app in apps if app.title == title for route in app.routes]):
            if "{_" not in route.path:  # Such a route only says that there is no such page.
                path = re.sub(r"\{\w+", "{", route.path)  # A caller never sees a parameter's name.
                yield from (f"route {kind} {path} {method}" for method in route.methods or ["ANY"])


def settings(owner, schema, definitions, within=()):
    yield owner
    if (name := schema.get("$ref", "").rpartition("/")[2]) and name not in within:
        yield from settings(owner, definitions[name], definitions, (*within, name))
    values = [schema["const"]] if "const" in schema else schema.get("enum", ())
    yield from (f"{owner} = {json.dumps(value)}" for value in values)
    yield from (f"{owner}{REQUIRES}{key}" for key in schema.get("required", ()))
    inner = [(owner, choice) for key in ("anyOf", "oneOf", "allOf") for choice in schema.get(key, ())]
    inner += [(f"{owner}/{key}", value) for key, value in schema.get("properties", {}).items()]
    entries = [schema.get("items"), schema.get("additionalProperties"), *schema.get("patternProperties", {}).values()]
    inner += [(f"{owner}/*", entry) for entry in entries if isinstance(entry, dict)]
    for path, part in inner:
        yield from settings(path, part, definitions, within)


def error_codes(nodes):
    """The codes that are given to an error. One that is only compared with does not count."""
    for node in nodes:
        match node:
            case (
                ast.keyword("code" | "error", value)
                | ast.Assign([ast.Name("code" | "_CODES")], value)
                | ast.AnnAssign(ast.Name("code"), _, value)
                | ast.Call(ast.Attribute(_, "failure"), [value, _])
                | ast.Call(_, [ast.Constant(int()), value, _])  # A status, a code and a message.
            ):
                given = [value]
            case ast.Dict(keys, values):
                pairs = zip(keys, values, strict=True)
                given = [value for key, value in pairs if getattr(key, "value", None) in ("code", "error")]
            case _:
                continue
        yield from (f"error {code}" for value in given for code in texts(value) if re.fullmatch(r"[a-z_]+", code))


def texts(expression):
    """The literal strings that an expression may come to."""
    match expression:
        case ast.Constant(str(text)):
            return [text]
        case ast.IfExp(_, one, other) | ast.Call(ast.Attribute(one, "get" | "replace"), [_, other]):
            return texts(one) + texts(other)
        case ast.BoolOp(_, parts) | ast.Dict(_, parts) | ast.Call(ast.Name("str"), parts):
            return [text for part in parts for text in texts(part)]
        case ast.Subscript(whole):
            return texts(whole)
    return []


def variables(nodes):
    """A name that stands alone in a string is read. One inside a sentence is only mentioned."""
    for node in nodes:
        match node:
            case ast.Constant(str(text)) if re.fullmatch(r"LOCUM_[A-Z0-9_]+", text):
                yield f"variable {text}"
            case ast.JoinedStr([ast.FormattedValue(), ast.Constant("_FILE")]):
                yield "variable *_FILE"


def released():
    return set(RELEASED.read_text().splitlines())


def test_all_that_was_released_is_still_there(library):
    broken = breaks(released(), surface(library))
    assert not broken, "\n".join(["Users of a release rely on these. Restore them, and leave the list alone.", *broken])


def test_the_list_is_sorted_and_has_every_kind_of_name():
    lines = RELEASED.read_text().splitlines()
    assert lines == sorted(set(lines))
    kinds = {"command", "entry-point", "error", "pytest", "python", "route", "setting", "variable"}
    assert {line.split()[0] for line in lines} == kinds
    assert {line.split()[1] for line in lines if line.startswith("route ")} >= {"identity", "specialist", "tool-server"}


@pytest.mark.parametrize(
    ("later", "broken"),
    [
        (lambda a, b=1, c=2, *, d=3: None, []),
        (lambda a=0, b=1: None, []),
        (lambda a: None, ["gone: f() takes b at 1", "gone: f() takes b="]),
        (lambda a, c=2, b=1: None, ["gone: f() takes b at 1"]),
        (lambda a, *, b=1: None, ["gone: f() takes b at 1"]),
        (lambda a, /, b=1: None, ["gone: f() takes a="]),
        (lambda a, b: None, ["new: f() requires b"]),
        (lambda a, b=1, *, c: None, ["new: f() requires c"]),
    ],
)
def test_which_changes_break_a_caller(later, broken):
    added = parameters("g", lambda needed: None)
    assert breaks(set(parameters("f", lambda a, b=1: None)), {*parameters("f", later), *added}) == broken


if __name__ == "__main__":
    with TemporaryDirectory() as home, locum.testing.running_estate(town.LIBRARY, Path(home)) as running:
        present = surface(running)
    if refused := breaks(released(), present):
        raise SystemExit("\n".join(refused))
    RELEASED.write_text("".join(f"{line}\n" for line in sorted(present)))
