"""A graph's checkpoints travel in its task's memo, so that they are stored in the same write that parks it."""

from base64 import b64decode, b64encode
from collections import defaultdict
from typing import Any

from langgraph.checkpoint.memory import InMemorySaver


def dumped(saver: InMemorySaver) -> list[tuple[str, str]]:
    saved = sorted(saver.list(None), key=lambda each: each.checkpoint["id"])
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
