"""A skill's proposal, checked and filed at identity. Nothing is written here."""

import asyncio
import hashlib
from collections.abc import Collection
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from itertools import islice
from typing import Any

from locum.auth.client import Filings
from locum.auth.credentials import Credentials
from locum.contract.action import Action, action_digest
from locum.contract.answer import Answer, Draft, Reply
from locum.contract.approval import Approval, Entered, Filing
from locum.contract.base import JsonObject
from locum.contract.errors import InvalidAnswer
from locum.contract.masking import secrets_in
from locum.contract.origin import Origin, Provenance
from locum.contract.schemas import inlined
from locum.contract.skill import MAX_SAID_CHARACTERS, SkillCall
from locum.contract.text import cut_to
from locum.estate.config.hosted import Write
from locum.estate.registration import Reachable, Registration
from locum.specialist.memos import Kept, Pending
from locum.specialist.names import Names, names_among, note_names
from locum.tools import policy
from locum.tools.client import Tools
from locum.tools.local import own_tool
from locum.tools.requests import prepared

MAX_ORIGINS, MAX_NAME_CHARACTERS = 100, 200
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
    records: dict[str, dict[str, tuple[str, ...]]]
    """For each kit server that has been asked: the arguments that pick the record of each of its writes."""

    async def filing(
        self, answer: Answer[Any], call: SkillCall, kept: Kept, step: str, tools: Tools, schema: JsonObject | None
    ) -> Filing:
        """`schema` is that of the tool's arguments, if it is a model that called the tool."""
        names = deepcopy(kept.names)
        for source, result in tools.results:
            note_names(names, source, result)
        drafts = [draft for draft in (answer.draft, *answer.further) if draft]
        first, *further = [await self._entered(draft, answer.message, names, tools, schema) for draft in drafts]
        return Filing(
            **dict(first),
            further=tuple(further),
            subject_token=self.credentials.caller.token,
            turn_id=self.credentials.turn_id,
            step=_step(step),
            said=cut_to(kept.text if kept.number else call.said or kept.text, MAX_SAID_CHARACTERS),
            place=call.place,
            proviso=call.proviso,
        )

    def secrets_of(self, action: Action) -> tuple[str, ...]:
        listed = self.registration.tool_servers[action.tool_server].policy.writes.get(action.tool)
        return secrets_in(action.model_dump(), listed.masked if listed else ())

    async def _entered(
        self, draft: Draft, message: str, names: Names, tools: Tools, schema: JsonObject | None
    ) -> Entered:
        server, tool = policy.locate(self.registration.tool_servers, draft.tool)
        if server.policy.kind != "kit":
            await self._check_for(server, tool, draft, tools)
        if name := made_up(draft.arguments, draft.computed, tools.provenance, schema):
            raise InvalidAnswer(
                f"Nothing was proposed: the {name} for {tool} did not come from your own words.", code="not_your_words"
            )
        author = Origin(source="agent" if schema is None else "model")
        named = ((path, name) for path, name in names_among(names, draft.arguments) if len(path) <= MAX_NAME_CHARACTERS)
        return Entered(
            action=Action(tool_server=server.name, tool=tool, arguments=draft.arguments, precondition=draft.seen),
            origins={
                name: tools.provenance.origin_of(name, value, author, computed=name in draft.computed)
                for name, value in islice(draft.arguments.items(), MAX_ORIGINS)
                if len(name) <= MAX_NAME_CHARACTERS
            },
            message=draft.message or message,
            record=await self._record(server, tool, tools) if draft.seen else (),
            names=dict(islice(named, MAX_ORIGINS)),
            warnings=draft.warnings,
        )

    async def _record(self, server: Reachable, tool: str, tools: Tools) -> tuple[str, ...]:
        if server.policy.kind != "kit":
            return server.policy.reads[server.policy.writes[tool].record or ""].takes
        if server.name not in self.records:
            described = await tools.describe(server, server.policy.writes)
            self.records[server.name] = {each.name: each.record_takes for each in described}
        return self.records[server.name].get(tool, ())

    def refiling(self, pending: Pending, step: str) -> Filing:
        """Identity finds the approval that stands for it, and notes that this turn has shown it."""
        token, turn_id = self.credentials.caller.token, self.credentials.turn_id
        filed = {"action": pending.action, "origins": pending.origins, "message": pending.message}
        filed |= {"further": pending.further, "proviso": pending.proviso}
        return Filing.model_validate(filed | {"subject_token": token, "turn_id": turn_id, "step": _step(step)})

    async def propose(self, filing: Filing, message: str | None = None) -> Reply:
        """`message` is for several actions. One alone has its own."""
        warnings = [warning for each in (filing, *filing.further) for warning in each.warnings]
        message = "\n".join([message or filing.message, *dict.fromkeys(warnings)])
        if self.credentials.dry_run:
            proposal = await self.filings.preview(filing)
            return Reply(message=f"{message}\n{DRY_RUN}", reason="dry_run", proposal=proposal)
        return _parked(await self._file(filing), filing, message)

    async def _check_for(self, server: Reachable, name: str, draft: Draft, tools: Tools) -> None:
        """What a kit server would check, and this one will not."""
        if not isinstance(tool := policy.declared(server, name), Write):
            raise InvalidAnswer(f"{name} is declared as a read, so it is called and not proposed.")
        rights = await self.credentials.rights()
        policy.admit(server, tool, rights.scopes & self.registration.scopes, rights.limited_to)
        if draft.seen and not tool.record:
            raise InvalidAnswer(f"Nothing could check the precondition of {name}; give it a `record` in the policy.")
        if server.policy.kind == "local":
            own_tool(tools.own, server, name, writes=True).check(draft.arguments)
        if server.policy.kind == "http":
            prepared(server, name, tool, draft.arguments)
        if server.policy.personal:
            await tools.require_credential(server)
        if rights.limited_to and (read := policy.owned_by(server, tool)):
            asked = {key: value for key, value in draft.arguments.items() if key in read.takes}
            await tools.call(f"{server.name}.{tool.record}", **asked)

    async def _file(self, filing: Filing) -> Approval:
        """Cancelling must not leave an approval that no task knows of. The task parks, and is then withdrawn."""
        filed = asyncio.ensure_future(self.filings.file(filing))
        with suppress(asyncio.CancelledError):
            await asyncio.wait([filed])
        return await filed


def made_up(
    arguments: JsonObject, computed: Collection[str], provenance: Provenance, schema: JsonObject | None
) -> str | None:
    """The first argument that could pick a record, and that is not the user's."""
    fields = inlined(schema or {}).get("properties", {})
    for name, value in arguments.items():
        if name not in computed and not provenance.is_the_users(_without_options(value, fields.get(name))):
            return name
    return None


def _without_options(value: object, schema: object) -> object:
    """One of a tool's own options picks no record, so a model may say it in the tool's spelling."""
    if not isinstance(schema, dict):
        return value
    for variant in schema.get("anyOf", ()):
        value = _without_options(value, variant)
    if isinstance(value, list):
        return [_without_options(item, schema.get("items")) for item in value]
    if isinstance(value, dict):
        return {name: _without_options(item, schema.get("properties", {}).get(name)) for name, item in value.items()}
    return None if value in (*schema.get("enum", ()), schema.get("const")) else value


def _step(message_id: str) -> str:
    return hashlib.sha256(message_id.encode()).hexdigest()[:32]


def _parked(approval: Approval, filing: Filing, message: str) -> Reply:
    as_filed = approval.digest == action_digest(approval.requester, approval.agent, filing.action)
    message = message if as_filed else approval.message
    reason = "approved" if approval.state == "approved" else "repeat" if approval.repeats else None
    said = f"{message}\n{_NOTES[reason]}" if reason else message
    return Reply(message=said, reason=reason, needs_the_user=True, approval_id=approval.id)
