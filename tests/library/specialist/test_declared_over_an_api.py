"""A declared skill over an OpenAPI file sends what was asked for, or says that it has not."""

import json
from copy import deepcopy
from typing import Literal

import pytest
from fastapi import FastAPI
from pydantic import BaseModel

from harness.backends import running_estate
from harness.servers import served
from locum.contract.errors import InvalidEstate
from locum.estate.file import load_estate
from locum.launch.checks import estate_faults

State = Literal["free", "inRepair", "rented"]
app = FastAPI()


class Owner(BaseModel):
    name: str


class Bike(BaseModel):
    state: State = "free"
    rate: int = 120
    owner: Owner = Owner(name="Ivy")


class Change(BaseModel):
    state: State | None = None


@app.get("/bikes", operation_id="find")
def find(state: State | None = None) -> list[Bike]:
    return [Bike(state=each) for each in ("free", "inRepair", "rented") if state in (None, each)]


@app.get("/bikes/{bike}", operation_id="look")
def look(bike: int) -> Bike:
    return Bike()


@app.patch("/bikes/{bike}", operation_id="update")
def update(bike: int, change: Change) -> Change:
    return change


def skill(tool, *examples, **more):
    return {"tool": tool, "examples": [*examples, f"please {examples[0]}"], **more}


SKILLS = {
    "find": skill("find", "list bikes", "list bikes with state {state}", facts={"result": {"fields": ["state"]}}),
    "look": skill("look", "show bike {bike}", "describe bike {bike}", facts=["state", "rate"]),
    "update": skill("update", "update bike {bike}", "update bike {bike} with state {state}"),
}
STEPS = {
    "look": {"ask": "shop.look", "arguments": {"bike": "{bike}"}},
    "rent": {"ask": "shop.update", "arguments": {"bike": "{bike}", "state": "rented"}, "only_if": "look.rate < 20"},
}


def written(folder, skills, url="http://127.0.0.1:1"):
    reads = {"find": {"scope": "r"}, "look": {"scope": "r"}}
    api = {"kind": "http", "url": url, "openapi": "api.json", "reads": reads, "writes": {"update": {"scope": "w"}}}
    deal = {"description": "A deal.", "examples": ["cheap deal on {bike}"], "inputs": {"bike": {"type": "integer"}}}
    estate = {
        "name": "bikes",
        "development": True,
        "scopes": {"r": "Read.", "w": {"write": True}},
        "roles": {"staff": {"scopes": ["r", "w"]}},
        "users": {"ada": {"roles": ["staff"]}},
        "rules": {"all": {"tools": ["*"], "approver": "requester"}},
        "tool_servers": {"api": api},
        "agents": {"shop": {"scopes": ["r", "w"], "tool_servers": ["api"], "skills": skills}},
        "playbooks": {"deal": deal | {"steps": STEPS}},
    }
    (folder / "api.json").write_text(json.dumps(app.openapi()))
    (folder / "locum.yaml").write_text(json.dumps(estate))
    return folder / "locum.yaml"


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bikes")
    with served(lambda _url: app) as url, running_estate(written(folder, SKILLS, url), folder / "home") as estate:
        yield estate


def test_an_option_is_read_in_its_words_and_never_as_its_opposite(shop):
    asked = [shop.ask(f"list bikes with state {each}") for each in ("in repair", "not rented")]
    assert [each.answers[0].arguments for each in asked] == [{"state": "inRepair"}, {}]
    assert "not rented" in asked[1].message + str(asked[1].notices)


def test_an_update_that_would_set_nothing_is_not_proposed(shop):
    assert "You can set: state." in shop.ask("update bike 2").message
    done = shop.approve(shop.ask("update bike 2 with state in repair").answers[0].approval_id)
    assert done.outcome.facts == {"state": "inRepair"}


def test_a_playbook_whose_write_was_skipped_does_not_open_with_yes(shop):
    assert shop.ask("cheap deal on 2").message.startswith("No change was proposed, since the condition")


@pytest.mark.parametrize(
    ("name", "change", "told"),
    [
        ("look", {"verdict": "state == 'in_repair'"}, "state is never 'in_repair'; it is one of free, inRepair"),
        ("look", {"verdict": "rate = 3"}, "to compare, write =="),
        ("look", {"facts": {"who": {"value": "owner.nme"}}}, "has no owner.nme; did you mean name"),
        ("find", {"given": {"state": "Rented"}}, "state is never 'Rented'"),
    ],
)
def test_a_value_that_can_never_fit_is_a_fault(tmp_path, name, change, told):
    skills = deepcopy(SKILLS)
    skills[name] |= change
    with pytest.raises(InvalidEstate, match=told):
        estate_faults(load_estate(written(tmp_path, skills)))
