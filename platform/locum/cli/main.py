"""The commands, and how a failure is reported."""

import gc
import io
import os
import sys
from typing import Annotated

from typer import Abort, Exit, Option, Typer, TyperException

from locum.cli.arguments import client, estate, operations
from locum.cli.arguments.approvals import approvals, audit
from locum.cli.arguments.evals import evals
from locum.cli.arguments.imports import imports
from locum.cli.arguments.options import HomeOption
from locum.cli.arguments.registry import GROUPS
from locum.cli.render.terminal import report
from locum.contract.errors import LocumError

app = Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
app.add_typer(estate.app)
app.add_typer(client.app)
app.add_typer(operations.app)
app.add_typer(approvals, name="approvals")
app.add_typer(audit, name="audit")
app.add_typer(evals, name="eval")
app.add_typer(imports, name="import")
for _name, _group in GROUPS.items():
    app.add_typer(_group, name=_name)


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


def main() -> None:
    gc.set_threshold(50_000)  # Imports and requests make many objects, and few cycles.
    # After the matcher's small multiplications, further threads would spin for as long again as the turn takes.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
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
