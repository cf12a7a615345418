"""Read an agent's card and decide whether it may be pinned, and pin those that no admin has."""

import asyncio
import logging
import time
from collections.abc import Iterator
from urllib.parse import urlsplit

from sqlalchemy import Connection

from locum.a2a.card import (
    callable_addresses,
    fetch_card,
    for_calling,
    foreign_skills,
    parse_card,
    signer_of,
    typed_skills,
    with_whole_addresses,
)
from locum.contract.errors import InvalidAnswer, InvalidInput, LocumError, Unavailable
from locum.estate.checks.skills import MIN_EXAMPLES, skill_faults, skill_warnings
from locum.estate.config.fields import origin
from locum.estate.config.hosted import AgentEntry
from locum.estate.config.model import Estate
from locum.routing.lessons import confusions
from locum.routing.target import Target
from locum.service.background import aside, cancel_all
from locum.service.http import Pool
from locum_identity.registry import store
from locum_identity.registry.entries import Pin, Registry
from locum_identity.registry.registrar import Registrar

log = logging.getLogger(__name__)

START_SECONDS = 30
"""How long the agents that start with identity are waited for."""
RETRY_SECONDS = 1
ROLLOUT_SECONDS = 600
QUICKLY_COMPARED = 1500
"""With more examples than this, the reply to a change does not wait for them to be compared."""


async def read_card(registrar: Registrar, pool: Pool, entry: AgentEntry, url: str, known: Pin | None = None) -> Pin:
    if not registrar.may_call(url):
        raise InvalidAnswer(f"The estate does not allow the host of {url}.", code="host_not_allowed")
    http = pool.outside if entry.foreign else pool.client
    served = await fetch_card(http, url)
    parsed = (parse_card if entry.foreign else for_calling)(card := with_whole_addresses(served, url))
    for address in callable_addresses(parsed):
        # A user's words and token go to these, so a card may not point them elsewhere.
        beneath = f"{address}/".startswith(f"{url}/") and ".." not in address
        as_private = urlsplit(url).scheme == "http" or address.startswith("https:")
        if not (beneath or (entry.foreign and as_private and registrar.may_call(address))):
            where = "on a host that the estate does not allow" if entry.foreign else f"outside {url}"
            raise InvalidAnswer(f"The card lists an address {where}.", code="host_not_allowed")
    fallback = urlsplit(url)._replace(path="/.well-known/jwks.json").geturl()
    signed_by = await signer_of(
        served,
        http,
        required=entry.jwks_url,
        fallback=fallback,
        allows=lambda keys: keys == entry.jwks_url or origin(keys) == origin(url) or registrar.may_call(keys),
    )
    checked = known.skills if known and not known.foreign else ()
    skills = await aside(lambda: foreign_skills(parsed) if entry.foreign else typed_skills(card, checked))
    return Pin(url=url, foreign=entry.foreign, card=card, skills=skills, signed_by=signed_by)


def card_faults(estate: Estate, name: str, pin: Pin) -> list[str]:
    """`locum check` and `locum up` have looked at the agents that the estate runs itself."""
    return [] if pin.foreign or estate.agents[name].runs_here else list(skill_faults(estate, name, pin.skills))


def admit(estate: Estate, name: str, pin: Pin) -> None:
    if faults := card_faults(estate, name, pin):
        raise InvalidInput(f"The card is refused: {'. '.join(faults[:5])}.", code="card_refused")


def card_warnings(registry: Registry, name: str, pin: Pin, *, quickly: bool) -> Iterator[str]:
    if not pin.foreign:
        yield from skill_warnings(registry.estate, name, pin.skills)
    added = registry.estate.agents[name].examples if name in registry.estate.agents else {}
    for skill in pin.skills if pin.foreign else ():
        if len(skill.examples) + len(added.get(skill.name, ())) < MIN_EXAMPLES:
            yield (
                f"{name}.{skill.name} has fewer than {MIN_EXAMPLES} examples, so requests may not find it. "
                f"Add some with `locum agents examples {name} {skill.name}`."
            )
    for unknown in sorted(set(added) - {skill.name for skill in pin.skills}):
        yield f"{name} has no skill named {unknown}, so the examples for it are not used."
    every = {**registry.pins, name: pin}
    if quickly and sum(len(skill.examples) for each in every.values() for skill in each.skills) > QUICKLY_COMPARED:
        yield f"There are too many examples to compare now. `locum agents show {name}` names skills that are alike."
        return
    targets = [
        Target.of_skill(f"{agent}.{skill.name}", skill) for agent, each in every.items() for skill in each.skills
    ]
    yield from confusions(targets, {f"{name}.{skill.name}" for skill in pin.skills})


def difference(before: Pin | None, after: Pin) -> Iterator[str]:
    old, new = ({skill.name: skill.model_dump() for skill in each.skills} if each else {} for each in (before, after))
    yield from (f"+ skill {name}: {new[name]['description']}" for name in new if name not in old)
    yield from (f"- skill {name}" for name in old if name not in new)
    for name in (name for name in new if name in old):
        yield from _changes(f"skill {name}", old[name], new[name])
    if before:
        yield from _changes("signing key", before.signed_by, after.signed_by)
        was, now = (_rest(each) for each in (before, after))
        yield from _changes("card", was, now)


def _rest(pin: Pin) -> dict[str, object]:
    card = {name: value for name, value in pin.card.items() if name not in ("skills", "signatures", "capabilities")}
    return card | {"streaming": for_calling(pin.card).capabilities.streaming}


def _changes(where: str, old: object, new: object) -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for name in sorted({**old, **new}):
            yield from _changes(f"{where}.{name}", old.get(name), new.get(name))
    elif isinstance(old, list | tuple) and isinstance(new, list | tuple):
        yield from (f"+ {where}: {item}" for item in new if item not in old)
        yield from (f"- {where}: {item}" for item in old if item not in new)
    elif old != new:
        yield f"~ {where}: {'none' if old is None else old} -> {'none' if new is None else new}"


class Pinner:
    def __init__(self, registrar: Registrar, pool: Pool, *, rolling: bool) -> None:
        """`rolling` where replicas are replaced one by one, so that an agent may change a while after identity."""
        self._registrar = registrar
        self._pool = pool
        self._own = self._hosted()
        # A replica that joins others can serve from the cards that they have pinned.
        self._awaited = set(self._due()) - (set(registrar.registry.pins) if rolling else set())
        self._problems: dict[str, str] = {}
        self._started = time.monotonic()
        self._again = [self._started + each for each in range(30, ROLLOUT_SECONDS + 1, 30) if rolling]

    async def ready(self) -> None:
        if waiting := self._awaited & set(self._due()):
            raise Unavailable(f"Waiting for the cards of {', '.join(sorted(waiting))}.")

    async def run(self) -> None:
        reading: dict[str, asyncio.Task[Pin | None]] = {}
        try:
            while True:
                if self._again and time.monotonic() > self._again[0]:
                    self._own, self._again = self._hosted(), self._again[1:]
                reading |= {name: asyncio.create_task(self._read(name)) for name in self._due() if name not in reading}
                await (asyncio.wait(reading.values(), timeout=0.25) if reading else asyncio.sleep(RETRY_SECONDS / 2))
                done = {name: reading.pop(name) for name in list(reading) if reading[name].done()}
                try:
                    await self._pin({name: pin for name, task in done.items() if (pin := task.result())})
                except Unavailable:
                    await asyncio.sleep(RETRY_SECONDS)
                except Exception:
                    log.exception("Cards could not be pinned, and will be read again")
                    await asyncio.sleep(RETRY_SECONDS)
        finally:
            await cancel_all(reading.values())

    def _hosted(self) -> set[str]:
        return {name for name, entry in self._registrar.registry.estate.agents.items() if entry.runs_here}

    def _due(self) -> list[str]:
        registry = self._registrar.registry
        agents = (name for name, entry in registry.estate.agents.items() if not entry.disabled)
        return [name for name in agents if name in self._own or name not in registry.pins]

    async def _read(self, name: str) -> Pin | None:
        registry = self._registrar.registry
        try:
            entry, url = registry.estate.agents[name], registry.addresses[name].url
            pin = await read_card(self._registrar, self._pool, entry, url, registry.pins.get(name))
            admit(registry.estate, name, pin)
        except LocumError as error:
            starting = name in self._own and time.monotonic() < self._started + START_SECONDS
            if starting and isinstance(error, Unavailable):
                await asyncio.sleep(0.1)
                return None
            if self._problems.get(name) != error.message:
                log.warning("The card of %s is not pinned: %s", name, error.message)
            self._problems[name] = error.message
            self._awaited.discard(name)
            await asyncio.sleep(RETRY_SECONDS)
            return None
        return pin

    async def _pin(self, found: dict[str, Pin]) -> None:
        def work(connection: Connection) -> None:
            for name in set(found) & set(self._due()):
                store.put_pin(connection, name, self._registrar.registry.pins.get(name), found[name], "identity")

        if found:
            await self._registrar.catch_up()
        pinned = {name: pin.digest for name, pin in self._registrar.registry.pins.items() if name in found}
        if pinned != {name: pin.digest for name, pin in found.items()}:
            await self._registrar.change(work)
        self._own -= set(found)
        self._awaited -= set(found)
