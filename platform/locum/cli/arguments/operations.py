"""The arguments of the commands that look after an estate."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from locum.cli.arguments.options import DEFAULT_PORT, As, EstateOption, HomeOption, Json
from locum.cli.render.terminal import say, say_json

app = Typer(rich_markup_mode=None)


@app.command()
def doctor(user: As = None, home: HomeOption = None, as_json: Json = False) -> None:
    """Try each hop of the running estate, and say what to fix."""
    from locum.cli.commands import doctor

    doctor.doctor(home, user, as_json)


@app.command()
def backup(file: Annotated[Path, Argument(metavar="FILE")], home: HomeOption = None, as_json: Json = False) -> None:
    """Save an embedded estate's state in one file. It may be running."""
    from locum.estate.home import Home
    from locum.launch.backups import back_up

    manifest = back_up(Home.at(home), file)
    said = f"{file} holds {len(manifest.files)} files. Keep it private: it has the estate's keys."
    say_json(manifest.model_dump(mode="json")) if as_json else say(said)


@app.command()
def restore(
    file: Annotated[Path, Argument(metavar="FILE")],
    replace: Annotated[bool, Option("--replace", help="Set aside the state that the home folder holds.")] = False,
    home: HomeOption = None,
    as_json: Json = False,
) -> None:
    """Put a backup into a home folder in which nothing runs."""
    from locum.estate.home import Home
    from locum.launch import backups

    manifest, aside = backups.restore(Home.at(home), file, replace=replace)
    if as_json:
        return say_json(manifest.model_dump(mode="json") | {"set_aside": aside and str(aside)})
    kept = f" What was there is in {aside}." if aside else ""
    return say(f"The state of {manifest.created_at:%Y-%m-%d %H:%M} UTC is restored.{kept}")


@app.command()
def migrate(
    names: Annotated[list[str] | None, Argument(metavar="[NAME]...", help="Services. Default: all.")] = None,
    file: EstateOption = Path("locum.yaml"),
    home: HomeOption = None,
    as_json: Json = False,
) -> None:
    """Bring services' tables up to date, as each does when it starts."""
    from locum.cli.commands import estates

    estates.migrate(estates.Start(home, DEFAULT_PORT, None, None, as_json=as_json), file, names or [])


@app.command()
def provision(
    folder: Annotated[Path, Argument(metavar="DIR")],
    server: Annotated[str, Option(metavar="HOST[:PORT]", help="The PostgreSQL server, as the services reach it.")],
    domain_server: Annotated[
        str | None, Option(metavar="HOST[:PORT]", help="Another, for the tool servers' databases.")
    ] = None,
    options: Annotated[str, Option(metavar="QUERY", help="For each URL, such as sslmode=verify-full.")] = "",
    file: EstateOption = Path("locum.yaml"),
    home: HomeOption = None,
    as_json: Json = False,
) -> None:
    """Write each service's secrets, and the SQL that makes its role and database."""
    from locum.estate.file import load_estate
    from locum.launch import deployment

    done = deployment.provision(load_estate(file), folder, server, domain_server or server, options)
    if as_json:
        return say_json({"files": list(map(str, done.files)), "differing": done.differing})
    for each in done.differing:
        say(f"Kept, though it differs: {each}. To have it written anew, remove that line.")
    return say(f"{folder} holds the secrets of {len(done.files) - 1} services. Run {done.files[-1]} with psql.")
