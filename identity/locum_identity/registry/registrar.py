"""The registry as it stands, and the one way to change it."""

import math
import threading
from collections.abc import Callable
from datetime import UTC, datetime
from typing import NamedTuple, TypeVar

from pydantic import ValidationError
from sqlalchemy import Connection, select, update

from locum.contract.errors import Conflict, InvalidEstate, InvalidInput, Unavailable
from locum.estate.checks.rules import registry_faults
from locum.estate.config.model import Estate
from locum.estate.home import derive_secret
from locum.service.background import aside
from locum.service.database import Database
from locum.service.setup import Setup
from locum_identity.approvals import store as approvals
from locum_identity.registry import store
from locum_identity.registry.derived import derived_registry, may_call
from locum_identity.registry.entries import Person, Pin, Registry
from locum_identity.signin.sessions import recently_ended
from locum_identity.signin.tenures import Tenures
from locum_identity.tables import counters, pins, secrets
from locum_identity.tokens.keys import add_key, load_keys
from locum_identity.tokens.signer import Signer

T = TypeVar("T")

_COUNTER = counters.c.name == "registry"
_REVISION = select(counters.c.value).where(_COUNTER)


class Snapshot(NamedTuple):
    registry: Registry
    signer: Signer
    rows: store.Rows


class Registrar:
    """Requests read a snapshot in memory. A change builds the next one, in its own transaction."""

    def __init__(self, setup: Setup, database: Database) -> None:
        self._setup = setup
        self._database = database
        self.starts_agents = not setup.apart
        """False where the services are deployed apart, and each is given its secret by the operator."""
        self._pins: dict[str, Pin] = {}
        self._installing = threading.Lock()
        try:
            with database.writing() as connection:
                _next_revision(connection)
                if not load_keys(connection):
                    add_key(connection)
                store.take_file(connection, setup.estate)
                self.snapshot = self._load(connection)
                self.has_sealed = approvals.seal_older(connection, self.registry.seal) > 0
                approvals.follow_rules(connection, self.registry)
        except (Conflict, InvalidInput) as error:
            raise InvalidEstate(
                f"The file's changes do not fit those made through the admin API. {error.message} "
                "Start with the file as it was, and change that entry first."
            ) from None

    @property
    def registry(self) -> Registry:
        return self.snapshot.registry

    @property
    def signer(self) -> Signer:
        return self.snapshot.signer

    def sealing_secret(self, agent: str) -> str:
        return derive_secret(self._setup.secret, f"the seal of {agent} tasks")

    def held_since(self, person: Person) -> str:
        """What the audit log says of their name before this moment is about someone else."""
        added_at = self.snapshot.rows["users", person.id].added_at if person.uid != person.id else 0
        return datetime.fromtimestamp(added_at, UTC).isoformat(timespec="milliseconds")

    def may_call(self, url: str) -> bool:
        return may_call(self._setup.estate, self._setup.addresses, url)

    def estate_with(self, changed: store.Rows) -> Estate:
        """The estate as it would be."""
        return _sound(store.estate_of(self._setup.estate, {**self.snapshot.rows, **changed}))

    async def change(self, work: Callable[[Connection], T], check: Callable[[Registry], None] | None = None) -> T:
        return await aside(lambda: self.change_now(work, check))

    def change_now(self, work: Callable[[Connection], T], check: Callable[[Registry], None] | None = None) -> T:
        """Nothing is stored if the registry would be unsound, or if `check` raises on it."""
        with self._database.writing() as connection:
            _next_revision(connection)
            result = work(connection)
            snapshot = self._load(connection)
            if check:
                check(snapshot.registry)
            if _deciding(snapshot.registry) != _deciding(self.registry):
                approvals.follow_rules(connection, snapshot.registry)
        self._install(snapshot)
        return result

    async def catch_up(self) -> None:
        """Another replica may have made a change, and that must hold for the very next request."""

        def look(connection: Connection) -> None:
            if _revision(connection) > self.registry.revision:
                try:
                    self._install(self._load(connection))
                except (Conflict, ValidationError):
                    raise Unavailable("The registry no longer fits this replica's locum.yaml; replace it.") from None

        await self._database.read(look)

    def _install(self, snapshot: Snapshot) -> None:
        with self._installing:
            self.snapshot = max(self.snapshot, snapshot, key=lambda each: each.registry.revision)

    def _load(self, connection: Connection) -> Snapshot:
        setup, rows = self._setup, store.rows(connection)
        revision = _revision(connection)
        issued = {
            each.name: {each.previous or each.hash: each.previous_until or 0, each.hash: math.inf}
            for each in connection.execute(select(secrets).where(secrets.c.kind == "agents"))
        }
        estate = _sound(store.estate_of(setup.estate, rows))
        cards, tenures = self._read_pins(connection), Tenures.load(connection)
        registry = derived_registry(
            estate, setup.addresses, setup.secret, revision=revision, secrets=issued, pins=cards, tenures=tenures
        )
        signer = Signer(setup.url, load_keys(connection), revision, recently_ended(connection), tenures)
        return Snapshot(registry, signer, rows)

    def _read_pins(self, connection: Connection) -> dict[str, Pin]:
        """Cards are large, so only those that have changed are read."""
        found, known = {}, self._pins
        for agent, version in connection.execute(select(pins.c.agent, pins.c.version)).all():
            stored = select(pins.c.pin).filter_by(agent=agent)
            same = agent in known and known[agent].digest == version
            found[agent] = known[agent] if same else Pin.model_validate(connection.scalar(stored))
        self._pins = found
        return found


def _deciding(registry: Registry) -> object:
    return list(registry.estate.rules.items()), registry.writes


def _revision(connection: Connection) -> int:
    return int(connection.execute(_REVISION).scalar_one())


def _next_revision(connection: Connection) -> None:
    connection.execute(update(counters).where(_COUNTER).values(value=counters.c.value + 1))


class InvalidEntry(Conflict):
    def __init__(self, where: str, what: str) -> None:
        super().__init__(f"That would leave a fault in {where}: {what}{'' if what.endswith('?') else '.'}")
        self.where = where


def _sound(estate: Estate) -> Estate:
    for place, what in registry_faults(estate):
        raise InvalidEntry(".".join(part for part in place if isinstance(part, str)), what)
    return estate
