"""`locum eval`."""

from contextlib import closing
from pathlib import Path

from pydantic import ValidationError
from typer import Exit

from locum.cli.output import remark, say, say_json
from locum.cli.people import EstatePeople
from locum.cli.session import Session
from locum.contract.errors import InvalidInput, LocumError
from locum.contract.text import one_line
from locum.estate.document import read_text
from locum.estate.gateway import DEFAULT_ALIAS, Encoder
from locum.estate.load import load_estate
from locum.evals.conversations import load_evals
from locum.evals.report import Report, junit, report_of
from locum.evals.runner import play
from locum.launch.plugins import plugin


def run(
    home: Path | None,
    user: str | None,
    as_json: bool,
    file: Path | None,
    *,
    repeats: int,
    judge: bool,
    judge_model: str | None,
    compare: Path | None,
    output: Path | None,
    junit_file: Path | None,
) -> None:
    file = file or plugin("demos", "default").evals
    evals, earlier, played = load_evals(file), _earlier(compare) if compare else None, []
    with closing(Session.open(home, user)) as session:
        people = EstatePeople(session, judge_model or DEFAULT_ALIAS)
        for name, conversation in evals.conversations.items():
            played.append(each := play(name, conversation, people, repeats, judging=judge or bool(judge_model)))
            if not as_json:
                count = f" ({each.passes} of {each.runs})" if repeats > 1 else ""
                say(
                    "\n".join(
                        [
                            one_line(f"{'ok  ' if each.passed else 'FAIL'}  {name}{count}"),
                            *(f"        {one_line(f)}" for f in each.failures),
                        ]
                    )
                )
    report, failed = report_of(played, earlier), sum(not each.passed for each in played)
    for path, content in ((output, report.model_dump_json(indent=2).encode()), (junit_file, junit(report, file.stem))):
        try:
            path.write_bytes(content) if path else None
        except OSError as error:
            raise InvalidInput(f"{path} cannot be written: {error.strerror}.") from None
    summary = f"{len(played) - failed} of {len(played)} conversations passed"
    if as_json:
        say_json(
            report.model_dump(mode="json") | (LocumError(f"{summary}.", code="eval_failed").body() if failed else {})
        )
    else:
        say(f"{summary}{f' every time: pass^{repeats} is {report.pass_k:g}' if repeats > 1 else ''}.")
        for label, names in (("Regressed", report.regressed), ("Improved", report.improved)):
            say(one_line(f"{label}: {', '.join(names) or 'none'}")) if earlier else None
        if unjudged := sum(each.unjudged for each in played):
            remark(f"Checks by a judge that were left out: {unjudged}. Pass --judge to make them.")
    if failed:
        raise Exit(1)


def routing(skills: Path, cases: Path, estate: Path | None, as_json: bool) -> None:
    from locum.evals.routing import load_cases, load_targets, measure

    targets = load_targets(skills)
    listed = load_cases(cases, targets)
    encode = plugin("encoders", "local")(load_estate(estate).estate.gateway.encoder if estate else Encoder())
    scores = measure(targets, listed, encode).model_dump()
    say_json(scores) if as_json else say(
        "\n".join(f"{name:22}{'-' if value is None else value}" for name, value in scores.items())
    )


def _earlier(path: Path) -> Report:
    try:
        return Report.model_validate_json(read_text(path))
    except ValidationError:
        raise InvalidInput(f"{path} is not the --output of an earlier run.") from None
