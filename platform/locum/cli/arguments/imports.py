"""The arguments of `locum import`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, Typer

from locum.cli.arguments.options import EstateOption, HomeOption, Json, ModelName, ModelUrl

imports = Typer(rich_markup_mode=None, help="Add what you already have to locum.yaml, with no code.")

_FILE = Path("locum.yaml")
NewName = Annotated[str | None, Option("--name", metavar="NAME", help="What to call it.")]
Picks = Annotated[
    list[str] | None,
    Option("--pick", metavar="NAME", help="An operation to take, or a pattern. Without any, they are listed."),
]
Reads = Annotated[list[str] | None, Option("--read", metavar="NAME", help="Take one that you know changes nothing.")]
Roles = Annotated[list[str] | None, Option("--role", metavar="ROLE", help="A role that may use it.")]
Approver = Annotated[str, Option(metavar="ROLE", help="Who approves its writes.")]
TokenEnv = Annotated[str | None, Option(metavar="VARIABLE", help="The variable that holds its token.")]


@imports.command()
def openapi(
    source: Annotated[str, Argument(metavar="FILE | URL", help="An OpenAPI 3 document.")],
    name: NewName = None,
    picks: Picks = None,
    reads: Reads = None,
    url: Annotated[str | None, Option("--url", metavar="URL", help="The API's. Default: its first server.")] = None,
    token_env: TokenEnv = None,
    personal: Annotated[Literal["token"] | None, Option(help="Each person pastes a token of their own.")] = None,
    roles: Roles = None,
    approver: Approver = "requester",
    file: EstateOption = _FILE,
    model_url: ModelUrl = None,
    model: ModelName = None,
    home: HomeOption = None,
    as_json: Json = False,
) -> None:
    """Make a specialist of a REST API."""
    from locum.cli.commands import imports

    how = imports.Importing(file, name, home, as_json, model_url, model, roles or ())
    imports.openapi(how, imports.Picking(picks or (), reads or (), approver, token_env, personal), source, url)


@imports.command()
def mcp(
    server: Annotated[list[str], Argument(metavar="URL | -- COMMAND...", help="Its endpoint, or what starts it.")],
    name: NewName = None,
    picks: Picks = None,
    reads: Reads = None,
    env: Annotated[
        list[str] | None, Option("--env", metavar="NAME[=VALUE]", help="A variable for the command.")
    ] = None,
    token_env: TokenEnv = None,
    personal: Annotated[Literal["oauth", "token"] | None, Option(help="Each person uses their own account.")] = None,
    roles: Roles = None,
    approver: Approver = "requester",
    file: EstateOption = _FILE,
    model_url: ModelUrl = None,
    model: ModelName = None,
    home: HomeOption = None,
    as_json: Json = False,
) -> None:
    """Make a specialist of an MCP server."""
    from locum.cli.commands import imports

    how = imports.Importing(file, name, home, as_json, model_url, model, roles or ())
    imports.mcp(how, imports.Picking(picks or (), reads or (), approver, token_env, personal), server, env or ())


@imports.command()
def skill(
    path: Annotated[Path, Argument(metavar="FOLDER | FILE", help="A folder with a SKILL.md, or a Markdown file.")],
    name: NewName = None,
    agent: Annotated[
        str | None, Option(metavar="NAME", help="The declared specialist that gets it, or a new one.")
    ] = None,
    tools: Annotated[
        list[str] | None, Option("--tool", metavar="TOOL", help="A tool of the estate that it may use.")
    ] = None,
    roles: Roles = None,
    file: EstateOption = _FILE,
    model_url: ModelUrl = None,
    model: ModelName = None,
    home: HomeOption = None,
    as_json: Json = False,
) -> None:
    """Make a skill of instructions that a chat model follows."""
    from locum.cli.commands import imports

    imports.skill(imports.Importing(file, name, home, as_json, model_url, model, roles or ()), path, agent, tools or ())


@imports.command()
def workflow(
    path: Annotated[Path, Argument(metavar="FILE", help="Steps with dependsOn, in JSON or YAML.")],
    name: NewName = None,
    file: EstateOption = _FILE,
    model_url: ModelUrl = None,
    model: ModelName = None,
    home: HomeOption = None,
    as_json: Json = False,
) -> None:
    """Make a playbook of a list of steps."""
    from locum.cli.commands import imports

    imports.workflow(imports.Importing(file, name, home, as_json, model_url, model), path)
