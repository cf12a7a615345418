"""What a thread keeps of its foreign agents: the context that each one named, and the files that they sent."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress

from sqlalchemy import Connection, delete, insert, select
from sqlalchemy.exc import IntegrityError

from locum.a2a.foreign import SentFile
from locum.contract.errors import NotFound
from locum.contract.turn import FileLink
from locum.service.database import Database
from locum_agents.assistant.store.tables import contexts, files, threads


class ForeignStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def context(self, thread_id: str, agent: str) -> str | None:
        query = select(contexts.c.context_id).filter_by(thread_id=thread_id, agent=agent)
        found: str | None = await self._database.read(lambda connection: connection.scalar(query))
        return found

    async def keep(
        self, thread_id: str, agent: str, context_id: str | None, sent: Sequence[SentFile]
    ) -> tuple[FileLink, ...]:
        """A file's id follows from its thread and its content, so a turn that is taken up again stores it once."""
        by_id = {
            hashlib.sha256(f"{thread_id}\0{each.name}\0".encode() + each.content).hexdigest()[:32]: each
            for each in sent
        }

        def store(connection: Connection) -> None:
            if context_id:
                connection.execute(delete(contexts).filter_by(thread_id=thread_id, agent=agent))
                connection.execute(insert(contexts), {"thread_id": thread_id, "agent": agent, "context_id": context_id})
            for key, each in by_id.items():
                connection.execute(delete(files).filter_by(id=key))
                connection.execute(insert(files), {"id": key, "thread_id": thread_id, **vars(each)})

        with suppress(IntegrityError):  # The thread has been erased.
            await self._database.write(store, thread_id)
        return tuple(FileLink(id=key, name=each.name, size=len(each.content)) for key, each in by_id.items())

    async def file(self, owner: str, file_id: str) -> SentFile:
        query = select(files.c.name, files.c.media_type, files.c.content).join(threads)
        theirs = query.where(files.c.id == file_id, threads.c.owner == owner)
        if (row := await self._database.read(lambda connection: connection.execute(theirs).first())) is None:
            raise NotFound("You have no such file. It is deleted with its thread.")
        return SentFile(*row)
