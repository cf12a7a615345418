"""Opt in by naming an OpenAI-compatible server: LOCUM_TEST_MODEL_URL=http://127.0.0.1:8080/v1, and LOCUM_TEST_MODEL."""

import os
from typing import Literal

import pytest
from pydantic import BaseModel, Field

from harness.llm import alias, llm_estate

URL = os.environ.get("LOCUM_TEST_MODEL_URL")


class Fruit(BaseModel):
    name: str = Field(max_length=20)
    colour: Literal["red", "yellow", "green"]


@pytest.mark.skipif(not URL, reason="opt-in: set LOCUM_TEST_MODEL_URL")
def test_a_real_models_streamed_reply_keeps_to_its_schema(tmp_path):
    model = alias(URL, os.environ.get("LOCUM_TEST_MODEL", "model"), warm=True)
    settings = {
        "models": {"chat": model},
        "guards": {"cards": "redact"},
        "limits": {"a": {"per": "turn", "tokens": 9000}},
    }
    asked = {"model": "chat", "messages": [{"role": "user", "content": "Describe a banana as JSON."}], "max_tokens": 80}
    with llm_estate(tmp_path, lambda _url: settings) as llm, llm.client() as client:
        with client.chat.completions.stream(
            **asked, response_format=Fruit, temperature=0, stream_options={"include_usage": True}
        ) as stream:
            pieces = [event.delta for event in stream if event.type == "content.delta" and event.delta]
            reply = stream.get_final_completion()
        total = llm.usage()["total"]
    print(pieces)
    assert (len(pieces) > 3, reply.choices[0].message.parsed) == (True, Fruit.model_validate_json("".join(pieces)))
    assert (total["estimated"], total["output_tokens"]) == (0, reply.usage.completion_tokens)
