"""A graph's checkpoints travel in its task's memo, so that they are stored in the same write that parks it."""

from base64 import b64decode, b64encode
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from langgraph.checkpoint.base import CheckpointTuple
from langgraph.checkpoint.memory import InMemorySaver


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
