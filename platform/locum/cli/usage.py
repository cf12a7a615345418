"""`locum usage`."""

from contextlib import closing
from pathlib import Path

from locum.cli.output import remark, say, say_json
from locum.cli.session import Session
from locum.contract.oauth import USAGE_SCOPE
from locum.contract.text import one_line
from locum.contract.usage import UsageReport, UsageRow

_FIGURES = ("calls", "failed", "flagged", "tokens in", "tokens out", "cost")


def report(home: Path | None, user: str | None, as_json: bool, by: str, filters: dict[str, str | None]) -> None:
    groups = list(dict.fromkeys(name.strip() for name in by.split(",") if name.strip()))
    asked = {"by": groups, **{name: value for name, value in filters.items() if value is not None}}
    with closing(Session.open(home, user, holding=USAGE_SCOPE)) as session:
        body = session.call("GET", "gateway", "/v1/usage", session.record.gateway_audience, params=asked)
    if as_json:
        return say_json(body)
    found = UsageReport.model_validate(body)
    rows = [[*(one_line(name or "-") for name in row.group.values()), *_figures(row)] for row in found.rows if groups]
    table = [[*groups, *_FIGURES], *rows, [*["total", *[""] * len(groups)][: len(groups)], *_figures(found.total)]]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for cells in table:
        aligned = [
            (cell.ljust if place < len(groups) else cell.rjust)(widths[place]) for place, cell in enumerate(cells)
        ]
        say("  ".join(aligned))
    if unpriced := found.total.unpriced:
        remark(f"The cost leaves out {unpriced:,} of these calls. To count later ones, give their upstream a price.")
    estimated = found.total.estimated
    return remark(f"The tokens of {estimated:,} of these calls are estimates.") if estimated else None


def _figures(row: UsageRow) -> list[str]:
    counts = (row.calls, row.failed, row.flagged, row.input_tokens, row.output_tokens)
    return [*(f"{count:,}" for count in counts), row.cost_in_words(f"{row.cost:,.4f}")]
