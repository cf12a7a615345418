"""Run a skill's graph, from its start or from where it stopped."""

from base64 import b64decode, b64encode
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import CheckpointTuple
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphRecursionError
from langgraph.graph import StateGraph
from langgraph.pregel import Pregel
from langgraph.store.base import BaseStore
from langgraph.types import Command, Durability, Interrupt

from locum.contract.answer import Reply
from locum.contract.errors import InvalidAnswer, LocumError
from locum.specialist.graphs.allowance import guard
from locum.specialist.graphs.toolbox import HANDS_BACK, WRITE, Toolbox, fenced
from locum.specialist.memos import Asking, HandingBack, Kept

_NO_REPLY = "(The user did not answer this.)"
_NEWS = "This note is not from the user. Proposals of yours that were pending have ended:"

Graph = Pregel[Any, Any, Any, Any]


def dumped(saver: InMemorySaver) -> list[tuple[str, str]]:
    saved = sorted(_needed(saver), key=lambda each: each.checkpoint["id"])
    whole = (
        {
            "config": each.parent_config or {"configurable": {**each.config["configurable"], "checkpoint_id": None}},
            "checkpoint": each.checkpoint,
            "metadata": each.metadata,
            "writes": each.pending_writes or [],
        }
        for each in saved
    )
    return [(kind, b64encode(content).decode()) for kind, content in map(saver.serde.dumps_typed, whole)]


def _needed(saver: InMemorySaver) -> Iterator[CheckpointTuple]:
    """The latest of each graph, and of each subgraph that can still go on."""
    latest: dict[tuple[str, str], CheckpointTuple] = {}
    for saved in sorted(saver.list(None), key=lambda saved: saved.checkpoint["id"]):
        place = saved.config["configurable"]
        latest[place["thread_id"], place["checkpoint_ns"]] = saved
    for (thread, namespace), last in latest.items():
        # A subgraph's namespace is `node:task`, unless it keeps a history of its own.
        task = namespace.partition("|")[0].partition(":")[2]
        if not task or any(task == write[0] for write in latest[thread, ""].pending_writes or ()):
            yield from _with_ancestors(saver, last)


def _with_ancestors(saver: InMemorySaver, saved: CheckpointTuple) -> Iterator[CheckpointTuple]:
    """A channel that stores only its changes is rebuilt from those before, back to its last whole value."""
    yield saved
    counted = saved.metadata.get("counters_since_delta_snapshot") or {}
    partial = {channel for channel in counted if channel in saved.checkpoint["channel_versions"]}
    while (partial := partial - set(saved.checkpoint["channel_values"])) and saved.parent_config:
        if (parent := saver.get_tuple(saved.parent_config)) is None:
            return
        yield (saved := parent)


def restored(dump: list[tuple[str, str]]) -> InMemorySaver:
    saver = InMemorySaver()
    for each in (saver.serde.loads_typed((kind, b64decode(content))) for kind, content in dump):
        checkpoint, by_task = each["checkpoint"], defaultdict[str, list[tuple[str, Any]]](list)
        config = saver.put(each["config"], checkpoint, each["metadata"], checkpoint["channel_versions"])
        for task_id, channel, value in each["writes"]:
            by_task[task_id].append((channel, value))
        for task_id, writes in by_task.items():
            saver.put_writes(config, writes, task_id)
    return saver


@dataclass
class Reasoning:
    toolbox: Toolbox
    kept: Kept
    store: BaseStore
    _runs: int = 0

    @cached_property
    def _saver(self) -> InMemorySaver:
        return restored(self.kept.checkpoints)

    @property
    def _step_by_step(self) -> bool:
        """A conversation goes on from its last whole message, since its new one would be given to it again."""
        return self.toolbox.skill.schema.long_running and not self.toolbox.skill.schema.holds

    def so_far(self) -> list[tuple[str, str]]:
        return dumped(self._saver) if self._step_by_step else self.kept.checkpoints

    async def run(self, graph: Any, given: object, steps: int, context: object) -> Any:
        guard(self.toolbox.skill.local_tools)
        self._runs += 1
        thread, kept = str(self._runs), self.kept
        config: RunnableConfig = {"configurable": {"thread_id": thread}, "recursion_limit": steps}
        compiled: Graph = graph.compile() if isinstance(graph, StateGraph) else graph
        compiled = compiled.copy({"checkpointer": self._saver, "store": compiled.store or self.store})
        try:
            if await self._saver.aget_tuple(config) and kept.heard.get(thread, 0) == kept.number:
                asked = {stop.id for stop in await _stops(compiled, config)}
                replies = {key: said for key, said in kept.replies.items() if key in asked and key == kept.waiting}
                given = Command(resume=replies) if replies else None
            else:
                await self._catch_up(compiled, config, context)
                given = self._with_news(given)
            durability: Durability = "sync" if self._step_by_step else "exit"
            state = await compiled.ainvoke(given, config, context=context, durability=durability)
        except GraphRecursionError:
            raise LocumError(f"The skill gave up after {steps} steps.", code="step_limit") from None
        stops = await _stops(compiled, config)
        kept.checkpoints, kept.heard[thread] = dumped(self._saver), kept.number
        for stop in sorted(stops, key=lambda stop: _has(stop, HANDS_BACK)):
            if _has(stop, WRITE):
                raise await self.toolbox.proposing(stop.value[WRITE], stop.value["arguments"])
            if _has(stop, HANDS_BACK):
                raise HandingBack
            if not isinstance(stop.value, str) or not stop.value:
                raise InvalidAnswer("A graph's own interrupt must be the text of a question for the user.")
            raise Asking(stop.id, Reply(message=stop.value, needs_the_user=True))
        return state

    async def _catch_up(self, graph: Graph, config: RunnableConfig, context: object) -> None:
        """Finish the one step that an earlier message left open, so that each of the model's calls has its result.

        The new message then follows as the user's own, where inside a tool's result it would be untrusted.
        """
        self.toolbox.catching_up = True
        try:
            for _ in range(config["recursion_limit"]):
                if not (stops := await _stops(graph, config)):
                    return
                questions = {stop.id: _NO_REPLY for stop in stops if isinstance(stop.value, str)}
                given: Command[Any] | None = Command(resume=questions) if questions else None
                await graph.ainvoke(given, config, context=context, durability="exit", interrupt_after="*")
        finally:
            self.toolbox.catching_up = False

    def _with_news(self, given: object) -> object:
        if not (self.kept.news and isinstance(given, dict) and "messages" in given):
            return given
        messages = given["messages"] if isinstance(given["messages"], list) else [given["messages"]]
        return given | {"messages": [("user", f"{_NEWS}\n{fenced('approvals', self.kept.news)}"), *messages]}


async def _stops(graph: Graph, config: RunnableConfig) -> tuple[Interrupt, ...]:
    return (await graph.aget_state(config)).interrupts


def _has(stop: Interrupt, key: str) -> bool:
    return isinstance(stop.value, dict) and key in stop.value
