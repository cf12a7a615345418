"""Keep the directory of the catalogue's current version, and let the old one serve while a large one is made."""

import asyncio
import logging
from collections.abc import Sequence

from locum.auth.client import IdentityClient
from locum.contract.skill import Catalogue, ListedAgent
from locum.contract.turn import TurnRequest
from locum.estate.config.model import Estate
from locum.llm.embedder import Embedder
from locum.routing.router import Router, Shelf
from locum.routing.target import Target
from locum.service.background import aside, cancel_all
from locum_agents.assistant.catalogue import Directory

log = logging.getLogger(__name__)

QUICKLY_ENCODED = 200
QUICKLY_FITTED = 1500
"""With no more new examples than the first, and no more in all than the second, turns wait for a change."""


class Directories:
    def __init__(self, estate: Estate, embedder: Embedder | None, identity: IdentityClient, shelf: Shelf) -> None:
        self._estate = estate
        self._embedder = embedder
        self._identity = identity
        self._shelf = shelf
        self._current: Directory | None = None
        self._next: asyncio.Task[None] | None = None
        self._version = ""
        """Of the current directory, or of the next if one is being made."""
        self._loading = asyncio.Lock()

    def audiences_for(self, request: TurnRequest) -> tuple[str, ...]:
        """The encoder's, if the turn is likely to have a message encoded."""
        encodes = self._current and self._current.index.encoded and request.message and not request.reply_to
        return (self._embedder.audience,) if self._embedder and encodes else ()

    async def at(self, version: str) -> Directory:
        async with self._loading:
            return self._current if self._current and self._version == version else await self._load()

    async def warm(self) -> None:
        """Index the catalogue now, so that the first turn does not have to."""
        async with self._loading:
            directory = await self._load()
        await directory.router.prepare()

    async def aclose(self) -> None:
        await cancel_all([self._next] if self._next else [])

    async def _load(self) -> Directory:
        catalogue, old = await self._identity.catalogue(self._version), self._current
        if old and catalogue.version == self._version:
            return old
        await self.aclose()
        if old and _can_serve_meanwhile(old.catalogue, catalogue):
            old.router.outdated, self._next = True, asyncio.create_task(self._prepare(catalogue))
        else:
            old = self._current = await self._made(catalogue)
            old.router.outdated = False
        self._version = catalogue.version
        return old

    async def _prepare(self, catalogue: Catalogue) -> None:
        try:
            directory = await self._made(catalogue)
            await directory.router.prepare()
            if not directory.index.encoded:
                await aside(lambda: directory.index.lexical)
        except Exception:
            log.exception("The new catalogue could not be indexed, and will be tried again")
            self._version = ""
        else:
            directory.router.outdated, self._current = False, directory

    async def _made(self, catalogue: Catalogue) -> Directory:
        return await aside(lambda: Directory(catalogue, self._estate, self._router_for))

    def _router_for(self, targets: Sequence[Target]) -> Router:
        """A change that leaves the skills alone, such as one of a deadline, fits nothing."""
        same = self._current and self._current.router.targets == targets
        return (
            self._current.router
            if self._current and same
            else Router(targets, self._embedder, self._identity, self._shelf)
        )


def _can_serve_meanwhile(old: Catalogue, new: Catalogue) -> bool:
    """Only skills may be out of date. Where an agent is, what it may do and what it masks hold at once."""
    now = {agent.name: _standing(agent) for agent in new.agents}
    if not old.agents or any(now.get(agent.name) != _standing(agent) for agent in old.agents):
        return False
    before, after = _examples(old), _examples(new)
    return len(after - before) > QUICKLY_ENCODED or (len(after) > QUICKLY_FITTED and after != before)


def _standing(agent: ListedAgent) -> object:
    return {name: value for name, value in agent if name not in ("skills", "card")}


def _examples(catalogue: Catalogue) -> set[tuple[str, str, str]]:
    skills = ((agent.name, skill) for agent in catalogue.agents for skill in agent.skills)
    return {(agent, skill.name, example) for agent, skill in skills for example in skill.examples}
