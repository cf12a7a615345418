"""The arguments of the commands that talk to a running estate."""

from typing import Annotated

from typer import Argument, Option, Typer

from locum.cli.arguments.options import As, Ca, DryRun, Focus, HomeOption, Json, ThreadOption

app = Typer(rich_markup_mode=None)


@app.command()
def login(
    url: Annotated[str, Argument(metavar="URL", help="The estate's identity service, or its console.")],
    browser: Annotated[bool, Option(help="Open the sign-in page, and not only print its address.")] = True,
    ca: Ca = None,
    home: HomeOption = None,
    as_json: Json = False,
) -> None:
    """Sign in, and point the client commands at that estate."""
    from locum.cli.commands import sign_in

    sign_in.login(home, url, ca, browser, as_json)


@app.command()
def logout(home: HomeOption = None, as_json: Json = False) -> None:
    """End the sign-in, here and at identity."""
    from locum.cli.commands import sign_in

    sign_in.logout(home, as_json)


@app.command()
def bootstrap(
    name: Annotated[str, Argument(metavar="USER")],
    url: Annotated[str | None, Option(metavar="URL", help="Identity's, if it was started with `serve`.")] = None,
    ca: Ca = None,
    home: HomeOption = None,
    as_json: Json = False,
) -> None:
    """Make the first admin, with a password. Run it once, with identity's root secret."""
    from locum.cli.commands import sign_in

    sign_in.bootstrap(home, name, url, ca, as_json)


@app.command()
def status(home: HomeOption = None, as_json: Json = False) -> None:
    """Say whether the estate is ready, and where its services are."""
    from locum.cli.commands import inspection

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
    from locum.cli.commands import chat as conversation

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
    from locum.cli.commands import chat as conversation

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
    from locum.cli.commands import inspection

    inspection.explain(home, user, as_json, message=text, thread_id=thread, focus=focus)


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
    from locum.cli.commands import records

    filters = {"since": since, "until": until, "user": about, "agent": agent, "model": model, "turn_id": turn}
    records.report(home, user, as_json, by, filters)


@app.command()
def token(
    audience: Annotated[str, Option(metavar="NAME", help="The service that the token is for.")],
    user: As = None,
    home: HomeOption = None,
    as_json: Json = False,
) -> None:
    """Print a user's token, good for an hour (development estates)."""
    from locum.cli.commands import inspection

    inspection.token(home, user, audience, as_json)


@app.command()
def credentials(
    service: Annotated[str, Argument(metavar="SERVICE")], home: HomeOption = None, as_json: Json = False
) -> None:
    """Print an agent's client id and secret (development estates)."""
    from locum.cli.commands import inspection

    inspection.credentials(home, service)
