"""An agent's side of approvals. Nothing here can decide one."""

from collections.abc import Sequence

from locum.auth.client import IdentityClient, Issued
from locum.contract.action import Proposal
from locum.contract.approval import MAX_SWEPT, Approval, Approvals, Filing, Outcome
from locum.service.retry import outlasting

FILING_SECONDS = 15

_PATH = "/v1/approvals"


class Filings:
    def __init__(self, identity: IdentityClient) -> None:
        self._identity = identity

    async def preview(self, filing: Filing) -> Proposal:
        return await self._identity.call(f"{_PATH}/preview", filing.model_dump(), Proposal)

    async def file(self, filing: Filing) -> Approval:
        """A lost reply may hide an approval that was filed, so this outlasts a restart of identity."""
        return await outlasting(FILING_SECONDS, lambda: self._identity.call(_PATH, filing.model_dump(), Approval))

    async def get(self, approval_id: str) -> Approval:
        return await self._identity.call(f"{_PATH}/{approval_id}", None, Approval)

    async def withdraw(self, approval_id: str, comment: str | None) -> Approval:
        return await self._identity.call(f"{_PATH}/{approval_id}/withdrawal", {"comment": comment}, Approval)

    async def sweep(self, waiting: Sequence[str]) -> list[Approval]:
        """The agent's approved actions, and those of `waiting` that have ended."""
        found: dict[str, Approval] = {}
        for start in range(0, len(waiting) or 1, MAX_SWEPT):
            some = {"waiting": list(waiting[start : start + MAX_SWEPT])}
            found |= {
                each.id: each for each in (await self._identity.call(f"{_PATH}/sweep", some, Approvals)).approvals
            }
        return list(found.values())

    async def redeem(self, approval_id: str) -> Issued:
        return await self._identity.redeem(approval_id)

    async def report(self, approval_id: str, outcome: Outcome) -> Approval:
        return await self._identity.call(f"{_PATH}/{approval_id}/outcome", outcome.model_dump(), Approval)
