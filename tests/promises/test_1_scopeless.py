"""The assistant can obtain tokens for specialists and the LLM endpoint, and for nothing else."""

import pytest

from harness.tokens import claims_of, issued, through_assistant
from harness.wire import mcp
from locum.contract.errors import InvalidEstate
from locum.contract.oauth import DEVELOPMENT_GRANT
from locum.estate.file import load_estate

AGENTS = ["sales", "catalogue", "support", "supply", "collections"]
CLOSED = [*(f"{agent}-tools" for agent in AGENTS), "approvals", "identity", "assistant"]


@pytest.mark.parametrize("audience", CLOSED)
def test_the_assistants_secret_gets_no_token_for(demo, audience):
    for user in ("manager", "admin"):
        refused = demo.exchange("assistant", demo.token(user, "assistant"), audience)
        assert (refused.status_code, refused.json()["error"]) == (400, "invalid_target")
    for grant in ("client_credentials", DEVELOPMENT_GRANT):
        form = {"grant_type": grant, "audience": audience, "user": "manager"}
        assert demo.send("POST", "identity", "/token", data=form, auth=demo.credentials("assistant")).status_code == 400


def test_naming_a_tool_server_by_its_url_does_not_help(demo):
    resource = demo.url("sales-tools") + "/mcp"
    for audience in ("", "sales"):
        refused = demo.exchange("assistant", demo.token("rep", "assistant"), audience, resource=resource)
        assert refused.json()["error"] == "invalid_target"


@pytest.mark.parametrize("audience", [*AGENTS, "llm"])
def test_the_assistants_tokens_carry_no_scope(demo, audience):
    assert "scope" not in claims_of(through_assistant(demo, "manager", audience))
    refused = demo.exchange("assistant", demo.token("manager", "assistant"), audience, scope="orders:read")
    assert refused.json()["error"] == "invalid_scope"


def test_the_assistants_sales_token_is_refused_by_the_sales_tools(demo):
    token = through_assistant(demo, "rep", "sales")
    assert mcp(demo, "sales-tools", token, "tools/list").status_code == 401
    assert mcp(demo, "sales-tools", issued(demo.exchange("sales", token, "sales-tools")), "tools/list").is_success


def test_the_assistant_cannot_take_the_specialists_hop_itself(demo):
    assert demo.exchange("assistant", through_assistant(demo, "rep", "sales"), "sales-tools").status_code == 400


@pytest.mark.parametrize("setting", ["scopes: [orders:read]", "tool_servers: [sales-tools]"])
def test_an_estate_that_arms_the_assistant_is_refused(tmp_path, setting):
    (tmp_path / "locum.yaml").write_text(f"name: armed\nassistant:\n  {setting}\n")
    with pytest.raises(InvalidEstate, match=r"line 3: .*may hold no domain scope and no tool server"):
        load_estate(tmp_path)


@pytest.mark.parametrize(
    "entries",
    [
        "agents: {desk: {url: 'https://a.test', client_id: assistant}}",
        "agents: {desk: {url: 'https://a.test', audience: records}}\ntool_servers: {records: {url: 'https://b.test'}}",
        "agents: {desk: {url: 'https://a.test', audience: approvals}}",
        "gateway: {audience: identity}",
    ],
)
def test_an_estate_cannot_arm_it_through_a_shared_name(tmp_path, entries):
    (tmp_path / "locum.yaml").write_text(f"name: armed\n{entries}\n")
    with pytest.raises(InvalidEstate, match="already used by"):
        load_estate(tmp_path)
