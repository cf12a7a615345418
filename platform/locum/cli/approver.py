"""A person's calls about approvals. They go to identity, with a token that no agent ever sees."""

import time
from typing import Any, Literal
from urllib.parse import quote

from locum.cli.session import Session
from locum.contract.approval import Approval, Approvals
from locum.contract.errors import Conflict, InvalidAnswer, NotFound
from locum.contract.oauth import APPROVALS_AUDIENCE
from locum.contract.turn import StepAnswer

OUTCOME_SECONDS = 60


class Approver:
    def __init__(self, session: Session) -> None:
        self._session = session

    def all(self, state: str | None, limit: int) -> tuple[Approval, ...]:
        asked = {"limit": limit, **({"state": state} if state else {})}
        return Approvals.model_validate(self._call("GET", "", params=asked)).approvals

    def get(self, approval_id: str) -> Approval:
        return Approval.model_validate(self._call("GET", _path(approval_id)))

    def behind(self, answer: StepAnswer, turn_id: str | None) -> Approval:
        """The approval that an answer names, if identity agrees that it is this agent's, for this turn."""
        approval = self.get(answer.approval_id or "")
        ours = approval.requester == self._session.user and approval.agent == answer.agent
        if not ours or (turn_id and turn_id not in approval.turn_ids):
            message = f"{answer.agent} named an approval that was not filed for this request, so it is not offered."
            raise InvalidAnswer(message, code="wrong_approval")
        return approval

    def decide(self, shown: Approval, decision: Literal["approve", "reject"], comment: str | None = None) -> Approval:
        body = {"decision": decision, "digest": shown.digest, "comment": comment}
        try:
            return Approval.model_validate(self._call("POST", f"{_path(shown.id)}/decision", json=body))
        except Conflict:
            # The first attempt may have been stored, and only its reply lost.
            now = self.get(shown.id)
            approved = now.state in ("approved", "executed", "failed", "unknown")
            same = approved if decision == "approve" else now.state == "rejected"
            if shown.state == "pending" and now.decided_by == self._session.user and same:
                return now
            raise

    def withdraw(self, approval_id: str, comment: str | None) -> Approval:
        return Approval.model_validate(
            self._call("POST", f"{_path(approval_id)}/withdrawal", json={"comment": comment})
        )

    def outcome(self, approval: Approval, seconds: float = OUTCOME_SECONDS) -> Approval:
        """It is still `approved` if the wait runs out."""
        until, pause = time.monotonic() + seconds, 0.03
        while approval.state == "approved" and time.monotonic() < until:
            time.sleep(pause)
            approval, pause = self.get(approval.id), min(2 * pause, 0.5)
        return approval

    def _call(self, method: str, path: str, **request: Any) -> Any:
        return self._session.call(method, "identity", f"/v1/approvals{path}", APPROVALS_AUDIENCE, **request)


def _path(approval_id: str | None) -> str:
    if approval_id is None:
        raise NotFound("That answer has no approval_id, since it proposed nothing.")
    return "/" + (quote(approval_id, safe="").replace(".", "%2E") or "-")
