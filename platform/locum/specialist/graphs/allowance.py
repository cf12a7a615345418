"""Hold a model and a graph to the tools that their skill lists, whatever a framework adds by itself."""

from collections.abc import Collection, Sequence
from contextvars import ContextVar
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool, StructuredTool
from langchain_core.tracers.context import register_configure_hook
from langchain_openai import ChatOpenAI
from pydantic import Field

from locum.contract.errors import Forbidden
from locum.tools.local import GATED


class _Guard(BaseCallbackHandler):
    raise_error = run_inline = True

    def __init__(self, local: Collection[str]) -> None:
        self._local = local

    def on_tool_start(self, serialized: dict[str, Any], *_args: Any, metadata: Any = None, **_kwargs: Any) -> None:
        if (name := serialized.get("name")) not in self._local and (metadata or {}).get(GATED) != name:
            raise Forbidden(f"The model called {str(name)[:64]}, which the skill does not list.", code="tool_denied")


_guard: ContextVar[_Guard | None] = ContextVar("locum_guard", default=None)
register_configure_hook(_guard, inheritable=True)


def guard(local: Collection[str]) -> None:
    """For the rest of this task, subagents included. `local` names the tools that may run in this process."""
    _guard.set(_Guard(local))


class ListedToolsChat(ChatOpenAI):
    """It is not shown a tool that the guard would refuse."""

    local_tools: frozenset[str] = Field(default=frozenset(), exclude=True)

    def bind_tools(self, tools: Sequence[Any], **options: Any) -> Runnable[Any, Any]:
        if shown := [tool for tool in tools if self._shows(tool)]:
            return super().bind_tools(shown, **options)
        if options.get("response_format"):
            return super().bind_tools([], **options | {"tool_choice": None})
        return self.bind(
            **{k: v for k, v in options.items() if k not in ("tool_choice", "parallel_tool_calls", "strict")}
        )

    def _shows(self, tool: object) -> bool:
        if not isinstance(tool, BaseTool):
            return True  # A bare schema, as for structured output. Nothing can run it.
        runs = not isinstance(tool, StructuredTool) or tool.func or tool.coroutine
        return not runs or tool.name in self.local_tools or GATED in (tool.metadata or {})
