"""A chat model that gives the replies which a large one once gave.

A reply is found by what its request was about, and not by the prompt's whole text, so that rewording a prompt keeps
the recording. With LOCUM_RECORD_FROM set to an endpoint's URL, that endpoint is asked, and the recording is replaced.
"""

import hashlib
import json
import os
import re
from contextlib import contextmanager

import httpx

from harness.llm import alias
from locum.testing import scripted_model

SOURCE = os.environ.get("LOCUM_RECORD_FROM")
PATIENT = {"model_seconds": 850, "turn_seconds": 880, "deadline_seconds": 850}


def subject_of(body):
    system, *rest = (str(each.get("content")) for each in body["messages"])
    if system.startswith("You plan"):
        thread, _, steps = rest[0].partition("# Your steps so far")
        said = re.findall(r"^User: .*|(?<=# The message\n).*|(?<=their own records: ).*", thread, re.MULTILINE)
        kind, about = "plan", [said, re.findall(r"^(\w+): ", steps, re.MULTILINE), len(rest)]
    elif system.startswith("You play a person"):
        kind, about = "play", [system.rpartition("Your instructions:")[2], rest[0].count("You: {"), len(rest)]
    elif system.startswith("Join"):
        kind, about = (
            "compose",
            rest[0].partition("<answers>")[0].strip()
            or [system.rpartition("language")[2], re.findall(r"\d+", rest[0])[:3]],
        )
    else:
        kind, about = "choose" if system.startswith("You pick") else "reason", [rest[0], len(rest)]
    return f"{kind} {hashlib.sha256(json.dumps(about).encode()).hexdigest()[:12]}"


@contextmanager
def recorded_model(path):
    """Yields the settings of a gateway that serves it."""
    replies = (
        {} if SOURCE else {(line := json.loads(each))["to"]: line["reply"] for each in path.read_text().splitlines()}
    )

    async def reply(body):
        if (subject := subject_of(body)) not in replies and SOURCE:
            asked = {name: value for name, value in body.items() if not name.startswith("stream")}
            async with httpx.AsyncClient(timeout=None, verify=SOURCE.startswith("https")) as client:
                message = (await client.post(f"{SOURCE}/chat/completions", json=asked)).json()["choices"][0]["message"]
            replies.setdefault(
                subject, {name: message[name] for name in ("content", "tool_calls") if message.get(name)}
            )
        return replies.get(subject, {"content": "No reply was recorded."})

    with scripted_model() as model:
        model.always(reply)
        yield {"models": {"chat": alias(model.url, retries=0, first_token_seconds=850)}}
    if SOURCE:
        lines = (
            json.dumps({"to": subject, "reply": replies[subject]}, ensure_ascii=False) for subject in sorted(replies)
        )
        path.write_text("\n".join(lines) + "\n")
