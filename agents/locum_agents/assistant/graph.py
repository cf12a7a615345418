"""A turn: recall, shortlist, plan, consult in parallel for as long as steps become ready, compose."""

from functools import cache
from typing import Any

from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Send

from locum_agents.assistant.context import TurnContext
from locum_agents.assistant.nodes.compose import compose
from locum_agents.assistant.nodes.consult import consult
from locum_agents.assistant.nodes.plan import plan
from locum_agents.assistant.nodes.recall import recall
from locum_agents.assistant.nodes.shortlist import shortlist
from locum_agents.assistant.progress import by_step, ready
from locum_agents.assistant.state import Branch, TurnState


@cache
def turn_graph() -> CompiledStateGraph[TurnState, TurnContext, Any, Any]:
    """It holds nothing of any turn: credentials come in the context, and each turn brings its checkpointer."""
    graph = StateGraph(TurnState, context_schema=TurnContext)
    graph.add_node(recall)
    graph.add_node(shortlist)
    graph.add_node(plan)
    graph.add_node(consult, input_schema=Branch)
    graph.add_node(gather)
    graph.add_node(compose)

    graph.add_edge(START, "recall")
    graph.add_edge("recall", "shortlist")
    graph.add_edge("shortlist", "plan")
    graph.add_conditional_edges("plan", fan_out, ["consult", "compose"])
    graph.add_edge("consult", "gather")
    graph.add_conditional_edges("gather", fan_out, ["consult", "compose"])
    graph.add_edge("compose", END)
    return graph.compile()


async def gather(state: TurnState) -> TurnState:
    """Where the branches meet, so that the next steps see all of their answers."""
    return {}


async def fan_out(state: TurnState) -> list[Send] | str:
    plan, answers = state["plan"], by_step(state["plan"], state["answers"])
    branches = (
        Branch(step=s, basis=plan.basis, earlier={n: answers[n] for n in s.after}) for s in ready(plan, answers)
    )
    return [Send("consult", branch) for branch in branches] or "compose"


def mermaid() -> str:
    return turn_graph().get_graph().draw_mermaid(with_styles=False)
