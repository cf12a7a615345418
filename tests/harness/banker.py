"""A specialist that holds the conversation, over the bank's tools."""

from langchain.agents import create_agent

from harness.advice import last_word
from locum import Answer, Specialist, Turn

banker = Specialist("banker", "Personal banking.")


@banker.skill(
    scope="accounts:write",
    examples=["talk to my banker", "I want my banker", "get me my banker"],
    tools=["deposit", "freeze"],
    writes=True,
    holds=True,
)
async def chat(turn: Turn) -> Answer:
    """Talk things over."""
    return await last_word(turn, create_agent(turn.model(), await turn.model_tools()))
