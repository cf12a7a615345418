"""What an admin does with agents, beyond their entries: cards and secrets."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass
from secrets import token_urlsafe

from sqlalchemy import Connection, delete, insert

from locum.a2a.card import RPC_PATH
from locum.contract.base import JsonObject
from locum.contract.errors import Conflict, InvalidClient, InvalidInput, LocumError, Unavailable
from locum.contract.registry import AgentView, CardChange
from locum.service.background import aside
from locum.service.http import Pool, RequestError, bearer
from locum_identity.audit import append
from locum_identity.registry import edits, store
from locum_identity.registry.cards import admit, card_faults, card_warnings, difference, read_card
from locum_identity.registry.edits import Changes, NewEntry
from locum_identity.registry.entries import Pin, hashed
from locum_identity.registry.registrar import Registrar
from locum_identity.tables import secrets

LOOK_SECONDS = 4


@dataclass(frozen=True)
class Agents:
    registrar: Registrar
    pool: Pool

    async def view(self, name: str, *, warn: bool = True, quickly: bool = True) -> AgentView:
        """The agent is asked for its card, to see that it answers and that the card is still the pinned one."""
        registry, row = self.registrar.registry, edits.existing(self.registrar, "agents", name)
        entry, pinned, url = registry.estate.agents[name], registry.pins.get(name), registry.addresses[name].url
        found: JsonObject = {"state": "disabled" if entry.disabled else "ready" if pinned else "waiting"}
        try:
            async with asyncio.timeout(LOOK_SECONDS):
                served = None if entry.disabled else await read_card(self.registrar, self.pool, entry, url, pinned)
        except (Unavailable, TimeoutError) as error:
            problem = error.message if isinstance(error, Unavailable) else f"{url} does not answer."
            found = {"state": "unreachable" if pinned else "waiting", "problem": problem}
        except LocumError as error:
            found = {"state": "ready" if pinned else "refused", "problem": error.message}
        else:
            given_one = entry.foreign or (entry.runs_here and self.registrar.starts_agents)
            if served and pinned and not given_one and await self._is_locked_out(url):
                problem = "It runs without the credentials that identity has for it; start it with them."
                found = {"state": "needs_secret", "problem": problem}
            if served and (pinned is None or served.digest != pinned.digest):
                found["change"] = change = self._change(name, pinned, served)
                found |= {"state": "refused", "problem": change.faults[0]} if change.faults and not pinned else {}
        if pinned:
            warnings = await aside(lambda: list(card_warnings(registry, name, pinned, quickly=quickly))) if warn else []
            description = str(pinned.card.get("description", ""))
            found |= {"skills": pinned.skills, "signed_by": pinned.signed_by, "description": description}
            found["warnings"] = warnings
        playbooks = registry.estate.playbooks.items()
        found["playbooks"] = [key for key, each in playbooks if any(s.agent == name for s in each.steps.values())]
        client_id = None if entry.foreign else registry.estate.client_ids[name]
        return AgentView.model_validate({**dict(store.entry(name, row)), "url": url, "client_id": client_id, **found})

    async def add(self, new: NewEntry, by: str, *, later: bool) -> AgentView:
        """With `later`, the agent need not run yet: its first card is pinned, if that is admitted."""
        name, secret = new.name, token_urlsafe(32)
        pin = None if later else await self._served(name, new)
        if pin and not pin.foreign and not {"scopes", "tool_servers"} & set(new.settings):
            # With no tool server, a scope opens nothing. It only says who may ask.
            needed = sorted({skill.scope for skill in pin.skills} & self.registrar.registry.read_scopes)
            new = NewEntry(name=name, settings=new.settings | {"scopes": needed})

        def also(connection: Connection) -> None:
            if pin:
                store.put_pin(connection, name, None, pin, by)
            if has_secret:
                _issue(connection, name, secret, {}, by)

        before = self.registrar.snapshot.rows.get(("agents", name), store.Row(None, None, 0))
        has_secret = not {"foreign", "app", "skills", "public_key"} & set(
            edits.edited(self.registrar, "agents", name, before, new).settings or ()
        )
        await edits.apply(self.registrar, "agents", name, new, by, also)
        return (await self.view(name)).model_copy(update={"client_secret": secret if has_secret else None})

    async def change(self, name: str, changes: Changes, by: str) -> AgentView:
        before, pinned = edits.existing(self.registrar, "agents", name), self.registrar.registry.pins.get(name)
        after = edits.edited(self.registrar, "agents", name, before, changes).settings or {}
        if after.get("foreign") != (before.settings or {}).get("foreign"):
            raise Conflict(f"To change whether {name} is foreign, remove it and add it again.")
        moved = any(after.get(each) != (before.settings or {}).get(each) for each in ("url", "jwks_url"))
        pin = await self._served(name, changes) if moved else None
        await edits.apply(
            self.registrar,
            "agents",
            name,
            changes,
            by,
            lambda c: store.put_pin(c, name, pinned, pin, by) if pin else None,
        )
        return await self.view(name)

    async def refresh(self, name: str, digest: str | None, by: str) -> AgentView:
        """The reply's `change` is what has now been pinned."""
        edits.existing(self.registrar, "agents", name)
        pinned, served = self.registrar.registry.pins.get(name), await self._served(name, Changes())
        if digest not in (None, served.digest):
            raise Conflict("The card has changed again since you looked; look once more.", code="digest_mismatch")
        await self.registrar.change(lambda connection: store.put_pin(connection, name, pinned, served, by))
        change = None if pinned and pinned.digest == served.digest else self._change(name, pinned, served)
        return (await self.view(name)).model_copy(update={"change": change})

    async def rotate(self, name: str, keep_seconds: float, by: str) -> AgentView:
        edits.existing(self.registrar, "agents", name)
        registry, secret = self.registrar.registry, token_urlsafe(32)
        if (entry := registry.estate.agents[name]).foreign:
            raise Conflict(f"{name} is foreign, so it has no secret.")
        if entry.public_key:
            raise Conflict(f"{name} has a public key and no secret; set public_key to rotate it.")
        if entry.runs_here and self.registrar.starts_agents:
            raise Conflict(f"The estate starts {name} and gives it its secret, so that one is not rotated here.")
        held = registry.clients[registry.estate.client_ids[name]].secrets
        old = {"previous": max(held, key=lambda each: held[each]), "previous_until": time.time() + keep_seconds}
        await self.registrar.change(
            lambda connection: _issue(connection, name, secret, old if keep_seconds else {}, by)
        )
        return (await self.view(name)).model_copy(update={"client_secret": secret})

    async def _is_locked_out(self, url: str) -> bool:
        """A token that it does not know makes a specialist ask identity, and it says if that refuses it."""
        asked = {"jsonrpc": "2.0", "id": 1, "method": "GetTask", "params": {"id": "none"}}
        with suppress(RequestError, TimeoutError):
            probe = self.pool.client.stream("POST", url + RPC_PATH, json=asked, headers=bearer("none"))
            async with asyncio.timeout(LOOK_SECONDS), probe as reply:
                return reply.status_code == InvalidClient.status
        return False

    async def _served(self, name: str, edit: edits.Edit) -> Pin:
        """The agent's card, if it would be admitted with its entry so edited."""
        before = self.registrar.snapshot.rows.get(("agents", name), store.Row(None, None, 0))
        estate = self.registrar.estate_with(
            {("agents", name): edits.edited(self.registrar, "agents", name, before, edit)}
        )
        entry = estate.agents[name]
        try:
            pin = await read_card(
                self.registrar, self.pool, entry, entry.url or self.registrar.registry.addresses[name].url
            )
        except LocumError as error:
            # The fault is in what the admin named, and repeating the request would not help.
            code = (
                "card_unreachable"
                if isinstance(error, Unavailable)
                else error.code.replace("invalid_answer", "card_refused")
            )
            raise InvalidInput(error.message, code=code) from None
        admit(estate, name, pin)
        return pin

    def _change(self, name: str, pinned: Pin | None, served: Pin) -> CardChange:
        lines = [line[:300] for line in difference(pinned, served)] or ["~ card: details that routing does not use"]
        faults = card_faults(self.registrar.registry.estate, name, served)
        return CardChange(digest=served.digest, difference=tuple(lines), faults=tuple(faults))


def _issue(connection: Connection, name: str, secret: str, old: JsonObject, by: str) -> None:
    key = {"kind": "agents", "name": name}
    connection.execute(delete(secrets).filter_by(**key))
    connection.execute(insert(secrets), key | {"hash": hashed(secret)} | old)
    append(connection, [store.changed("secret", name, None, None, by)])
