"""What has happened: model usage, and the audit log."""

from datetime import UTC, datetime, timedelta
from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Query
from starlette.responses import Response

from locum.contract.audit import AuditPage
from locum.contract.usage import UsageReport
from locum_console.visit import Visiting

PAGE = 50
_GROUPS = ("day", "agent", "model", "user")


def add_records(router: APIRouter) -> None:
    @router.get("/admin/usage")
    async def usage(visit: Visiting, days: Annotated[int, Query(ge=1, le=366)] = 14) -> Response:
        dates = [(datetime.now(UTC) - timedelta(days=ago)).date() for ago in reversed(range(days))]
        found = [await visit.usage(by=group, since=f"{dates[0]}T00:00:00Z") for group in _GROUPS]
        reports = dict(zip(_GROUPS, map(UsageReport.model_validate, found), strict=True))
        daily = reports.pop("day")
        by_day = {row.group["day"]: row for row in daily.rows}
        rows = [(date, by_day.get(date.isoformat())) for date in dates]
        return await visit.page("admin/usage.html", days=days, daily=rows, total=daily.total, reports=reports)

    @router.get("/admin/audit")
    async def audit(visit: Visiting, before: Annotated[int, Query(ge=0, le=2**53)] = 2**53) -> Response:
        asked = visit.request.query_params
        filters = {
            name: value for name in ("user", "agent", "event", "turn_id") if (value := asked.get(name, "").strip())
        }
        filters |= {"event": filters["event"].lower().replace(" ", "_")} if "event" in filters else {}
        page = await visit.identity("GET", "/v1/audit", params=filters | {"before": before, "limit": PAGE})
        found = AuditPage.model_validate(page).entries
        older = urlencode(filters | {"before": found[-1].sequence}) if len(found) == PAGE else None
        return await visit.page("admin/audit.html", entries=found, filters=filters, older=older)
