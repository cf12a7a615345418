"""The Berkeley Function Calling Leaderboard's requests for several calls, with the right calls replayed."""

import asyncio
import json
import re

import pytest
import yaml

from harness.backends import running_estate
from harness.llm import alias
from harness.needs import shared_data
from locum.contract.answer import Reply
from locum.contract.skill import SkillSchema
from locum.testing import FakePeer, mocked_network, scripted_model

TYPES = {"dict": "object", "float": "number", "tuple": "array"}
GENERIC = 35
REFUSED = {
    21: "is not of type 'array'",  # The answer gives a variable's name for a list.
    26: "has no argument type",
    94: "is not of type 'integer'",  # The schema wants integers, and the request sorts fruit.
}


def as_json_schema(value):
    if not isinstance(value, dict):
        return value
    schema = {key: as_json_schema(item) for key, item in value.items()}
    if isinstance(kind := schema.get("type"), str):
        schema["type"] = TYPES.get(kind, kind)
    return {key: item for key, item in schema.items() if (key, item) != ("type", "any")}


def first_of(options):
    """The answers list each argument's acceptable values, where "" means that it may be left out."""

    def plain(value):
        if isinstance(value, dict):
            return first_of(value)
        return [plain(item) for item in value] if isinstance(value, list) else value

    return {name: plain(values[0]) for name, values in options.items() if values and values[0] != ""}


def skill_name(name):
    return re.sub(r"\W", "_", name).lower()[:50]


@pytest.mark.long
@pytest.mark.measure
def test_the_plans_validate_and_run_in_parallel_with_their_arguments_intact(tmp_path):
    cases, answers = (
        [json.loads(line) for line in (shared_data("bfcl") / f"parallel_multiple{part}.jsonl").read_text().splitlines()]
        for part in ("", ".answers")
    )
    refused = {}
    with mocked_network() as network, scripted_model() as model:
        peers = {}
        for number, case in enumerate(cases):
            described = [
                (skill_name(f["name"]), f["description"], as_json_schema(f["parameters"])) for f in case["function"]
            ]
            skills = [
                SkillSchema(
                    name=n, description=d, scope="any", examples=(d, f"Please: {d}", f"{d} Now."), arguments=a, facts={}
                )
                for n, d, a in described
            ]
            peers[f"a{number}"] = FakePeer(network, f"https://a{number}.test", skills)
        estate = {
            "name": "bfcl",
            "development": True,
            "gateway": {"encoder": {"folder": "none"}, "models": {"chat": alias(model.url)}},
            "assistant": {"routing": "model", "planner": "tools", "compose": "template", "deadline_seconds": 20},
            "scopes": {"any": "Any."},
            "roles": {"all": {"scopes": ["any", "locum:admin"]}},
            "users": {"ada": {"roles": ["all"]}},
            "agents": {name: {"url": f"https://{name}.test", "scopes": ["any"]} for name in peers},
        }
        (tmp_path / "locum.yaml").write_text(yaml.safe_dump(estate))
        with running_estate(tmp_path, tmp_path / "home") as running:
            for number, (case, answer, (agent, peer)) in enumerate(zip(cases, answers, peers.items(), strict=True)):
                if number == GENERIC:
                    assert "takes any URL" in running.administer("GET", f"/v1/agents/{agent}")["problem"]
                    continue
                calls = [
                    (skill_name(name), first_of(given))
                    for call in answer["ground_truth"]
                    for name, given in call.items()
                ]
                calls = [call for place, call in enumerate(calls) if call not in calls[:place]]
                all_asked = asyncio.Barrier(len(calls))

                async def answer_once_all_are_asked(_received, all_asked=all_asked):
                    await all_asked.wait()
                    return Reply(message="Done.")

                for _ in calls:
                    peer.does(answer_once_all_are_asked)
                model.calls(*((f"{agent}__{name}", given) for name, given in calls))
                result = running.ask(case["question"][0][0]["content"], focus=agent)
                if result.usage.chat_calls == 2:
                    refused[number] = model.received[-1].body["messages"][-1]["content"].split(" Give the whole")[0]
                    continue
                got = [(each.call.skill, each.call.arguments) for each in peer.received]
                assert (result.status, len(got), [call for call in calls if call not in got]) == (
                    "answered",
                    len(calls),
                    [],
                ), number
    assert len(cases) == 200
    assert refused.keys() == REFUSED.keys()
    assert all(cause in refused[number] for number, cause in REFUSED.items())
