"""A turn: recall, shortlist, plan, consult in parallel, compose."""

from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Send

from locum_agents.assistant.context import TurnContext
from locum_agents.assistant.nodes.compose import compose
from locum_agents.assistant.nodes.consult import consult
from locum_agents.assistant.nodes.plan import plan
from locum_agents.assistant.nodes.recall import recall
from locum_agents.assistant.nodes.shortlist import shortlist
from locum_agents.assistant.state import Branch, TurnState


def build_graph(checkpointer: BaseCheckpointSaver[Any]) -> CompiledStateGraph[TurnState, TurnContext, Any, Any]:
    graph = StateGraph(TurnState, context_schema=TurnContext)
    graph.add_node(recall)
    graph.add_node(shortlist)
    graph.add_node(plan)
    graph.add_node(consult, input_schema=Branch)
    graph.add_node(compose)

    graph.add_edge(START, "recall")
    graph.add_edge("recall", "shortlist")
    graph.add_edge("shortlist", "plan")
    graph.add_conditional_edges("plan", fan_out, ["consult", "compose"])
    graph.add_edge("consult", "compose")
    graph.add_edge("compose", END)
    return graph.compile(checkpointer)


def fan_out(state: TurnState) -> list[Send] | str:
    plan = state["plan"]
    return [Send("consult", Branch(step=step, basis=plan.basis)) for step in plan.steps] or "compose"
