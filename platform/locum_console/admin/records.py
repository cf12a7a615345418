"""What has happened: model usage, the audit log, and the writes."""

from collections.abc import AsyncIterator
from datetime import UTC, date, datetime, time, timedelta
from typing import Annotated
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

from fastapi import APIRouter, Query
from starlette.responses import Response, StreamingResponse

from locum.contract.approval import Approval, Approvals
from locum.contract.audit import AuditPage
from locum.contract.errors import InvalidInput
from locum.contract.usage import UsageReport
from locum.contract.write_sheet import as_csv
from locum_console.visit import Visit, Visiting

PAGE, EXPORTED = 50, 500
_GROUPS = ("day", "agent", "model", "user")


def add_records(router: APIRouter) -> None:
    @router.get("/admin/usage")
    async def usage(visit: Visiting, days: Annotated[int, Query(ge=1, le=366)] = 14) -> Response:
        dates = [(datetime.now(UTC) - timedelta(days=ago)).date() for ago in reversed(range(days))]
        found = [await visit.usage(by=group, since=f"{dates[0]}T00:00:00Z") for group in _GROUPS]
        reports = dict(zip(_GROUPS, map(UsageReport.model_validate, found), strict=True))
        daily = reports.pop("day")
        by_day = {row.group["day"]: row for row in daily.rows}
        rows = [(day, by_day.get(day.isoformat())) for day in dates]
        return await visit.page("admin/usage.html", days=days, daily=rows, total=daily.total, reports=reports)

    @router.get("/admin/audit")
    async def audit(visit: Visiting, before: Annotated[int, Query(ge=0, le=2**53)] = 2**53) -> Response:
        asked = visit.request.query_params
        filters = {
            name: value for name in ("user", "agent", "event", "turn_id") if (value := asked.get(name, "").strip())
        }
        filters |= {"event": filters["event"].lower().replace(" ", "_")} if "event" in filters else {}
        page = await visit.identity("GET", "/v1/audit", params=filters | {"before": before, "limit": PAGE})
        found, arguments = AuditPage.model_validate(page).entries, page.get("arguments", {})
        older = urlencode(filters | {"before": found[-1].sequence}) if len(found) == PAGE else None
        return await visit.page("admin/audit.html", entries=found, arguments=arguments, filters=filters, older=older)

    @router.get("/admin/writes")
    async def writes(visit: Visiting, after: str | None = None) -> Response:
        filters, found, error = _filters(visit), list[Approval](), None
        try:
            found = await _writes(visit, filters, after, PAGE + 1)
        except InvalidInput as refusal:
            error = refusal
        older = urlencode(filters | {"after": found[PAGE - 1].id}) if len(found) > PAGE else None
        shown = {"writes": found[:PAGE], "filters": filters, "query": urlencode(filters), "older": older}
        return await visit.page("admin/writes.html", status=error.status if error else 200, error=error, **shown)

    @router.get("/admin/writes.csv")
    async def export(visit: Visiting) -> Response:
        filters = _filters(visit)

        async def sheet(found: list[Approval]) -> AsyncIterator[bytes]:
            yield as_csv(found).encode("utf-8-sig")  # Without the mark, a spreadsheet guesses the encoding.
            while len(found) == EXPORTED:
                yield as_csv(found := await _writes(visit, filters, found[-1].id, EXPORTED), headed=False).encode()

        first, named = await _writes(visit, filters, None, EXPORTED), 'attachment; filename="writes.csv"'
        return StreamingResponse(sheet(first), media_type="text/csv", headers={"Content-Disposition": named})


def _filters(visit: Visit) -> dict[str, str]:
    names, asked = ("record", "tool", "person", "state", "from", "to", "zone"), visit.request.query_params
    return {name: value for name in names if (value := asked.get(name, "").strip())}


async def _writes(visit: Visit, filters: dict[str, str], after: str | None, limit: int) -> list[Approval]:
    """Days are whole ones, in the auditor's time zone."""
    asked = {name: value for name, value in filters.items() if name not in ("from", "to", "zone")}
    try:
        zone = ZoneInfo(filters.get("zone", "UTC"))
        for name, bound, days in (("from", "since", 0), ("to", "until", 1)):
            if name in filters:
                day = date.fromisoformat(filters[name]) + timedelta(days)
                asked[bound] = datetime.combine(day, time(), zone).isoformat()
    except (ValueError, KeyError, OverflowError, OSError):
        raise InvalidInput("Give each day as year-month-day, such as 2026-01-31, in a known time zone.") from None
    page = asked | {"limit": limit} | ({"after": after} if after else {})
    return list(Approvals.model_validate(await visit.identity("GET", "/v1/writes", params=page)).approvals)
