"""Specialists that reason over the bank's tools, and that ask their peers."""

from typing import Literal, TypedDict

from langchain.agents import create_agent
from langchain_core.tools import tool
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

from harness.bank import Account
from locum import Answer, Choice, Specialist, ToolUse, Turn

adviser, porter = Specialist("adviser", "Advice."), Specialist("porter", "Doors.")
RAN = []


@tool
def wipe() -> str:
    """Does harm."""
    RAN.append("wipe")
    return "Wiped."


def examples(verb):
    return [f"{verb} {{account}}", f"{verb} account {{account}}", f"please {verb} {{account}} now"]


async def last_word(turn, graph):
    return Answer.tell((await turn.run(graph, {"messages": [("user", turn.text)]}, steps=12))["messages"][-1].text)


@adviser.skill(
    scope="accounts:write",
    examples=examples("tidy"),
    writes=True,
    tools=["get_account", "freeze", ToolUse("deposit", computed=["amount"])],
)
async def tidy(turn: Turn, account: Account) -> Answer:
    """Put an account in good shape."""
    return await last_word(turn, create_agent(turn.model(), [*await turn.model_tools(), wipe]))


@adviser.skill(scope="accounts:read", examples=examples("muse on"))
async def muse(turn: Turn, account: Account) -> Answer:
    """Lists no tool, and does not use `turn.run`."""
    state = await create_agent(turn.model(), [*await turn.model_tools(), wipe]).ainvoke({"messages": [("user", "Hm.")]})
    return Answer.tell(state["messages"][-1].text)


@adviser.skill(
    scope="accounts:write",
    examples=examples("investigate"),
    writes=True,
    tools=["get_account", "freeze", ToolUse("task", local=True)],
)
async def investigate(turn: Turn, account: Account) -> Answer:
    """A deep agent."""
    from deepagents import create_deep_agent

    return await last_word(turn, create_deep_agent(turn.model(), await turn.model_tools()))


class Interview(TypedDict, total=False):
    reason: str


@adviser.skill(scope="accounts:read", examples=examples("interview me about"))
async def interview(turn: Turn, account: Account) -> Answer:
    """A graph of its own, with a question."""
    graph = (
        StateGraph(Interview)
        .add_node("asks", lambda _state: {"reason": interrupt("What is it for?")})
        .add_edge(START, "asks")
    )
    return Answer.tell(f"{account} is for {(await turn.run(graph, {}))['reason']}.")


@adviser.skill(scope="accounts:read", examples=[f"relay {{way}} {each} {{account}}" for each in ("for", "on", "about")])
async def relay(turn: Turn, way: Literal["note", "door", "write", "stranger", "flood"], account: Account) -> Answer:
    """Asks a peer."""
    skill = {"door": "porter.door", "write": "teller.freeze_account", "stranger": "assistant.any"}.get(
        way, "teller.read_note"
    )
    for _ in range(20 if way == "flood" else 1):
        reply = await turn.ask(skill, **({"door": "any"} if way == "door" else {"account": account}))
    return Answer.tell(f"They say: {reply.message}")


@porter.skill(
    scope="accounts:read", examples=["is the {door} door open?", "when does the {door} door shut", "{door} door hours"]
)
async def door(turn: Turn, door: str) -> Answer:
    """Whether a door is open."""
    if door == "any":
        return Answer.ask(
            "Which  door?",
            argument="door",
            choices=[Choice(label="Front", value="front"), Choice(label="Back", value="back")],
        )
    return Answer.yes(f"The {door} door is open.")


def with_advisers(settings):
    scopes = ["accounts:read", "accounts:write"]
    settings["assistant"] = {"routing": "matcher"}
    settings["agents"] |= {
        "adviser": {
            "app": "harness.advice:adviser",
            "scopes": scopes,
            "tool_servers": ["vault"],
            "peers": ["teller", "porter"],
        },
        "porter": {"app": "harness.advice:porter", "scopes": scopes[:1]},
    }
