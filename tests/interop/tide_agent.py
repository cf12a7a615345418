"""An agent of Pydantic AI, behind that framework's own A2A server. Usage: python tide_agent.py PORT"""

import sys

import uvicorn
from fasta2a.pydantic_ai import agent_to_a2a
from pydantic_ai import Agent
from pydantic_ai.messages import ModelResponse, TextPart, ThinkingPart
from pydantic_ai.models.function import FunctionModel


def reply(messages, _info):
    return ModelResponse([ThinkingPart("I ought to look."), TextPart(f"High tide is at noon. ({len(messages)})")])


async def stream(messages, _info):
    for word in reply(messages, None).parts[1].content.split(" "):
        yield f"{word} "


port = int(sys.argv[1])
examples = ["when is high tide", "what time is low tide", "show the tide table"]
skill = {"id": "tides", "name": "Tides", "description": "Tide times.", "tags": ["sea"], "examples": examples}
skill |= {"input_modes": ["text/plain"], "output_modes": ["text/plain"]}
app = agent_to_a2a(Agent(FunctionModel(reply, stream_function=stream)), url=f"http://127.0.0.1:{port}", skills=[skill])
uvicorn.run(app, host="127.0.0.1", port=port, log_level="warning")
