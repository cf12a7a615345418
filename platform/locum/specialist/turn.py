"""What a skill is given."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo

from locum.contract.answer import HANDED_BACK, Answer, Reply
from locum.contract.base import JsonObject
from locum.contract.errors import InvalidEstate, LocumError
from locum.llm.failures import model_errors
from locum.specialist.conversation import Conversation
from locum.specialist.memories import Memories
from locum.specialist.peers import Peers
from locum.specialist.skill import Skill
from locum.tools.client import Tools

# These take a second to import, and most skills need none of them.
if TYPE_CHECKING:
    from langchain_core.tools import BaseTool
    from langchain_openai import ChatOpenAI
    from langgraph.store.base import BaseStore

    from locum.specialist.graphs.runner import Reasoning


@dataclass(frozen=True)
class Turn:
    id: str
    user: str
    text: str
    """The user's own words for this step."""
    tools: Tools
    progress: Callable[[str], None]
    """Tell whoever is waiting what the skill is doing."""
    notes: JsonObject
    """Kept if the task parks, through a conversation, and for a long task if its process dies.

    The skill then runs again, and can go on from them.
    """
    _skill: Skill = field(repr=False)
    _peers: Peers = field(repr=False)
    _running: ExitStack = field(repr=False)
    _conversation: Conversation = field(repr=False)
    _memories: Memories = field(repr=False)
    offset: int = 0
    """For a skill that gives a list in pages: how many items the user has had already."""
    timezone: ZoneInfo = field(default_factory=lambda: ZoneInfo("UTC"))
    """The user's."""

    @property
    def user_id(self) -> str:
        """Unlike `user`, which is their name, nobody else is ever given it."""
        return self._peers.credentials.caller.user

    @property
    def today(self) -> date:
        """In the user's time zone."""
        return datetime.now(self.timezone).date()

    @property
    def has_model(self) -> bool:
        return self._peers.registration.chat is not None

    @property
    def store(self) -> "BaseStore":
        """A LangGraph store of this user's at this agent, which lasts across threads. `run` gives it to its graph."""
        return self._store

    @cached_property
    def _store(self) -> "BaseStore":
        from locum.specialist.graphs.store import UserStore

        return UserStore(self._memories, self.user_id, dry_run=self._peers.credentials.dry_run)

    def model(self, name: str | None = None, **options: Any) -> "ChatOpenAI":
        """A chat model that calls the LLM endpoint as this user: the agent's default, or the one named.

        `options` are those of `ChatOpenAI`, such as `temperature`. Use its async methods.
        """
        from locum.llm.chat import chat_model
        from locum.specialist.graphs.allowance import ListedToolsChat, guard

        if (endpoint := self._peers.registration.chat) is None:
            raise LocumError("No chat model is configured for this agent.", code="model_unavailable")
        self._running.enter_context(model_errors())
        guard(local := self._skill.local_tools)
        options |= {"local_tools": local, **({"model": name} if name else {})}
        return chat_model(endpoint, self._peers.pool, self._peers.credentials, ListedToolsChat, **options)

    async def model_tools(self) -> list["BaseTool"]:
        """The tools that the skill lists, for a model to call. Each call passes the gate."""
        return await self._reasoning.toolbox.model_tools()

    async def run(self, graph: Any, given: object, *, steps: int = 25, context: object = None) -> Any:
        """Run a LangGraph graph on its input, and return its last state.

        If it calls a write tool, or interrupts with a question, the task parks. At `resume` or at the reply the
        skill runs again from its top, and this call takes the graph up where it stopped. In a skill that holds
        the conversation, each new message's input is added to what the graph has so far.
        """
        with model_errors():
            return await self._reasoning.run(graph, given, steps, context)

    async def ask(self, skill: str, /, **arguments: object) -> Reply:
        """Ask a read skill of one of the agent's `peers`, written as `agent.skill`, as this user."""
        return await self._peers.ask(skill, arguments)

    @property
    def ended_proposals(self) -> list[JsonObject]:
        """In a conversation: those that have ended since the message before, each with its `state` and `message`."""
        return self._conversation.kept.news

    def hand_back(self) -> Answer[Any]:
        """Stop holding the conversation. Return this to leave the message to the assistant, or answer it yourself."""
        if not self._skill.schema.holds:
            raise InvalidEstate(f"{self._skill.schema.name} hands back, so it needs holds=True.")
        self._conversation.kept.handed_back = True
        return Answer.unknown("I leave that to the assistant.", reason=HANDED_BACK)

    def _checkpoints(self) -> list[tuple[str, str]]:
        """Where its graphs would go on from, if the process died now."""
        return self._reasoning.so_far() if "_reasoning" in vars(self) else self._conversation.kept.checkpoints

    @cached_property
    def _reasoning(self) -> "Reasoning":
        from locum.specialist.graphs.runner import Reasoning
        from locum.specialist.graphs.toolbox import Toolbox

        kept = self._conversation.kept
        return Reasoning(Toolbox(self._skill, self.tools, kept, self._conversation), kept, self.store)
