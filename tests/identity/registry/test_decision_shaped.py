from typing import Annotated, Literal

import pytest
from pydantic import Field, HttpUrl, create_model

from harness.approvals import bank_file
from harness.backends import running_estate
from harness.bank import BANK
from harness.town import FAKED
from locum import LocumError
from locum.contract.skill import SkillSchema
from locum.estate.checks.skills import skill_faults
from locum.estate.file import load_estate
from locum.launch.checks import estate_faults, estate_warnings
from locum.routing.lessons import confusions
from locum.routing.target import Target
from locum.testing import FakePeer
from locum_agents.classic_models.demo import DEMO

EXAMPLES = ("is it wet today", "will it rain", "do I need a coat")


def skill(name="wet", description="Whether it rains.", examples=EXAMPLES, **arguments):
    schema = create_model("Arguments", **{key: (kind, ...) for key, kind in arguments.items()}).model_json_schema()
    return SkillSchema(
        name=name, description=description, scope="sky:read", examples=examples, arguments=schema, facts={}
    )


def faults(*skills):
    return list(skill_faults(load_estate(FAKED).estate, "weather", skills))


@pytest.mark.parametrize(
    ("generic", "cause"),
    [
        *(
            (skill(name), "its name")
            for name in ("query", "run_query", "execute_sql", "sql", "query_database", "http_get", "call_api")
        ),
        (skill(sql=str), "raw SQL"),
        (skill(raw_sql=str | None), "raw SQL"),
        (skill(description="Runs SQL.", query=str), "raw SQL"),
        (skill(examples=(*EXAMPLES, "select * from rain"), statement=str), "raw SQL"),
        (skill(url=str), "any URL"),
        (skill(page=HttpUrl), "any URL"),
        (skill(urls=list[str]), "any URL"),
        (skill(url=Annotated[str, Field(pattern="^https://")]), "any URL"),
        (skill(examples=("{a}", "{a}?", "{a}!"), a=str), "match any request"),
        (skill(examples=("rain?", "Rain?", "wet?")), "2 of the 3"),
        (skill().model_copy(update={"writes": True}), "no approval rule"),
    ],
)
def test_it_is_refused(generic, cause):
    [fault] = faults(generic)
    assert cause in fault


@pytest.mark.parametrize(
    "narrow",
    [
        skill("find_town", query=str),
        skill("open_queries"),
        skill("fetch_forecast", code=str),
        skill(url=Annotated[str, Field(pattern=r"^https://wiki\.example\.com/")]),
        skill(endpoint=Literal["north", "south"]),
    ],
)
def test_it_is_admitted(narrow):
    assert faults(narrow) == []


def test_check_names_the_line_of_a_write_without_a_rule():
    [fault] = estate_faults(load_estate(BANK))
    assert "line 38: agents.teller: the write vault.unruled has no approval rule" in fault.message


def test_the_demo_has_no_fault_and_no_warning():
    file = load_estate(DEMO.estate)
    assert (estate_faults(file), list(estate_warnings(file))) == ([], [])


def test_skills_that_the_matcher_would_confuse_are_named():
    skills = [
        skill(),
        skill("damp", "Damp.", ("is it wet today outside", "will it rain soon", "is it humid")),
        skill("jam", "Jams.", ("any jams", "road works", "traffic news")),
    ]
    [warning] = confusions([Target.of_skill(each.name, each) for each in skills])
    assert "wet and damp" in warning


def test_registration_refuses_a_generic_skill_when_it_is_added_and_when_its_card_changes(tmp_path, network):
    peer = FakePeer(network, "https://sky.test", [skill("query")])
    with running_estate(
        bank_file(tmp_path, lambda s: s.update(allowed_hosts=["sky.test"])), tmp_path / "home"
    ) as estate:
        with pytest.raises(LocumError, match=r"sky\.query is generic"):
            estate.administer("POST", "/v1/agents", name="sky", settings={"url": peer.url})
        generic, peer.card = peer.card, FakePeer(network, "https://other.test", [skill()]).card
        del peer.card.supported_interfaces[:]
        peer.card.supported_interfaces.extend(generic.supported_interfaces)
        estate.administer("POST", "/v1/agents", name="sky", settings={"url": peer.url})
        peer.card = generic
        with pytest.raises(LocumError, match=r"sky\.query is generic"):
            estate.administer("POST", "/v1/agents/sky/refresh")
        assert [each["name"] for each in estate.administer("GET", "/v1/agents/sky")["skills"]] == ["wet"]
