"""The estate's data while a model plays its users: what it should come to, and putting it back afterwards."""

import fcntl
import pickle
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from sqlalchemy import Connection, Table

from locum.contract.errors import Conflict, InvalidEstate, InvalidInput, LocumError
from locum.estate.addresses import Placement
from locum.estate.file import load_estate
from locum.estate.home import Home, RunRecord
from locum.estate.secrets import DATABASE_URL
from locum.evals import rows
from locum.evals.conversations import EvalConversation, RightAction
from locum.evals.rows import Rows, Share
from locum.launch.apps import named_app
from locum.launch.layout import Layout
from locum.service.database import Database
from locum.tools.checks import parsed
from locum.tools.server import Tool, ToolCall, ToolServer


@dataclass(frozen=True)
class Store:
    database: Database
    tables: list[Table]
    original: Rows

    def put_back(self, share: Share) -> None:
        with self.database.writing() as connection:
            rows.put_back(connection, self.tables, share, share.of(self.original))


@dataclass(frozen=True)
class Stage:
    layout: Layout
    stores: dict[str, Store]
    default_user: str
    owner: str | None
    ignore: Collection[str]
    _unrestored: set[Share] = field(default_factory=set)

    def share(self, conversation: EvalConversation) -> Share:
        """Conversations that have the same share must take turns."""
        if self.owner is None:
            return Share()
        if (value := self._call(conversation).limited_to.get(self.owner)) is None:
            raise InvalidInput(f"`owner: {self.owner}` needs every played user to have a role that is limited to it.")
        return Share(self.owner, value)

    def expected(self, conversation: EvalConversation) -> dict[str, Rows]:
        """What the right actions would leave. They run in a transaction that is rolled back."""
        share, writes = self.share(conversation), [self._write(action) for action in conversation.actions or ()]
        found = {}
        for name, store in self.stores.items():
            with store.database.writing() as connection:
                for number, (database, tool, action) in enumerate(writes, start=1):
                    if database == name:
                        self._apply(number, tool, action, self._call(conversation, connection))
                found[name] = rows.read(connection, store.tables, share)
                connection.rollback()
            for table in store.tables:
                if self.owner and self.owner not in table.c and found[name][table.name] != store.original[table.name]:
                    message = f"The right actions change {table.name}, which has no column {self.owner}"
                    raise InvalidInput(f"{message}; leave `owner` out, so that conversations take turns.")
        return found

    def differences(self, conversation: EvalConversation, expected: dict[str, Rows]) -> list[str]:
        found: list[str] = []
        for name, store in self.stores.items():
            with store.database.reading() as connection:
                got = rows.read(connection, store.tables, self.share(conversation))
            found += rows.differences(store.tables, expected[name], got, self.ignore)
        return found

    @contextmanager
    def borrowed(self, conversation: EvalConversation) -> Iterator[None]:
        """The conversation may change its user's rows until the block ends."""
        self._unrestored.add(share := self.share(conversation))
        try:
            yield
        finally:
            for store in self.stores.values():
                store.put_back(share)
            self._unrestored.discard(share)

    @contextmanager
    def journalled(self, shares: Collection[Share]) -> Iterator[None]:
        """Keep the original rows in a file, for as long as a killed process would leave some changed."""
        journal = _journal(self.layout)
        draft = journal.with_suffix(".draft")
        draft.touch(mode=0o600)
        # A row may hold any type that the database has. Only the home folder's owner can write this file.
        draft.write_bytes(pickle.dumps((list(shares), {name: store.original for name, store in self.stores.items()})))
        draft.replace(journal)
        try:
            yield
        finally:
            if not self._unrestored:
                journal.unlink()

    def _call(self, conversation: EvalConversation, connection: Connection | None = None) -> ToolCall:
        estate, name = self.layout.estate, conversation.user or self.default_user
        roles, attributes = conversation.roles, conversation.attributes
        if not roles:
            if name not in estate.users:
                raise InvalidInput(f"{name} is not a user of {self.layout.file.path}; give roles and attributes.")
            roles, attributes = estate.users[name].roles, estate.users[name].attributes
        if unknown := set(roles) - set(estate.roles):
            raise InvalidInput(f"{min(unknown)} is not a role of {self.layout.file.path}.")
        limits = {key for role in roles for key in estate.roles[role].limited_to}
        return ToolCall(name, {key: value for key, value in attributes.items() if key in limits}, connection)

    def _write(self, action: RightAction) -> tuple[str, Tool, RightAction]:
        found = [
            (entry.database, tool, action)
            for server, entry in self.layout.estate.tool_servers.items()
            if entry.app and entry.database
            for name, tool in named_app(self.layout.file, server, ToolServer).tools.items()
            if tool.writes and action.tool in (name, f"{server}.{name}")
        ]
        if len(found) != 1:
            advice = "write it as server.tool" if found else "name a write of a tool server that the estate runs"
            raise InvalidInput(f"The right action {action.tool} is not one write tool; {advice}.")
        return found[0]

    @staticmethod
    def _apply(number: int, tool: Tool, action: RightAction, call: ToolCall) -> None:
        arguments = parsed(tool, action.arguments)
        try:
            with call.db.begin_nested():
                tool.function(call, **arguments)
        except LocumError as error:
            if action.refusable:
                return
            message = f"Right action {number}, {action.tool}, is refused: {error.message}"
            raise InvalidInput(message, code="action_refused") from None


@contextmanager
def open_stage(home: Home, record: RunRecord, user: str, owner: str | None, ignore: Collection[str]) -> Iterator[Stage]:
    layout = _layout(home, record)
    with _stores(layout) as stores:
        if (journal := _journal(layout)).exists():
            advice = f"run `locum eval restore` to put them back, or delete {journal} to keep them as they are"
            raise Conflict(f"An earlier run was killed, and may have left rows changed; {advice}.", code="unrestored")
        if owner and not any(owner in table.c for store in stores.values() for table in store.tables):
            raise InvalidInput(f"No table has the column {owner}; correct `owner`, or leave it out.")
        yield Stage(layout, stores, user, owner, ignore)


def restore_after_kill(home: Home, record: RunRecord) -> bool:
    layout = _layout(home, record)
    with _stores(layout) as stores:
        if not (journal := _journal(layout)).exists():
            return False
        shares: Sequence[Share]
        shares, originals = pickle.loads(journal.read_bytes())
        for name, store in stores.items():
            for share in shares:
                Store(store.database, store.tables, originals[name]).put_back(share)
        journal.unlink()
    return True


def _layout(home: Home, record: RunRecord) -> Layout:
    if record.file is None:
        raise InvalidEstate(f"An older release started {record.name}; start it again.")
    url = Placement.of_environment().database_url if record.has_database_url else None
    if record.has_database_url and not url:
        raise InvalidEstate(f"The eval reads the databases of {record.name}; set {DATABASE_URL} as it has it.")
    return Layout(load_estate(record.file), home, 0, Placement(database_url=url))


def _journal(layout: Layout) -> Path:
    return layout.home.databases_folder(layout.estate.name) / "before-eval.rows"


@contextmanager
def _stores(layout: Layout) -> Iterator[dict[str, Store]]:
    """Every database that a write can change. One run at a time may hold them."""
    names = {entry.database for entry in layout.estate.tool_servers.values() if entry.writes and entry.database}
    if not names:
        raise InvalidEstate(
            f"No tool server of {layout.estate.name} writes to a database, so script the turns instead."
        )
    with ExitStack() as stack:
        try:
            fcntl.flock(stack.enter_context((layout.home.path / "eval.lock").open("a")), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Conflict(f"Another eval is playing users of {layout.estate.name}; wait until it ends.") from None
        stores = {}
        for name in sorted(names):
            database = stack.enter_context(closing(Database(layout.database(name))))
            with database.reading() as connection:
                tables = rows.tables_of(connection)
                stores[name] = Store(database, tables, rows.read(connection, tables, Share()))
        yield stores
