"""The commands, and how a failure is reported."""

import io
import os
import sys
from pathlib import Path
from typing import Annotated

from typer import Abort, Argument, Exit, Option, Typer, TyperException

from locum.cli.approval_commands import approvals, audit
from locum.cli.eval_commands import evals
from locum.cli.options import (
    DEFAULT_PORT,
    As,
    DryRun,
    Focus,
    Headless,
    HomeOption,
    Json,
    ModelName,
    ModelUrl,
    Port,
    Split,
    ThreadOption,
)
from locum.cli.output import report
from locum.contract.errors import LocumError

app = Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
app.add_typer(approvals, name="approvals")
app.add_typer(audit, name="audit")
app.add_typer(evals, name="eval")


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("locum"))
        raise Exit


@app.callback()
def locum(
    home: HomeOption = None,
    _version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """One assistant in front of many specialist agents. Start with `locum demo`."""
    if home:
        os.environ["LOCUM_HOME"] = str(home)


@app.command()
def demo(
    data: Annotated[Path | None, Option(metavar="DIR", help="Load the demo company's CSV files from here.")] = None,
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
    from locum.cli import estates

    estates.demo(estates.Start(home, port, model_url, model, split, headless, user, as_json), data)


@app.command()
def up(
    file: Annotated[Path, Argument(metavar="[FILE]", help="The estate's file.")] = Path("locum.yaml"),
    port: Port = DEFAULT_PORT,
    headless: Headless = False,
    split: Split = False,
    model_url: ModelUrl = None,
    model: ModelName = None,
    user: As = None,
    home: HomeOption = None,
    as_json: Json = False,
) -> None:
    """Start the estate of a locum.yaml."""
    from locum.cli import estates

    estates.up(estates.Start(home, port, model_url, model, split, headless, user, as_json), file)


@app.command()
def serve(
    name: Annotated[str, Argument(metavar="NAME", help="identity, gateway, assistant, an agent or a tool server.")],
    file: Annotated[Path, Option(envvar="LOCUM_FILE", help="The estate's file.")] = Path("locum.yaml"),
    listen: Annotated[
        str | None, Option(metavar="HOST:PORT", help="Listen here, not on the service's own port.")
    ] = None,
    port: Port = DEFAULT_PORT,
    model_url: ModelUrl = None,
    model: ModelName = None,
    supervised: Annotated[bool, Option("--supervised", hidden=True)] = False,
    home: HomeOption = None,
    as_json: Json = False,
) -> None:
    """Run one service, as a container does."""
    from locum.cli import estates

    estates.serve(estates.Start(home, port, model_url, model), file, name, listen, supervised=supervised)


@app.command()
def status(home: HomeOption = None, as_json: Json = False) -> None:
    """Say whether the estate is ready, and where its services are."""
    from locum.cli import inspection

    inspection.status(home, as_json)


@app.command()
def ask(
    text: Annotated[str, Argument(metavar="TEXT")] = "",
    thread: ThreadOption = None,
    reply_to: Annotated[str | None, Option(metavar="TASK", help="Answer this open question of the thread.")] = None,
    resume: Annotated[bool, Option("--resume", help="Report what the thread was waiting for.")] = False,
    turn: Annotated[str | None, Option(metavar="ID", help="The turn's id. The same id gives the same turn.")] = None,
    focus: Focus = None,
    dry_run: DryRun = False,
    user: As = None,
    home: HomeOption = None,
    as_json: Json = False,
) -> None:
    """Ask the assistant one thing."""
    from locum.cli import conversation

    ids = {"thread_id": thread, "turn_id": turn, "reply_to": reply_to}
    conversation.ask(home, user, as_json, message=text, resume=resume, dry_run=dry_run, focus=focus, **ids)


@app.command()
def chat(
    thread: ThreadOption = None,
    focus: Focus = None,
    dry_run: DryRun = False,
    user: As = None,
    home: HomeOption = None,
    as_json: Json = False,
) -> None:
    """Hold a conversation with the assistant."""
    from locum.cli import conversation

    conversation.chat(home, user, as_json, thread, dry_run, focus)


@app.command()
def explain(
    text: Annotated[str, Argument(metavar="TEXT")],
    thread: Annotated[str | None, Option(metavar="ID", help="Read it as this thread's next message.")] = None,
    focus: Focus = None,
    user: As = None,
    home: HomeOption = None,
    as_json: Json = False,
) -> None:
    """Show the shortlist and the plan for a message, and call no specialist."""
    from locum.cli import explaining

    explaining.explain(home, user, as_json, message=text, thread_id=thread, focus=focus)


@app.command()
def check(
    file: Annotated[Path, Argument(metavar="[FILE]", help="The estate's file.")] = Path("locum.yaml"),
    home: HomeOption = None,
    as_json: Json = False,
) -> None:
    """Find an estate's faults, before anything runs."""
    from locum.cli import checking

    checking.check(file, as_json)


@app.command()
def graph(
    what: Annotated[str, Argument(metavar="[WHAT]", help="turn, access, or a playbook's name.")] = "turn",
    file: Annotated[Path | None, Option(help="The estate's file.")] = None,
    home: HomeOption = None,
    as_json: Json = False,
) -> None:
    """Print the turn's graph, a playbook, or who may reach whom, as Mermaid."""
    from locum.cli import checking

    checking.graph(what, file, as_json)


@app.command()
def usage(
    by: Annotated[
        str, Option(metavar="LIST", help="Group by any of user, agent, model, turn and day.")
    ] = "user,agent,model",
    since: Annotated[str | None, Option(metavar="DATE", help="From this day or time, in UTC.")] = None,
    until: Annotated[str | None, Option(metavar="DATE", help="Up to, and not including, this one.")] = None,
    about: Annotated[str | None, Option("--user", metavar="USER")] = None,
    agent: Annotated[str | None, Option(metavar="NAME")] = None,
    model: Annotated[str | None, Option(metavar="ALIAS")] = None,
    turn: Annotated[str | None, Option(metavar="ID")] = None,
    user: As = None,
    home: HomeOption = None,
    as_json: Json = False,
) -> None:
    """Add up the gateway's model calls, tokens and cost."""
    from locum.cli import usage

    filters = {"since": since, "until": until, "user": about, "agent": agent, "model": model, "turn_id": turn}
    usage.report(home, user, as_json, by, filters)


@app.command()
def token(
    audience: Annotated[str, Option(metavar="NAME", help="The service that the token is for.")],
    user: As = None,
    home: HomeOption = None,
    as_json: Json = False,
) -> None:
    """Print a user's token, good for an hour (development estates)."""
    from locum.cli import inspection

    inspection.token(home, user, audience, as_json)


@app.command()
def credentials(
    service: Annotated[str, Argument(metavar="SERVICE")], home: HomeOption = None, as_json: Json = False
) -> None:
    """Print an agent's client id and secret (development estates)."""
    from locum.cli import inspection

    inspection.credentials(home, service)


def main() -> None:
    arguments = sys.argv[1:] or ["--help"]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A record's text may be more than the locale can spell.
    try:
        sys.exit(app(arguments, prog_name="locum", standalone_mode=False))
    except LocumError as error:
        report(error, as_json="--json" in arguments)
        sys.exit(1)
    except UnicodeEncodeError:
        report(LocumError("An argument is not valid UTF-8 text.", code="usage"), as_json="--json" in arguments)
        sys.exit(2)
    except (Abort, KeyboardInterrupt):
        sys.exit(130)
    except TyperException as error:
        report(LocumError(f"{error.format_message()} See --help.", code="usage"), as_json="--json" in arguments)
        sys.exit(2)
