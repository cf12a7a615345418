"""No provider is called here: a URL only chooses a row of the bundled price list."""

from datetime import UTC, datetime
from decimal import Decimal

import httpx
import pytest
from genai_prices import Usage, calc_price

from harness.browser import submit
from harness.command import locum
from harness.llm import alias, llm_estate
from locum.estate.config.gateway import Upstream
from locum_gateway.call import BILLION
from locum_gateway.prices import tariff_of

NOON = datetime(2026, 10, 1, 12, tzinfo=UTC)


@pytest.mark.parametrize(
    ("url", "model"),
    [
        ("https://api.openai.com/v1", "gpt-4o"),
        ("https://api.anthropic.com/v1", "claude-sonnet-4-5"),
        ("https://generativelanguage.googleapis.com/v1beta/openai", "gemini-2.5-pro"),
        ("https://api.deepseek.com", "deepseek-chat"),
    ],
)
@pytest.mark.parametrize("tokens", [10_000, 200_000, 200_001])
def test_a_known_model_costs_its_providers_list_price_at_any_length_and_at_the_dearest_hour(url, model, tokens):
    used = Usage(input_tokens=tokens, cache_read_tokens=4000, output_tokens=700)
    listed = calc_price(used, model, provider_api_url=url, genai_request_timestamp=NOON).total_price
    tariff = tariff_of(Upstream(url=url, model=model), NOON.replace(hour=20))
    assert Decimal(tariff.cost(tokens, 700, 4000)) / BILLION == listed > 0


def test_a_price_in_the_file_wins():
    upstream = Upstream(url="https://api.openai.com/v1", model="gpt-4o", price={"input": 1, "output": 0})
    assert tariff_of(upstream).cost(1_000_000, 1_000_000) == BILLION


@pytest.mark.parametrize(
    ("url", "model"),
    [
        ("http://127.0.0.1:8080/v1", "gpt-4o"),
        ("https://models.example.com/v1", "deepseek-chat"),
        ("https://ours.modal.run/v1", "moonshotai/Kimi-K3"),
        ("https://api.openai.com/v1", "no-such-model"),
    ],
)
def test_a_name_alone_gives_no_price(url, model):
    assert tariff_of(Upstream(url=url, model=model)) is None


USERS = [f"user{number:02}" for number in range(25)]


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    def models(url):
        priced = {
            name: alias(url, price={"input": each, "output": each}) for name, each in (("free", 0), ("dear", 1000))
        }
        return {"models": {"chat": alias(url), **priced}}

    users = {"boss": {"roles": ["boss"]}} | {name: {"roles": ["reader"]} for name in USERS}
    with llm_estate(tmp_path_factory.mktemp("prices"), models, users=users, identity={"offer_users": True}) as llm:
        for user, model in [*((user, "chat") for user in USERS), ("user00", "free"), ("user00", "dear")]:
            llm.model.says("Hello.")
            assert llm.chat(llm.token(user), model=model).is_success
        yield llm


def test_the_command_tells_an_unknown_price_from_a_price_of_nothing(llm):
    shown = locum("usage", "--by", "model", "--home", llm.estate.home.path)
    costs = {line.split()[0]: " ".join(line.split()[6:]) for line in shown.stdout.splitlines()[1:]}
    assert costs == {"chat": "no price is set", "free": "0.0000", "dear": "0.0150", "total": "at least 0.0150"}
    assert "leaves out 25 of these calls" in shown.stderr


def test_the_usage_page_shows_every_user_and_says_where_no_price_is_set(llm):
    with httpx.Client(base_url=llm.estate.url("console"), follow_redirects=True, trust_env=False) as client:
        submit(client, client.get("/"), offered="boss")
        page = client.get("/admin/usage").text
    rows = {user: next(row for row in page.split("<tr>") if f">{user}<" in row) for user in USERS}
    assert [user for user, row in rows.items() if "no price is set" not in row] == ["user00"]
    assert "at least" in rows["user00"]
