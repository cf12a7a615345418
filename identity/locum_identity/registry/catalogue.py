"""The catalogue of skills, read from the registered agents' cards."""

import asyncio
import hashlib
import logging
import time

from sqlalchemy import Connection, delete, insert, select

from locum.a2a.card import fetch_card, read_skills
from locum.contract.base import JsonObject
from locum.contract.catalogue import Catalogue, ListedAgent
from locum.contract.errors import LocumError, Unavailable
from locum.service.database import Database
from locum.service.http import AsyncClient
from locum_identity.audit import append
from locum_identity.registry.changes import change
from locum_identity.registry.entries import Agent, Registry
from locum_identity.tables import cards

log = logging.getLogger(__name__)

START_SECONDS = 30
"""How long the agents that start with identity are waited for."""


class Cataloguer:
    """Reads each card once per start. The last good card is stored, so an agent that is down stays listed."""

    def __init__(self, registry: Registry, database: Database, http: AsyncClient) -> None:
        self._registry = registry
        self._database = database
        self._http = http
        self._listed: dict[str, ListedAgent] = {}
        self._awaited = set(registry.agents)
        self._publish()

    async def load(self) -> None:
        stored = await self._database.read(lambda c: c.execute(select(cards.c.agent, cards.c.card)).all())
        for name, card in stored:
            if name in self._registry.agents:
                try:
                    self._listed[name] = _listing(self._registry, self._registry.agents[name], card)
                except LocumError as error:
                    log.info("The stored card of %s no longer fits: %s", name, error.message)
        self._publish()

    async def fetch_all(self) -> None:
        await asyncio.gather(*(self._fetch_until_read(agent) for agent in self._registry.agents.values()))

    async def ready(self) -> None:
        if self._awaited:
            raise Unavailable(f"Waiting for the cards of {', '.join(sorted(self._awaited))}.")

    async def _fetch_until_read(self, agent: Agent) -> None:
        patient_until = time.monotonic() + (START_SECONDS if agent.hosted else 0)
        while True:
            try:
                await self._fetch(agent)
                self._awaited.discard(agent.name)
                return
            except LocumError as error:
                starting = time.monotonic() < patient_until and isinstance(error, Unavailable)
                if not starting and agent.name in self._awaited:
                    log.warning("The card of %s cannot be read: %s", agent.name, error.message)
                    self._awaited.discard(agent.name)
                await asyncio.sleep(0.1 if starting else 2)

    async def _fetch(self, agent: Agent) -> None:
        card = await fetch_card(self._http, agent.url)
        listing = _listing(self._registry, agent, card)
        before, after = (_summary(each) if each else None for each in (self._listed.get(agent.name), listing))

        def store(connection: Connection) -> None:
            connection.execute(delete(cards).where(cards.c.agent == agent.name))
            connection.execute(insert(cards).values(agent=agent.name, card=card, fetched_at=time.time()))
            if before != after:
                append(connection, [change("card", agent.name, before, after)])

        await self._database.write(store)
        self._listed[agent.name] = listing
        self._publish()

    def _publish(self) -> None:
        agents = tuple(self._listed[name] for name in self._registry.agents if name in self._listed)
        missing = tuple(name for name in self._registry.agents if name not in self._listed)
        content = Catalogue(version="", agents=agents, missing=missing)
        version = hashlib.sha256(content.model_dump_json().encode()).hexdigest()[:16]
        self.catalogue = content.model_copy(update={"version": version})


def _listing(registry: Registry, agent: Agent, card: JsonObject) -> ListedAgent:
    """A skill that needs a write scope is routed as a write, whatever its card says."""
    skills = tuple(
        skill.model_copy(update={"writes": True}) if registry.scopes.get(skill.scope) else skill
        for skill in read_skills(card, agent.url)
    )
    return ListedAgent(
        name=agent.name, audience=agent.audience, scopes=tuple(sorted(agent.scopes)), skills=skills, card=card
    )


def _summary(listing: ListedAgent) -> JsonObject:
    return {skill.name: hashlib.sha256(skill.model_dump_json().encode()).hexdigest()[:16] for skill in listing.skills}
