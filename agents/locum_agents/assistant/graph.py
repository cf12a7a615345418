"""A turn, and its decisions: who plans, what is asked next, whether to look again, and whether to wait for a person."""

from functools import cache
from typing import Any, Literal

from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Send

from locum.plan.model import Pick
from locum_agents.assistant.context import TurnContext
from locum_agents.assistant.execution.chooser import choose
from locum_agents.assistant.execution.waves import consult, schedule, wait
from locum_agents.assistant.planning.matcher import match
from locum_agents.assistant.planning.planner import think
from locum_agents.assistant.reply.result import compose
from locum_agents.assistant.state import Branch, TurnState, was_handed_back
from locum_agents.assistant.turn.recall import recall


@cache
def turn_graph() -> CompiledStateGraph[TurnState, TurnContext, Any, Any]:
    """It holds nothing of any turn: credentials come in the context, and each turn brings its checkpointer."""
    graph = StateGraph(TurnState, context_schema=TurnContext)
    graph.add_node(recall)  # What the thread remembers and waits for.
    graph.add_node(match)  # A plan by rule, or none.
    graph.add_node(think)  # A plan, or its next round, by the chat model.
    graph.add_node(schedule)  # Conditions and sums, and the calls that are ready.
    graph.add_node(consult, input_schema=Branch)  # One call to a specialist.
    graph.add_node(choose, input_schema=Branch)  # One choice among listed items.
    graph.add_node(wait)  # Keep the plan until a person has answered or decided.
    graph.add_node(compose)

    graph.add_edge(START, "recall")
    graph.add_edge("recall", "match")
    graph.add_conditional_edges("match", who_plans)
    graph.add_edge("think", "schedule")
    graph.add_conditional_edges("schedule", what_next, ["consult", "choose", "match", "think", "wait", "compose"])
    graph.add_edge("consult", "schedule")
    graph.add_edge("choose", "schedule")
    graph.add_edge("wait", "compose")
    graph.add_edge("compose", END)
    return graph.compile()


async def who_plans(state: TurnState) -> Literal["schedule", "think"]:
    return "think" if state["plan"].looks_again and not state["plan"].steps else "schedule"


async def what_next(state: TurnState) -> list[Send] | str:
    plan, wave = state["plan"], state["wave"]
    if wave.ready:
        return [
            Send("choose" if isinstance(call.step.work, Pick) else "consult", Branch(call=call, basis=plan.basis))
            for call in wave.ready
        ]
    if was_handed_back(state) or wave.strays:
        return "match"
    if plan.looks_again and not wave.blocked:
        return "think"
    return "wait" if wave.waiting or plan.looks_again else "compose"


def mermaid() -> str:
    return turn_graph().get_graph().draw_mermaid(with_styles=False)
