"""Options that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Option

DEFAULT_PORT = 8700

HomeOption = Annotated[
    Path | None,
    Option("--home", envvar="LOCUM_HOME", metavar="DIR", help="Where the estate keeps its state.", show_default=False),
]
Json = Annotated[bool, Option("--json", help="Print JSON, for errors too.")]
As = Annotated[
    str | None, Option("--as", metavar="USER", help="Act as this user of a development estate. Default: its first.")
]
ThreadOption = Annotated[str | None, Option("--thread", metavar="ID", help="Continue this thread, or start it.")]
DryRun = Annotated[bool, Option("--dry-run", help="Show the plan and any proposals, and file nothing.")]
Focus = Annotated[str | None, Option(metavar="AGENT", help="Send new requests to this specialist alone.")]
Port = Annotated[int, Option(metavar="N", min=1, max=65486, help="Use ports N to N+49, on loopback.")]
Example = Annotated[str, Option(metavar="NAME", help="The example estate, such as retail.")]
Headless = Annotated[bool, Option("--headless", help="Do not chat: serve until SIGTERM.")]
Split = Annotated[bool, Option("--split", help="Run each service in its own process, restarted when it dies.")]
ModelUrl = Annotated[
    str | None,
    Option(metavar="URL", help="An OpenAI-compatible endpoint for the alias `chat`. Its key: LOCUM_MODEL_KEY."),
]
ModelName = Annotated[str | None, Option("--model", metavar="NAME", help="The model at --model-url.")]
Ca = Annotated[Path | None, Option(metavar="FILE", help="A PEM file to trust beside the system's.")]
EstateOption = Annotated[Path, Option("--file", envvar="LOCUM_FILE", metavar="FILE", help="The estate's file.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask.")]
