"""The arguments of the registry's commands."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, Typer

from locum.cli.arguments.options import As, HomeOption, Json, Yes

if TYPE_CHECKING:
    from locum.cli.commands.registry import Admin
    from locum.contract.registry import Kind


def _many(flag: str, metavar: str, says: str) -> Any:
    return Option(flag, metavar=metavar, help=f"{says} It can be repeated.")


Name = Annotated[str, Argument(metavar="NAME")]
Url = Annotated[str, Argument(metavar="URL")]
NameOption = Annotated[str, Option("--name", metavar="NAME", help="Its name in this estate.")]
Set = Annotated[list[str] | None, _many("--set", "KEY=VALUE", "A setting as in locum.yaml, such as a.b=[c, d].")]
Scopes = Annotated[list[str] | None, _many("--scope", "SCOPE", "A scope that it has.")]


def _admin(kind: "Kind", home: Path | None, user: str | None, as_json: bool) -> "Admin":
    from locum.cli.commands.registry import Admin

    return Admin(kind, home, user, as_json)


def _commands(kind: "Kind", says: str, *, grants: str | None = None, disables: bool = False) -> Typer:
    """What every kind of entry has. `grants` is the list that `grant` and `revoke` change."""
    app = Typer(help=says, rich_markup_mode=None, no_args_is_help=True)

    @app.command("list")
    def list_entries(user: As = None, home: HomeOption = None, as_json: Json = False) -> None:
        """List them, each with its source: the file, the API, or both."""
        _admin(kind, home, user, as_json).list()

    @app.command()
    def show(name: Name, user: As = None, home: HomeOption = None, as_json: Json = False) -> None:
        """Show one."""
        _admin(kind, home, user, as_json).show(name)

    @app.command()
    def change(
        name: Name,
        settings: Set = None,
        unset: Annotated[list[str] | None, _many("--unset", "KEY", "A setting that goes back to its default.")] = None,
        add: Annotated[list[str] | None, _many("--add", "KEY=ITEM", "An item for a list.")] = None,
        remove: Annotated[list[str] | None, _many("--remove", "KEY=ITEM", "An item to take out of a list.")] = None,
        user: As = None,
        home: HomeOption = None,
        as_json: Json = False,
    ) -> None:
        """Change some of its settings."""
        from locum.cli.commands.registry import assignments, grouped

        changes = {"set": assignments(settings, unset), "add": grouped(add), "remove": grouped(remove)}
        _admin(kind, home, user, as_json).change(name, **changes)

    @app.command()
    def remove(name: Name, user: As = None, home: HomeOption = None, as_json: Json = False) -> None:
        """Remove one that nothing else uses."""
        _admin(kind, home, user, as_json).remove(name)

    def listing(verb: str, change: str, setting: str) -> None:
        @app.command(verb, help=f"{verb.capitalize()} {setting}.")
        def command(
            name: Name,
            items: Annotated[list[str], Argument(metavar=f"{setting.upper()}...")],
            user: As = None,
            home: HomeOption = None,
            as_json: Json = False,
        ) -> None:
            _admin(kind, home, user, as_json).change(name, **{change: {setting: items}})

    def switch(verb: str, says: str) -> None:
        @app.command(verb, help=says)
        def command(name: Name, user: As = None, home: HomeOption = None, as_json: Json = False) -> None:
            _admin(kind, home, user, as_json).change(name, set={"disabled": verb == "disable"})

    if grants:
        listing("grant", "add", grants)
        listing("revoke", "remove", grants)
    if disables:
        switch("disable", "Take away all of its rights, and keep its entry.")
        switch("enable", "Give them back.")
    return app


agents = _commands("agents", "Register and manage agents.", grants="scopes", disables=True)
tool_servers = _commands("tool_servers", "Register and manage tool servers.")
scopes = _commands("scopes", "Manage scopes.")
roles = _commands("roles", "Manage roles.", grants="scopes")
users = _commands("users", "Manage users.", grants="roles", disables=True)
rules = _commands("rules", "Manage approval rules.")
keys = Typer(help="Rotate the key that signs tokens.", rich_markup_mode=None, no_args_is_help=True)
personal_keys = Typer(
    help="Your keys for the console's OpenAI-compatible API.", rich_markup_mode=None, no_args_is_help=True
)
GROUPS = {
    "personal-keys": personal_keys,
    "agents": agents,
    "tool-servers": tool_servers,
    "scopes": scopes,
    "roles": roles,
    "users": users,
    "rules": rules,
    "keys": keys,
}


@agents.command("add")
def add_agent(
    url: Url,
    name: NameOption,
    foreign: Annotated[bool, Option("--foreign", help="Admit an A2A agent that has no typed skills.")] = False,
    later: Annotated[bool, Option("--later", help="It does not run yet: pin the first card that it serves.")] = False,
    scope: Scopes = None,
    tool_server: Annotated[list[str] | None, _many("--tool-server", "NAME", "One that it may reach.")] = None,
    peer: Annotated[list[str] | None, _many("--peer", "NAME", "A specialist that it may ask.")] = None,
    more: Set = None,
    user: As = None,
    home: HomeOption = None,
    as_json: Json = False,
) -> None:
    """Fetch an agent's card, check and pin it, and issue its secret."""
    url = url.removesuffix("/.well-known/agent-card.json")
    settings = {"url": url, "foreign": foreign, "scopes": scope, "tool_servers": tool_server, "peers": peer}
    _admin("agents", home, user, as_json).add(name, settings, more, later=later)


@agents.command()
def refresh(
    name: Name,
    yes: Annotated[bool, Option("--yes", "-y", help="On a terminal, do not ask.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only show the difference.")] = False,
    user: As = None,
    home: HomeOption = None,
    as_json: Json = False,
) -> None:
    """Show how an agent's card has changed, and pin the new one."""
    _admin("agents", home, user, as_json).refresh(name, asks=not yes, dry_run=dry_run)


@agents.command()
def examples(
    name: Name,
    skill: Annotated[str, Argument(metavar="SKILL", help="One of its skills.")],
    requests: Annotated[list[str] | None, Argument(metavar="REQUEST...", help="With none, they are removed.")] = None,
    user: As = None,
    home: HomeOption = None,
    as_json: Json = False,
) -> None:
    """Set requests that should reach a skill, beside those on its card."""
    _admin("agents", home, user, as_json).set_examples(name, skill, requests or [])


@agents.command()
def rotate(
    name: Name,
    keep: Annotated[float, Option(metavar="SECONDS", min=0, help="How long the old secret goes on working.")] = 0,
    user: As = None,
    home: HomeOption = None,
    as_json: Json = False,
) -> None:
    """Issue a new secret."""
    _admin("agents", home, user, as_json).rotate(name, keep)


@tool_servers.command("add")
def add_tool_server(
    url: Url,
    name: NameOption,
    write: Annotated[list[str] | None, _many("--write", "TOOL=SCOPE", "A write tool, and its scope.")] = None,
    policy: Annotated[Path | None, Option(metavar="FILE", help="A YAML file with its other settings.")] = None,
    more: Set = None,
    user: As = None,
    home: HomeOption = None,
    as_json: Json = False,
) -> None:
    """Add a tool server, an MCP server or a REST API."""
    from locum.cli.commands.registry import pairs, tool_server_settings

    settings = tool_server_settings(url, policy)
    settings["writes"] = settings.get("writes", {}) | {tool: {"scope": scope} for tool, scope in pairs(write)}
    _admin("tool_servers", home, user, as_json).add(name, settings, more)


@scopes.command("add")
def add_scope(
    name: Name,
    description: Annotated[str | None, Option(metavar="TEXT")] = None,
    write: Annotated[bool, Option("--write", help="Only an approved action can carry it.")] = False,
    user: As = None,
    home: HomeOption = None,
    as_json: Json = False,
) -> None:
    """Add a scope."""
    _admin("scopes", home, user, as_json).add(name, {"description": description, "write": write}, None)


@roles.command("add")
def add_role(
    name: Name,
    scope: Scopes = None,
    limited_to: Annotated[list[str] | None, _many("--limited-to", "ATTRIBUTE", "One that records must share.")] = None,
    user: As = None,
    home: HomeOption = None,
    as_json: Json = False,
) -> None:
    """Add a role."""
    _admin("roles", home, user, as_json).add(name, {"scopes": scope, "limited_to": limited_to}, None)


@users.command("add")
def add_user(
    name: Name,
    role: Annotated[list[str] | None, _many("--role", "ROLE", "A role that they have.")] = None,
    attribute: Annotated[list[str] | None, _many("--attribute", "KEY=VALUE", "For a limited role.")] = None,
    provider: Annotated[str | None, Option(metavar="NAME", help="They sign in there, with no password here.")] = None,
    more: Set = None,
    user: As = None,
    home: HomeOption = None,
    as_json: Json = False,
) -> None:
    """Add a user."""
    from locum.cli.commands.registry import pairs

    settings = {"roles": role, "attributes": dict(pairs(attribute)), "provider": provider}
    _admin("users", home, user, as_json).add(name, settings, more)


@users.command()
def password(name: Name, user: As = None, home: HomeOption = None, as_json: Json = False) -> None:
    """Set a password, read from the terminal or from standard input."""
    _admin("users", home, user, as_json).password(name)


@users.command("sign-out")
def sign_out(name: Name, user: As = None, home: HomeOption = None, as_json: Json = False) -> None:
    """End all of a user's sign-ins, and revoke their personal keys."""
    _admin("users", home, user, as_json).sign_out(name)


@users.command("export")
def export_user(name: Name, user: As = None, home: HomeOption = None, as_json: Json = False) -> None:
    """Print all that the estate holds about a user, as JSON."""
    _admin("users", home, user, as_json).export(name)


@users.command("erase")
def erase_user(
    name: Name,
    yes: Yes = False,
    user: As = None,
    home: HomeOption = None,
    as_json: Json = False,
) -> None:
    """Remove a user, and erase their threads, tasks and approvals for good."""
    _admin("users", home, user, as_json).erase(name, asks=not yes)


@rules.command("add")
def add_rule(
    name: Name,
    tool: Annotated[list[str], _many("--tool", "SERVER.TOOL", "A write that it covers; * stands for anything.")],
    approver: Annotated[str, Option(metavar="WHO", help="requester, or a role.")] = "requester",
    above: Annotated[str | None, Option(metavar="AMOUNT", help="It covers only larger amounts.")] = None,
    when: Annotated[
        list[str] | None, _many("--when", "CONDITION", "It covers only these, as in 'quantity>=100'.")
    ] = None,
    second_approver: Annotated[str | None, Option(metavar="ROLE", help="Someone else must approve as well.")] = None,
    hours: Annotated[float | None, Option(metavar="N", help="How long its approvals last.")] = None,
    priority: Annotated[int, Option(metavar="N", help="Rules with a higher one are tried first.")] = 0,
    user: As = None,
    home: HomeOption = None,
    as_json: Json = False,
) -> None:
    """Add a rule, ahead of the others of its priority."""
    from locum.estate.config.rule_text import typed_amount, typed_conditions

    settings: dict[str, object] = {"tools": tool, "approver": approver, "above": above and typed_amount(above)}
    settings |= {
        "priority": priority,
        "second_approver": second_approver,
        "approval_seconds": None if hours is None else hours * 3600,
    }
    _admin("rules", home, user, as_json).add(name, settings | {"when": typed_conditions(when or ())}, None)


@rules.command("try")
def try_rules(
    tool: Annotated[str, Argument(metavar="SERVER.TOOL")],
    values: Annotated[list[str] | None, Argument(metavar="[NAME=VALUE]...")] = None,
    requester: Annotated[str | None, Option(metavar="USER", help="Who would ask for it.")] = None,
    user: As = None,
    home: HomeOption = None,
    as_json: Json = False,
) -> None:
    """Say who would have to approve a write. Nothing is proposed."""
    _admin("rules", home, user, as_json).try_rules(tool, values or (), requester)


@keys.command("rotate")
def rotate_key(
    revoke: Annotated[bool, Option("--revoke", help="Also refuse the tokens that earlier keys signed.")] = False,
    user: As = None,
    home: HomeOption = None,
    as_json: Json = False,
) -> None:
    """Sign with a new key from now on."""
    _admin("users", home, user, as_json).rotate_key(revoke)


@personal_keys.command("add")
def add_personal_key(
    label: Annotated[str, Argument(metavar="LABEL")],
    days: Annotated[float, Option(metavar="N", help="How long it lasts.")] = 90,
    user: As = None,
    home: HomeOption = None,
    as_json: Json = False,
) -> None:
    """Make a key, and print it once."""
    _admin("users", home, user, as_json).personal_keys("POST", json={"label": label, "days": days})


@personal_keys.command("list")
def list_personal_keys(user: As = None, home: HomeOption = None, as_json: Json = False) -> None:
    """List them."""
    _admin("users", home, user, as_json).personal_keys("GET")


@personal_keys.command("remove")
def remove_personal_key(
    key: Annotated[str, Argument(metavar="ID")], user: As = None, home: HomeOption = None, as_json: Json = False
) -> None:
    """Revoke one."""
    _admin("users", home, user, as_json).personal_keys("DELETE", f"/{key if key.isalnum() else '-'}")
