"""Identity's own metrics."""

import time

from prometheus_client import CollectorRegistry, Counter, Gauge
from sqlalchemy import func, select

from locum.contract.approval import OPEN_STATES
from locum.service.database import Database
from locum_identity.approvals.webhooks import Webhooks
from locum_identity.tables import approvals


class Metrics:
    def __init__(self, database: Database, webhooks: Webhooks) -> None:
        self.registry = registry = CollectorRegistry()
        self.tokens = Counter("locum_token_requests", "Requests for a token.", ["result"], registry=registry)
        self._open = Gauge("locum_approvals_open", "Approvals that have not ended.", ["state"], registry=registry)
        self._oldest = Gauge(
            "locum_approval_unsettled_seconds", "The longest that an approved action has waited.", registry=registry
        )
        self._delay = Gauge(
            "locum_webhook_delay_seconds", "How long a webhook's next event has waited.", ["webhook"], registry=registry
        )
        self._database = database
        self._webhooks = webhooks

    async def measure(self) -> None:
        # One that is overdue and was never redeemed only waits to be marked as expired.
        live = (approvals.c.expires_at > time.time()) | approvals.c.redemption.is_not(None)
        query = select(approvals.c.state, func.count(), func.min(approvals.c.decided_at))
        query = query.where(approvals.c.state.in_(OPEN_STATES), live).group_by(approvals.c.state)
        found = {row[0]: row for row in await self._database.read(lambda c: c.execute(query).all())}
        for state in OPEN_STATES:
            self._open.labels(state).set(found[state][1] if state in found else 0)
        self._oldest.set(time.time() - found["approved"][2] if "approved" in found else 0)
        for name, seconds in (await self._webhooks.delays()).items():
            self._delay.labels(name).set(seconds)
