"""Show each specialist at work, one line for each."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from locum.cli.render.terminal import remark
from locum.contract.events import Answered, Consulting, Delta, Progress, Retracted, Thinking, TurnEvent
from locum.contract.text import one_line, plain
from locum.contract.turn import StepAnswer

_STYLES = {
    "yes": "green",
    "no": "red",
    "unknown": "yellow",
    "asks": "cyan",
    "proposes": "cyan",
    "failed": "bold red",
    "done": "green",
    "skipped": "dim",
    "stopped": "dim",
    "running": "cyan",
}


@contextmanager
def lanes() -> Iterator[Callable[[TurnEvent], None]]:
    """On a terminal the lines are live. Elsewhere each is written to standard error when its step ends."""
    console = Console(stderr=True, highlight=False)
    if not console.is_terminal:
        yield lambda event: remark(_ended(event.answer).plain) if isinstance(event, Answered) else None
        return
    shown: dict[str, RenderableType] = {}
    calls: dict[str, str] = {}
    said: list[str] = []
    with Live(Spinner("dots", style="dim"), console=console, refresh_per_second=12) as live:

        def update(event: TurnEvent) -> None:
            if isinstance(event, Consulting):
                shown.pop("", None)
                calls[event.step] = _call(event)
                shown[event.step] = Spinner("dots", Text(f"{'':8} {calls[event.step]}", "dim"))
            elif isinstance(event, Progress):
                shown[event.step] = Spinner(
                    "dots", Text(f"{'':8} {calls[event.step]}  {one_line(event.message)}", "dim")
                )
            elif isinstance(event, Answered):
                shown[event.answer.step] = _ended(event.answer)
            elif isinstance(event, Thinking):
                shown[""] = Spinner("dots", Text(f"{'':8} the model is working on the {event.about}", "dim"))
            elif isinstance(event, Delta):
                said.append(event.text)
                shown[""] = Text(plain("".join(said)))
            elif isinstance(event, Retracted):
                shown.pop("", None)
            else:
                return
            live.update(Group(*shown.values()))

        try:
            yield update
        finally:
            shown.pop("", None)  # The result is the last word, and goes to standard output.
            live.update(Group(*shown.values()))
            live.transient = not shown


def _call(step: Consulting | StepAnswer) -> str:
    arguments = ", ".join(f"{name}={value}" for name, value in step.arguments.items())
    return one_line(f"{step.agent}.{step.skill}({arguments})")


def _ended(answer: StepAnswer) -> Text:
    took = f"  {answer.ended_ms - answer.started_ms} ms"
    return Text.assemble(
        (f"  {one_line(answer.outcome_label):8} ", _STYLES[answer.outcome_word]), (_call(answer) + took, "dim")
    )
