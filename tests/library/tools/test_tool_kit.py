import asyncio

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from harness.wire import call_tool, mcp
from locum import ToolCall, ToolServer, match_name
from locum.contract.errors import InvalidEstate


def test_the_stock_client_lists_and_calls_the_tools_that_its_scopes_allow(library):
    async def use():
        headers = {"Authorization": f"Bearer {library.token('ada', 'records')}"}
        async with (
            httpx2.AsyncClient(headers=headers, trust_env=False) as http,
            Client(streamable_http_client(library.url("records") + "/mcp", http_client=http)) as client,
        ):
            return await client.list_tools(), await client.call_tool("get_loan", {"loan": "L-0001"})

    listed, result = asyncio.run(use())
    assert [tool.name for tool in listed.tools] == ["get_loan", "careless_list", "count_loans"]
    assert result.structured_content["days"] == 3


def test_a_refusal_points_to_the_servers_metadata(library):
    challenge = mcp(library, "records", None, "tools/list").headers["www-authenticate"]
    metadata = library.http.get(challenge.split('"')[1]).json()
    assert metadata["resource"] == library.url("records") + "/mcp"
    assert metadata["authorization_servers"] == [library.url("identity")]


@pytest.mark.parametrize(
    ("user", "tool", "arguments", "code"),
    [
        ("visitor", "get_loan", {"loan": "L-0001"}, "forbidden"),
        ("ada", "get_loan", {"loan": "L-0002"}, "not_found"),
        ("ada", "get_loan", {"loan": "' OR 1=1"}, "invalid_input"),
        ("ada", "nothing", {}, "unknown_tool"),
        ("librarian", "broken", {}, "internal"),
    ],
)
def test_a_refused_call_has_a_stable_code(library, user, tool, arguments, code):
    error = call_tool(library, "records", library.token(user, "records"), tool, **arguments)["error"]
    assert error["code"] == code
    assert "secret" not in error["message"]


def test_a_tool_that_cannot_work_is_refused_when_declared():
    def get(call: ToolCall, key): ...

    with pytest.raises(InvalidEstate, match="key of get needs a type annotation"):
        ToolServer("t").read(scope="s")(get)


NAMES = dict(
    enumerate(["Café Größe GmbH", "Harbour Models Inc.", "Harbour Toys Ltd.", "1969 Falcon", "1970 Falcon RX-7"])
)
OTHERS = {n: f"Depot {n}" for n in range(5000, 6000)}


@pytest.mark.parametrize(
    ("typed", "keys", "sure"),
    [
        ("cafe grosse", (0,), True),
        ("HARBOUR MODELS", (1,), True),
        ("harbor toys, inc", (2,), True),
        ("harbour", (1, 2), False),
        ("'69 falcon", (3,), True),
        ("falcon rx7", (4,), True),
        ("1971 falcon", (3, 4), False),
        ("zeppelin", (), False),
        ("", (), False),
    ],
)
@pytest.mark.parametrize("others", [{}, OTHERS], ids=["few", "many"])
def test_a_name_is_matched_as_people_type_it(typed, keys, sure, others):
    match = match_name(typed, others | NAMES)
    assert (match.keys, match.sure) == (keys, sure)


def test_a_record_among_many_is_found_under_its_new_name_and_its_new_key():
    assert match_name("zepelin", OTHERS | {"a": "Blimp"}).keys == ()
    assert match_name("zepelin", OTHERS | {"a": "Zeppelin"}).keys == ("a",)
    assert match_name("zepelin", OTHERS | {"b": "Zeppelin"}).keys == ("b",)


def test_two_names_are_not_taken_for_one_of_them():
    names = {1: "The Sharp Gifts Warehouse", 2: "Gifts4AllAges.com", 3: "Souveniers And Things Co."}
    typed = ("sharp gifts and gifts4allages", "souveniers and things")
    assert [match_name(each, names).sure for each in typed] == [False, True]
