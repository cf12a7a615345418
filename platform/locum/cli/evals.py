"""`locum eval`."""

from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

from pydantic import ValidationError
from typer import Exit

from locum.cli.output import remark, say, say_json
from locum.cli.people import EstatePeople
from locum.cli.session import Session, development_estate
from locum.contract.errors import Forbidden, InvalidInput, LocumError
from locum.contract.text import one_line
from locum.estate.document import read_text
from locum.estate.gateway import DEFAULT_ALIAS, Encoder
from locum.estate.home import Home
from locum.estate.load import load_estate
from locum.evals.conversations import EvalFile, load_evals
from locum.evals.player import Player
from locum.evals.report import Played, Report, junit, report_of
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
    player_model: str | None,
    jobs: int,
    only: Sequence[str],
    example: str,
    compare: Path | None,
    output: Path | None,
    junit_file: Path | None,
) -> None:
    if file is None:
        from locum.launch.demo import find_demo

        file = find_demo(example).evals
    evals, earlier = _narrowed(load_evals(file), only, file), _earlier(compare) if compare else None
    if any(conversation.wants for conversation in evals.conversations.values()):
        remark("The played users' rows are put back after each conversation, so others' changes to them are lost too.")
    played = play_evals(
        home,
        evals,
        user=user,
        repeats=repeats,
        jobs=jobs,
        judge_model=judge_model or (DEFAULT_ALIAS if judge else None),
        player=player_model or DEFAULT_ALIAS,
        tell=(lambda _played: None) if as_json else _show,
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


def play_evals(
    home: Path | None,
    evals: EvalFile,
    *,
    user: str | None = None,
    repeats: int = 1,
    jobs: int = 1,
    judge_model: str | None = None,
    player: Player | str = DEFAULT_ALIAS,
    tell: Callable[[Played], None] = lambda _played: None,
) -> list[Played]:
    """`player` is a model's alias, or a function that makes the moves in its place."""
    played: dict[str, Played] = {}
    with closing(Session.open(home, user)) as session:
        people = EstatePeople(session, judge_model or DEFAULT_ALIAS)
        for name, conversation in evals.conversations.items():
            if conversation.turns:
                played[name] = play(name, conversation, people, repeats, judging=bool(judge_model))
                tell(played[name])
        if unscripted := {name: entry for name, entry in evals.conversations.items() if entry.wants}:
            from locum.evals.plays import play_all
            from locum.evals.stage import open_stage

            if session.remote:
                message = "A model can play users only in a development estate on this machine; name one with --as."
                raise Forbidden(message, code="not_development")
            moves = partial(people.move, player) if isinstance(player, str) else player
            with open_stage(session.home, session.record, session.user, evals.owner, evals.ignore) as stage:
                played |= play_all(unscripted, stage, people, moves, repeats=repeats, jobs=jobs, tell=tell)
    return [played[name] for name in evals.conversations]


def restore(path: Path | None, as_json: bool) -> None:
    from locum.evals.stage import restore_after_kill

    restored = restore_after_kill(home := Home.at(path), development_estate(home))
    message = "The rows are as they were before that run." if restored else "No run has left anything to put back."
    say_json({"restored": restored}) if as_json else say(message)


def routing(skills: Path, cases: Path, estate: Path | None, as_json: bool) -> None:
    from locum.evals.routing import load_cases, load_targets, measure

    targets = load_targets(skills)
    listed = load_cases(cases, targets)
    encode = plugin("encoders", "local")(load_estate(estate).estate.gateway.encoder if estate else Encoder())
    scores = measure(targets, listed, encode).model_dump()
    say_json(scores) if as_json else say(
        "\n".join(f"{name:22}{'-' if value is None else value}" for name, value in scores.items())
    )


def _narrowed(evals: EvalFile, only: Sequence[str], file: Path) -> EvalFile:
    if unknown := set(only) - set(evals.conversations):
        raise InvalidInput(f"{file} has no conversation named {min(unknown)}.")
    kept = {name: entry for name, entry in evals.conversations.items() if name in only or not only}
    return evals.model_copy(update={"conversations": kept})


def _show(played: Played) -> None:
    count = f" ({played.passes} of {played.runs})" if played.runs > 1 else ""
    heading = one_line(f"{'ok  ' if played.passed else 'FAIL'}  {played.name}{count}")
    say("\n".join([heading, *(f"        {one_line(failure)}" for failure in played.failures)]))


def _earlier(path: Path) -> Report:
    try:
        return Report.model_validate_json(read_text(path))
    except ValidationError:
        raise InvalidInput(f"{path} is not the --output of an earlier run.") from None
