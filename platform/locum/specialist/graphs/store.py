"""One user's memories at one agent, as a LangGraph store. No namespace leads to anyone else's."""

import asyncio
import threading
from collections.abc import Iterable

from langgraph.store.base import BaseStore, Item, Op, PutOp, Result
from langgraph.store.memory import InMemoryStore
from pydantic_core import to_jsonable_python

from locum.specialist.memories import Memories


class UserStore(BaseStore):
    def __init__(self, memories: Memories, owner: str, *, dry_run: bool) -> None:
        """A dry run sees what it has put, and stores none of it."""
        self._memories = memories
        self._owner = owner
        self._dry_run = dry_run
        self._unstored: list[PutOp] = []
        self._lock = threading.Lock()

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """As in LangGraph's own stores, a batch's reads do not see its writes."""
        ops = list(ops)
        with self._lock:
            reads: list[Op] = [op for op in ops if not isinstance(op, PutOp)]
            found = iter(self._read(reads) if reads else ())
            for op in (op for op in ops if isinstance(op, PutOp)):
                if self._dry_run:
                    self._unstored.append(op)
                else:
                    self._memories.put(self._owner, op.namespace, op.key, to_jsonable_python(op.value))
        return [None if isinstance(op, PutOp) else next(found) for op in ops]

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await asyncio.to_thread(self.batch, ops)

    def _read(self, ops: list[Op]) -> list[Result]:
        """A user's memories are few, so LangGraph's own store does the searching."""
        stored, view = {(each.namespace, each.key): each for each in self._memories.of(self._owner)}, InMemoryStore()
        view.batch([*(PutOp(each.namespace, each.key, each.value) for each in stored.values()), *self._unstored])
        results = view.batch(ops)
        for item in (item for result in results for item in (result if isinstance(result, list) else [result])):
            if isinstance(item, Item) and (known := stored.get((item.namespace, item.key))):
                item.created_at, item.updated_at = known.created_at, known.updated_at
        return results
