"""A skill's proposal, checked and filed at identity. Nothing is written here."""

import asyncio
import hashlib
from contextlib import suppress
from dataclasses import dataclass

from locum.auth.credentials import Credentials
from locum.auth.filings import Filings
from locum.contract.action import Action, action_digest
from locum.contract.answer import Draft, Reply
from locum.contract.approval import Approval, Filing
from locum.contract.errors import InvalidAnswer
from locum.contract.provenance import Provenance
from locum.estate.hosted import Write
from locum.estate.registration import Reachable, Registration
from locum.tools import policy, rest
from locum.tools.client import Tools

DRY_RUN = "This is a dry run, so nothing was filed."
_NOTES = {
    "repeat": "This is a repeat: the same action was carried out a short while ago.",
    "approved": "That has been approved already, and is being carried out.",
}


@dataclass(frozen=True)
class Gate:
    filings: Filings
    registration: Registration
    credentials: Credentials

    async def filing(self, draft: Draft, message: str, step: str, provenance: Provenance, tools: Tools) -> Filing:
        server, tool = policy.locate(self.registration.tool_servers, draft.tool)
        if server.policy.kind != "kit":
            await self._check_for(server, tool, draft, tools)
        for name, value in draft.arguments.items():
            if name not in draft.computed and not provenance.is_the_users(value):
                raise InvalidAnswer(
                    f"Nothing was proposed: the {name} for {tool} did not come from your own words.",
                    code="not_your_words",
                )
        return Filing(
            subject_token=self.credentials.caller.token,
            turn_id=self.credentials.turn_id,
            step=hashlib.sha256(step.encode()).hexdigest()[:32],
            action=Action(tool_server=server.name, tool=tool, arguments=draft.arguments, precondition=draft.seen),
            message=message,
        )

    async def propose(self, filing: Filing) -> Reply:
        if self.credentials.dry_run:
            proposal = await self.filings.preview(filing)
            return Reply(message=f"{filing.message}\n{DRY_RUN}", reason="dry_run", proposal=proposal)
        return _parked(await self._file(filing), filing)

    async def _check_for(self, server: Reachable, name: str, draft: Draft, tools: Tools) -> None:
        """What a kit server would check, and this one will not."""
        if not isinstance(tool := policy.declared(server, name), Write):
            raise InvalidAnswer(f"{name} is declared as a read, so it is called and not proposed.")
        rights = await self.credentials.rights()
        policy.admit(server, tool, rights.scopes & self.registration.scopes, rights.limited_to)
        if draft.seen and not tool.record:
            raise InvalidAnswer(f"Nothing could check the precondition of {name}; give it a `record` in the policy.")
        if server.policy.kind == "http":
            rest.prepared(server, name, tool, draft.arguments)
        if rights.limited_to and (read := policy.owned_by(server, tool)):
            asked = {key: value for key, value in draft.arguments.items() if key in read.takes}
            await tools.call(f"{server.name}.{tool.record}", **asked)

    async def _file(self, filing: Filing) -> Approval:
        """Cancelling must not leave an approval that no task knows of. The task parks, and is then withdrawn."""
        filed = asyncio.ensure_future(self.filings.file(filing))
        with suppress(asyncio.CancelledError):
            await asyncio.wait([filed])
        return await filed


def _parked(approval: Approval, filing: Filing) -> Reply:
    as_filed = approval.digest == action_digest(approval.requester, approval.agent, filing.action)
    message = filing.message if as_filed else approval.message
    reason = "approved" if approval.state == "approved" else "repeat" if approval.repeats else None
    said = f"{message}\n{_NOTES[reason]}" if reason else message
    return Reply(message=said, reason=reason, needs_the_user=True, approval_id=approval.id)
