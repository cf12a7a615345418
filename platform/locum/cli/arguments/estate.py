"""The arguments of the commands that write, check and run an estate."""

from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option, Typer

from locum.cli.arguments.options import (
    DEFAULT_PORT,
    As,
    Ca,
    EstateOption,
    Example,
    Headless,
    HomeOption,
    Json,
    ModelName,
    ModelUrl,
    Port,
    Split,
)
from locum.cli.render.terminal import say_json

app = Typer(rich_markup_mode=None)


@app.command()
def demo(
    data: Annotated[Path | None, Option(metavar="DIR", help="Load the example's data from here.")] = None,
    example: Example = "default",
    port: Port = DEFAULT_PORT,
    headless: Headless = False,
    split: Split = False,
    model_url: ModelUrl = None,
    model: ModelName = None,
    user: As = None,
    home: HomeOption = None,
    as_json: Json = False,
) -> None:
    """Start the demo estate, show one question answered, then chat."""
    from locum.cli.commands import estates

    estates.demo(estates.Start(home, port, model_url, model, split, headless, user, as_json), data, example)


@app.command()
def up(
    file: Annotated[Path, Argument(metavar="[FILE]", help="The estate's file.")] = Path("locum.yaml"),
    port: Port = DEFAULT_PORT,
    headless: Headless = False,
    split: Split = False,
    reload: Annotated[bool, Option("--reload", help="Start again when a file beside it changes.")] = False,
    model_url: ModelUrl = None,
    model: ModelName = None,
    user: As = None,
    home: HomeOption = None,
    as_json: Json = False,
) -> None:
    """Start the estate of a locum.yaml."""
    from locum.cli.commands import estates

    estates.up(estates.Start(home, port, model_url, model, split, headless, user, as_json, reload), file)


@app.command()
def serve(
    name: Annotated[str, Argument(metavar="NAME", help="A service of the file; or module:name, which needs no file.")],
    file: EstateOption = Path("locum.yaml"),
    listen: Annotated[
        str | None, Option(envvar="LOCUM_LISTEN", metavar="HOST:PORT", help="Listen here, not on its own port.")
    ] = None,
    certificate: Annotated[
        Path | None, Option(envvar="LOCUM_CERTIFICATE", metavar="FILE", help="Serve HTTPS: a PEM key and its chain.")
    ] = None,
    drain_seconds: Annotated[
        float, Option(envvar="LOCUM_DRAIN_SECONDS", metavar="N", min=0, help="How long work may go on after SIGTERM.")
    ] = 25,
    port: Port = DEFAULT_PORT,
    model_url: ModelUrl = None,
    model: ModelName = None,
    identity: Annotated[
        str | None, Option(envvar="LOCUM_IDENTITY_URL", metavar="URL", help="For module:name: the estate to join.")
    ] = None,
    url: Annotated[
        str | None, Option(envvar="LOCUM_URL", metavar="URL", help="For module:name: where the estate reaches it.")
    ] = None,
    client_id: Annotated[
        str | None, Option(envvar="LOCUM_CLIENT_ID", metavar="ID", help="A specialist's. Default: its name.")
    ] = None,
    audience: Annotated[str | None, Option(metavar="NAME", help="A tool server's. Default: its name.")] = None,
    database: Annotated[Path | None, Option(metavar="FILE", help="For module:name: its database.")] = None,
    setup: Annotated[
        str | None, Option(metavar="MODULE:NAME", help="A function that prepares a tool server's database.")
    ] = None,
    ca: Ca = None,
    supervised: Annotated[bool, Option("--supervised", hidden=True)] = False,
    home: HomeOption = None,
    as_json: Json = False,
) -> None:
    """Run one service, as a container does."""
    from locum.cli.commands import estates, services

    listening = services.Listening(listen, certificate, drain_seconds)
    if ":" in name:
        services.join(home, name, listening, services.Joining(identity, url, client_id, audience, database, setup, ca))
    else:
        services.serve(estates.Start(home, port, model_url, model), file, name, listening, supervised=supervised)


@app.command()
def new(
    folder: Annotated[str, Argument(metavar="DIR | specialist")],
    name: Annotated[str | None, Argument(metavar="[NAME]")] = None,
    file: Annotated[Path, Option(help="For a specialist: the estate's file.")] = Path("locum.yaml"),
    home: HomeOption = None,
    as_json: Json = False,
) -> None:
    """Write a small estate into DIR; or, as `new specialist NAME`, add a specialist to this one."""
    from locum.cli.scaffold import project

    if (folder == "specialist") != (name is not None):
        raise BadParameter("write `locum new DIR`, or `locum new specialist NAME`.")
    project.new_specialist(file, name, as_json) if name is not None else project.new_estate(Path(folder), as_json)


@app.command()
def schema(home: HomeOption = None, as_json: Json = False) -> None:
    """Print the JSON Schema of locum.yaml."""
    from locum.estate.config.model import estate_schema

    say_json(estate_schema())


@app.command()
def check(
    file: Annotated[Path, Argument(metavar="[FILE]", help="The estate's file.")] = Path("locum.yaml"),
    live: Annotated[bool, Option("--live", help="Also prove that the running assistant gets no domain token.")] = False,
    user: As = None,
    home: HomeOption = None,
    as_json: Json = False,
) -> None:
    """Find an estate's faults, before anything runs."""
    from locum.cli.commands import checks

    checks.check(file, as_json, home, user, live)


@app.command()
def graph(
    what: Annotated[str, Argument(metavar="[WHAT]", help="turn, access, or a playbook's name.")] = "turn",
    file: Annotated[Path | None, Option(help="The estate's file.")] = None,
    home: HomeOption = None,
    as_json: Json = False,
) -> None:
    """Print the turn's graph, a playbook, or who may reach whom, as Mermaid."""
    from locum.cli.commands import checks

    checks.graph(what, file, as_json)
