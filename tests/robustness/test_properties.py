"""What holds for every input. The examples are seeded, so a run can be repeated."""

import json
from contextlib import nullcontext, suppress
from decimal import Decimal
from itertools import pairwise
from urllib.parse import unquote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from locum import Forbidden, LocumError
from locum.auth.claims import Actor, Claims
from locum.contract.action import Action, action_digest, canonical
from locum.estate.addresses import assign_addresses
from locum.estate.config.hosted import ToolServerEntry
from locum.estate.config.model import Estate
from locum.estate.registration import Reachable
from locum.routing.index import Index
from locum.routing.router import choose
from locum.routing.target import Target
from locum.service.admission import MAX_DEPTH, check_json
from locum.service.http import URL
from locum.tools.requests import prepared
from locum_agents.classic_models.collections.skills import collections
from locum_agents.classic_models.sales.skills import sales
from locum_gateway.stream import ToolCalls
from locum_identity.registry.derived import derived_registry
from locum_identity.tokens import policy

seeded = settings(max_examples=200, derandomize=True, database=None, deadline=None)

READS, WRITES, NOW = ["a:read", "b:read"], ["a:write"], 1000
SCOPES = st.frozensets(st.sampled_from([*READS, *WRITES]))
AUDIENCES = ["assistant", "one", "two", "x-tools", "y-tools", "llm", "approvals", "identity"]


@seeded
@given(
    held=SCOPES,
    registered=SCOPES,
    limited=st.booleans(),
    peers=st.booleans(),
    scopes=st.none() | SCOPES,
    expires=st.integers(NOW, NOW + 900),
    dry=st.booleans(),
)
def test_no_chain_of_exchanges_gives_a_token_wider_than_the_policy(
    held, registered, limited, peers, scopes, expires, dry
):
    reaches = {
        "assistant": {"one", "two", "llm"},
        "one": {"x-tools", "llm", *["two"] * peers},
        "two": {"y-tools", "llm"},
    }
    estate = Estate.model_validate(
        {
            "name": "any",
            "scopes": {name: {"write": name in WRITES} for name in (*READS, *WRITES)},
            "roles": {"role": {"scopes": [*held, "locum:admin"], "limited_to": ["branch"] * limited}},
            "users": {"ada": {"roles": ["role"], "attributes": {"branch": "north"}}},
            "tool_servers": {name: {"app": "a:b"} for name in ("x-tools", "y-tools")},
            "agents": {
                "one": {"app": "a:b", "scopes": registered, "tool_servers": ["x-tools"], "peers": ["two"] * peers},
                "two": {"app": "a:b", "scopes": READS, "tool_servers": ["y-tools"]},
            },
        }
    )
    registry = derived_registry(estate, assign_addresses(estate, 8000), "root")
    tokens = [Claims(iss="", sub="ada", aud="assistant", exp=expires, iat=NOW, jti="", client_id="", dry_run=dry)]
    for subject in tokens:  # Every client tries every audience, with every token that any has been given.
        for client, audience, asked in (
            (c, a, s) for c in registry.clients.values() for a in AUDIENCES for s in {None, scopes}
        ):
            with suppress(Forbidden):
                got = policy.exchange(registry, client, subject, policy.Wanted(audience, asked), NOW)
                for_tools = audience.endswith("-tools")
                assert (subject.aud, audience in reaches[client.name]) == (client.name, True)
                assert got.scopes <= (
                    held & set(estate.agents[client.name].scopes) & set(READS) if for_tools else set()
                )
                assert (got.subject, got.actor, got.dry_run) == ("ada", Actor(sub=client.id, act=subject.act), dry)
                assert (got.expires_at <= subject.exp, bool(got.limited_to)) == (True, limited and for_tools)
                tokens += (
                    [subject.model_copy(update={"aud": audience, "act": got.actor, "exp": got.expires_at})]
                    if asked is None
                    else []
                )
    assert {each.aud for each in tokens} == set(AUDIENCES[:6])


SCALARS = st.none() | st.booleans() | st.integers(-(2**53) + 1, 2**53 - 1) | st.text(max_size=8)
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=6,
)
OBJECTS = st.dictionaries(st.text(max_size=3), VALUES, max_size=3)


@seeded
@given(OBJECTS, OBJECTS, st.text(max_size=3), st.text(max_size=3))
def test_a_digest_changes_with_the_action_and_not_with_its_spelling(one, other, user, agent):
    def digest(arguments, precondition=None, by=(user, agent)):
        return action_digest(
            *by, Action(tool_server="s", tool="t", arguments=arguments, precondition=precondition or {})
        )

    assert digest(one) == digest(json.loads(json.dumps(dict(reversed(one.items())), indent=1)))
    assert (digest(one) == digest(other)) == (json.dumps(one, sort_keys=True) == json.dumps(other, sort_keys=True))
    assert digest(one, by=(f"{user}x", agent)) != digest(one, by=(user, f"x{agent}"))
    assert (digest(one) == digest({}, one)) == (not one)


@pytest.mark.parametrize("value", [float("nan"), float("inf"), 2**53, "\ud800", {"\ud800": 1}], ids=ascii)
def test_a_value_with_no_exact_form_has_no_digest(value):
    with pytest.raises(LocumError, match="no exact form"):
        canonical([value])


API = Reachable(
    name="api",
    url="https://api.test/base",
    audience="api",
    policy=ToolServerEntry.model_validate(
        {
            "kind": "http",
            "url": "https://api.test/base",
            "denied": ["* /things/admin*"],
            "reads": {"get": {"scope": "s", "operation": "GET /things/{id}/notes"}},
        }
    ),
)
TRICKS = [
    "..",
    ".",
    "/",
    "\\",
    "%2e",
    "%2F",
    "%25",
    "?",
    "#",
    ";",
    " ",
    "\n",
    "\0",
    "admin",
    "ADMIN",
    "%61dmin",
    "é",
    "@",
    "a",
]


@seeded
@given(st.lists(st.sampled_from(TRICKS), max_size=5).map("".join) | st.text() | SCALARS)
def test_a_path_parameter_stays_one_segment_under_its_operation(value):
    try:
        call = prepared(API, "get", API.policy.reads["get"], {"id": value})
    except LocumError:
        return
    url = URL(API.url + call.path)
    _, base, things, segment, notes = url.raw_path.decode().split("/")
    assert (url.host, base, things, notes, unquote(segment)) == ("api.test", "base", "things", "notes", str(value))
    assert {".", ".."}.isdisjoint(unquote(unquote(segment)).replace("\\", "/").split("/"))
    assert not unquote(segment).lower().startswith("admin")


SKILLS = {name: skill.schema for each in (sales, collections) for name, skill in each.skills.items()}
INDEX = Index([Target.of_skill(name, schema) for name, schema in SKILLS.items()])


def calls(text):
    return [(each.target, call) for each in choose(INDEX.rank(INDEX.read(text), None)) for call in each.calls]


WORDS = "record a payment of from customer cancel order place for and not , ? 141 #10248 s24_2000 "
WORDS += "$1,200.50 1.200 -5 1e9 \u0663 \u00b2"


@seeded
@given(st.lists(st.sampled_from(WORDS.split()) | st.text(max_size=6) | st.integers().map(str), max_size=12))
def test_whatever_is_typed_the_arguments_that_are_read_fit_their_schema(words):
    for name, call in calls(" ".join(words)):
        faults = Draft202012Validator(SKILLS[name].arguments).iter_errors(call)
        assert [each.message for each in faults if each.validator != "required"] == []


@seeded
@given(
    st.decimals("0.01", "9999999", places=2),
    st.sampled_from(["{}", "${}", "${:,}", "{:,} dollars", "USD {}", "european"]),
)
def test_an_amount_is_read_as_it_was_meant(amount, spelling):
    typed = f"{amount:,}".translate(str.maketrans(",.", ".,")) if spelling == "european" else spelling.format(amount)
    [(name, call)] = calls(f"record a payment of {typed} from Land of Toys")
    assert (name, Decimal(call["amount"])) == ("record_payment", amount)


@seeded
@given(
    st.lists(OBJECTS, min_size=1, max_size=4),
    st.sampled_from(["right", "repeated", "absent"]),
    st.booleans(),
    st.data(),
)
def test_streamed_tool_calls_come_out_as_they_went_in(arguments, numbering, has_ids, data):
    assembled = ToolCalls()
    for place, text in enumerate(map(json.dumps, arguments)):
        index = {"right": {"index": place}, "repeated": {"index": 0}, "absent": {}}[numbering]
        assembled.add(index | {"id": f"id{place}" if has_ids else None, "function": {"name": "same", "arguments": ""}})
        cuts = [0, *sorted(data.draw(st.lists(st.integers(0, len(text)), max_size=4))), len(text)]
        for start, end in pairwise(cuts):
            assembled.add(index | {"function": {"arguments": text[start:end]}})
    assert [json.loads(each["function"]["arguments"]) for each in assembled.whole()] == arguments
    assert len({each["id"] for each in assembled.whole()}) == len(arguments)


@seeded
@given(st.text('[]{}"\\ud8\U0001f600', max_size=90), st.integers(MAX_DEPTH - 2, MAX_DEPTH + 2), st.booleans())
def test_depth_is_counted_outside_strings_alone(text, depth, ascii_only):
    value = text
    for level in range(depth):
        value = [text, value] if level % 2 else {text: value}
    with pytest.raises(LocumError, match="nests") if depth > MAX_DEPTH else nullcontext():
        check_json(json.dumps(value, ensure_ascii=ascii_only).encode(), whole_text=True)
