"""The arguments of `locum approvals` and `locum audit`."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option, Typer

from locum.cli.arguments.options import As, HomeOption, Json, Yes

approvals = Typer(help="See and decide approvals.", rich_markup_mode=None)
audit = Typer(help="Read, export and verify the audit log.", rich_markup_mode=None, invoke_without_command=True)

Id = Annotated[str, Argument(metavar="ID")]
Comment = Annotated[str | None, Option(metavar="TEXT", help="Kept with the decision.")]
User = Annotated[str | None, Option("--user", metavar="USER", help="Only entries about this user.")]
Agent = Annotated[str | None, Option(metavar="NAME", help="Only entries about this agent.")]
TurnId = Annotated[str | None, Option("--turn", metavar="ID", help="Only entries of this turn.")]
Kind = Annotated[str | None, Option(metavar="NAME", help="Only entries of this kind, such as refused.")]
Last = Annotated[int | None, Option(metavar="N", min=1, help="Only the last N entries.")]


@approvals.command("list")
def list_approvals(
    state: Annotated[str | None, Option(metavar="NAME", help="Only those in this state, such as pending.")] = None,
    limit: Annotated[int, Option(metavar="N", min=1, max=1000)] = 200,
    user: As = None,
    home: HomeOption = None,
    as_json: Json = False,
) -> None:
    """List those that you asked for or may decide, pending ones first."""
    from locum.cli.commands import approvals

    approvals.list_all(home, user, as_json, state, limit)


@approvals.command()
def show(approval: Id, user: As = None, home: HomeOption = None, as_json: Json = False) -> None:
    """Show who asked, the exact action, and any outcome."""
    from locum.cli.commands import approvals

    approvals.show(home, user, as_json, approval)


@approvals.command()
def approve(
    approval: Id,
    yes: Yes = False,
    whole_set: Annotated[bool, Option("--set", help="Decide on all that was proposed with it.")] = False,
    go_on: Annotated[bool, Option("--go-on", help="With --set: if one fails, still run the rest.")] = False,
    comment: Comment = None,
    user: As = None,
    home: HomeOption = None,
    as_json: Json = False,
) -> None:
    """Show the action, ask, approve it, and wait for the outcome."""
    from locum.cli.commands import approvals

    if whole_set or go_on:
        return approvals.approve_set(home, user, as_json, approval, comment, yes, go_on)
    return approvals.approve(home, user, as_json, approval, comment, yes)


@approvals.command()
def again(approval: Id, user: As = None, home: HomeOption = None, as_json: Json = False) -> None:
    """Propose a request of your own anew, with the records as they now are."""
    from locum.cli.commands import chat

    chat.propose_again(home, user, as_json, approval)


@approvals.command()
def reject(
    approval: Id, comment: Comment = None, user: As = None, home: HomeOption = None, as_json: Json = False
) -> None:
    """Refuse the action."""
    from locum.cli.commands import approvals

    approvals.reject(home, user, as_json, approval, comment)


@approvals.command()
def withdraw(
    approval: Id, comment: Comment = None, user: As = None, home: HomeOption = None, as_json: Json = False
) -> None:
    """Take back a request of your own."""
    from locum.cli.commands import approvals

    approvals.withdraw(home, user, as_json, approval, comment)


@audit.callback()
@audit.command("list")
def list_entries(
    context: Context,
    about: User = None,
    agent: Agent = None,
    turn: TurnId = None,
    event: Kind = None,
    last: Last = None,
    user: As = None,
    home: HomeOption = None,
    as_json: Json = False,
) -> None:
    """List entries, oldest first. This is the default."""
    if context.invoked_subcommand:
        given = {name: value for name, value in context.params.items() if value}
        context.default_map = {context.invoked_subcommand: given}
        return
    from locum.cli.commands import records

    records.list_entries(home, user, as_json, {"user": about, "agent": agent, "turn_id": turn, "event": event}, last)


@audit.command()
def export(
    about: User = None,
    agent: Agent = None,
    turn: TurnId = None,
    event: Kind = None,
    user: As = None,
    home: HomeOption = None,
    as_json: Json = False,
) -> None:
    """Print entries as JSON lines."""
    from locum.cli.commands import records

    records.export(home, user, {"user": about, "agent": agent, "turn_id": turn, "event": event})


@audit.command()
def writes(
    record: Annotated[
        str | None, Option(metavar="TEXT", help="Only those with this id, or a part of this name.")
    ] = None,
    tool: Annotated[str | None, Option(metavar="TEXT", help="Only those with this in their tool or title.")] = None,
    person: Annotated[
        str | None, Option(metavar="USER", help="Only those that this user asked for or decided.")
    ] = None,
    state: Annotated[str | None, Option(metavar="NAME", help="Only those in this state, such as executed.")] = None,
    since: Annotated[datetime | None, Option(metavar="DAY", formats=["%Y-%m-%d"], help="The first day.")] = None,
    until: Annotated[datetime | None, Option(metavar="DAY", formats=["%Y-%m-%d"], help="The last day.")] = None,
    as_csv: Annotated[bool, Option("--csv", help="Print them as CSV.")] = False,
    user: As = None,
    home: HomeOption = None,
    as_json: Json = False,
) -> None:
    """List writes with their arguments, requesters, approvers and outcomes, newest first."""
    from locum.cli.commands import records

    filters = {"record": record, "tool": tool, "person": person, "state": state}
    records.list_writes(home, user, "json" if as_json else "csv" if as_csv else "lines", filters, since, until)


@audit.command()
def verify(
    file: Annotated[
        Path | None, Argument(metavar="[FILE]", help="A whole export. Default: the running estate's log.")
    ] = None,
    head: Annotated[str | None, Option(metavar="HASH", help="A head noted earlier, which must still be there.")] = None,
    user: As = None,
    home: HomeOption = None,
    as_json: Json = False,
) -> None:
    """Check every entry's hash, and its link to the one before."""
    from locum.cli.commands import records

    records.verify(home, user, as_json, file, head)
