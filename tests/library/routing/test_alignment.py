"""Several arguments of free text."""

import json

import pytest

from harness.needs import encoder, shared_data
from locum.estate.config.gateway import Encoder
from locum.launch.plugins import plugin
from locum.routing.alignment import align
from locum.routing.index import Index
from locum.routing.router import choose
from locum.routing.target import Target


def target(name, examples, values):
    properties = {argument: {"type": "string", "examples": seen} for argument, seen in values.items()}
    return Target.of(f"a.{name}", name.replace("_", " "), examples, {"properties": properties})


PARCEL = target(
    "send",
    ["send a {size} parcel to {person} in {town}", "post it to {person} by {speed} mail", "send a parcel to {town}"],
    {"size": ["small", "large"], "person": ["Ada King"], "town": ["Ludlow", "Much Wenlock"], "speed": ["fast", "slow"]},
)


@pytest.mark.parametrize(
    ("said", "arguments"),
    [
        (
            "send a large parcel to Tom Reed in Ludlow",
            {"size": "large", "person": "Tom Reed", "town": "Ludlow"},
        ),
        ("please post it to Duke of York by slow mail", {"person": "Duke of York", "speed": "slow"}),
        ("send a parcel to Ludlow", {"town": "Ludlow"}),
        ("send it over to Knighton", None),  # A person or a town?
        ("send a small parcel to Ada King in Ludlow unless it rains, and then insure it for a lot", None),
    ],
)
def test_each_word_finds_its_argument_or_none_is_guessed(said, arguments):
    assert align(PARCEL, said, Index([PARCEL]).whole(said).words) == arguments


@pytest.mark.long
def test_calls_on_snips_are_wholly_right_or_not_made():
    """A guard against getting worse. Do not tune to these cases."""
    encoder()
    folder, encode = shared_data("snips"), plugin("encoders", "local")(Encoder())
    skills = json.loads((folder / "skills.json").read_text())
    index = Index([target(each["skill"], each["examples"], each["arguments"]) for each in skills])
    index.learn(encode(index.examples))
    cases, right = [json.loads(line) for line in (folder / "cases.jsonl").read_text().splitlines()], []

    def plain(arguments):
        return {name: str(value).casefold().strip() for name, value in arguments.items()}

    for case in cases:
        reading = index.read(case["text"])
        if made := [each for each in choose(index.rank(reading, encode(reading.sentences))) if not each.withheld]:
            calls = [(each.target, plain(call)) for each in made for call in each.calls]
            right.append(calls == [(f"a.{case['skill']}", plain(case["arguments"]))])
    print(f"{sum(right)} of {len(right)} calls are wholly right, on {len(cases)} requests")
    assert (sum(right) / len(right) >= 0.75, len(right) / len(cases) >= 0.25) == (True, True)
