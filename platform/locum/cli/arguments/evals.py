"""The arguments of `locum eval`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from locum.cli.arguments.options import As, Example, HomeOption, Json

evals = Typer(help="Measure routing, or play conversations.", rich_markup_mode=None)


@evals.command()
def run(
    file: Annotated[Path | None, Argument(metavar="[FILE]", help="The conversations. Default: the demo's.")] = None,
    repeat: Annotated[int, Option(metavar="K", min=1, max=100, help="Play each K times, for pass^k.")] = 1,
    judge: Annotated[bool, Option("--judge", help="Make the `judge` checks, through the gateway.")] = False,
    judge_model: Annotated[str | None, Option(metavar="ALIAS", help="The same, with this model.")] = None,
    player_model: Annotated[str | None, Option(metavar="ALIAS", help="The model that plays users.")] = None,
    jobs: Annotated[int, Option(metavar="N", min=1, max=64, help="Let the model play N users at once.")] = 1,
    only: Annotated[list[str] | None, Option(metavar="NAME", help="Play just this one. It can be repeated.")] = None,
    example: Example = "default",
    compare: Annotated[Path | None, Option(metavar="FILE", help="Say what differs from this earlier --output.")] = None,
    output: Annotated[Path | None, Option(metavar="FILE", help="Save the report as JSON.")] = None,
    junit: Annotated[Path | None, Option(metavar="FILE", help="Save the report as JUnit XML.")] = None,
    user: As = None,
    home: HomeOption = None,
    as_json: Json = False,
) -> None:
    """Play conversations against the running estate. Approved writes really happen."""
    from locum.cli.commands import evals

    evals.run(
        home,
        user,
        as_json,
        file,
        repeats=repeat,
        judge=judge,
        judge_model=judge_model,
        player_model=player_model,
        jobs=jobs,
        only=only or (),
        example=example,
        compare=compare,
        output=output,
        junit_file=junit,
    )


@evals.command()
def restore(home: HomeOption = None, as_json: Json = False) -> None:
    """Put back the rows that a run left changed when it was killed."""
    from locum.cli.commands import evals

    evals.restore(home, as_json)


@evals.command()
def routing(
    skills: Annotated[Path, Option(metavar="FILE", help="A JSON list of agent, skill, description and examples.")],
    cases: Annotated[Path, Option(metavar="FILE", help="JSON lines of text and expect.")],
    file: Annotated[Path | None, Option(metavar="ESTATE", help="Use this locum.yaml's encoder.")] = None,
    home: HomeOption = None,
    as_json: Json = False,
) -> None:
    """Measure the matcher. No estate has to run."""
    from locum.cli.commands import evals

    evals.routing(skills, cases, file, as_json)
