import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, aclosing
from datetime import UTC, datetime
from uuid import uuid4

import pytest

from harness.llm import alias, llm_estate
from harness.servers import valkey
from harness.waiting import eventually
from locum.contract.errors import InvalidEstate
from locum.estate.config.gateway import Gateway, Limit
from locum.service.errors import Refusal
from locum_gateway.call import BILLION, ModelCall, Spare, Spend
from locum_gateway.limiter import SLOT_SECONDS, Counters, Limiter

NEW_YEARS_EVE = datetime(2030, 12, 31, 23, 59, 30, tzinfo=UTC).timestamp()


@pytest.fixture(scope="module", params=["memory", "valkey"])
def store(request, tmp_path_factory):
    with ExitStack() as stack:
        yield stack.enter_context(valkey(tmp_path_factory.mktemp("valkey")))[0] if request.param == "valkey" else None


@pytest.fixture
def limited(store):
    """Run a test against two limiters that share their counters, as two replicas do."""

    def run(test, **limit):
        async def inside():
            now = [NEW_YEARS_EVE]
            async with aclosing(Counters(Gateway(limits_url=store), uuid4().hex)) as counters:
                await test(*(Limiter({"cap": Limit(**limit)}, counters, lambda: now[0]) for _ in range(2)), now)

        asyncio.run(inside())

    return run


async def admitted(limiter, user="ada", agent="poet", turn="t", most=Spend(100, 100), used=None):  # noqa: B008
    call = ModelCall(user, agent, turn, "chat")
    try:
        reservation = await limiter.reserve(call, most)
    except Refusal:
        return False
    if used is not None:
        call.output_tokens = call.cost = used
        await limiter.settle(reservation, call)
    return reservation


@pytest.mark.parametrize(
    ("per", "same", "other"),
    [
        ("user", {"agent": "other"}, {"user": "bo"}),
        ("agent", {"user": "bo"}, {"agent": "other"}),
        ("turn", {"agent": "other"}, {"turn": "u"}),
    ],
)
def test_a_limit_counts_each_user_agent_or_turn_apart(limited, per, same, other):
    async def test(one, two, _now):
        assert await admitted(one, used=1)
        assert not await admitted(two, **same)
        assert await admitted(two, **other)

    limited(test, per=per, requests=1, every=None if per == "turn" else "day")


@pytest.mark.parametrize("every", ["minute", "day", "month"])
def test_a_budget_is_renewed_by_the_calendar_and_says_when(limited, every):
    async def test(one, _two, now):
        assert await admitted(one, used=BILLION)
        with pytest.raises(Refusal, match=f"The limit cap is reached: a cost of 1 per user every {every}") as refused:
            await one.reserve(ModelCall("ada", None, None, "chat"), Spend(1, 1))
        assert (refused.value.status, refused.value.retry_after) == (429, 30)
        assert await admitted(one, most=Spend(1, 0))
        now[0] += 30
        assert await admitted(one)

    limited(test, per="user", cost=1, every=every)


def test_calls_at_once_overspend_by_less_than_one_reservation_and_give_back_what_they_do_not_use(limited):
    async def test(one, two, _now):
        limiters = [one, two] * 100
        held = await asyncio.gather(*map(admitted, limiters))
        assert sum(map(bool, held)) == 11
        for limiter, reservation in zip(limiters, held, strict=True):
            if reservation:
                await limiter.settle(reservation, ModelCall("ada", None, None, "chat", output_tokens=50))
        assert [bool(await admitted(one)) for _ in range(6)] == [True] * 5 + [False]

    limited(test, per="user", tokens=1050, every="day")


def test_a_slot_is_held_for_as_long_as_its_call_runs_and_is_freed_if_its_process_dies(limited):
    async def test(one, two, now):
        assert await admitted(one)
        for _ in range(4):
            now[0] += SLOT_SECONDS
            await one.renew_slots()
            assert not await admitted(two)
        now[0] += 2 * SLOT_SECONDS
        assert await admitted(two, used=1)
        assert await admitted(two)

    limited(test, per="user", concurrent=1)


ROOMY = Spare(15_000, Spend(15_000, 15_000))


def test_roomy_caps_at_once_are_lent_no_more_than_is_left_and_give_it_back(limited):
    async def test(one, two, _now):
        held = [(limiter, await admitted(limiter)) for limiter in [one, two] * 5]
        granted = await asyncio.gather(*(limiter.lend(reservation, ROOMY) for limiter, reservation in held))
        assert (sum(granted), max(granted)) == (20_000, 15_000)
        for limiter, reservation in held:
            await limiter.settle(reservation, ModelCall("ada", None, None, "chat", output_tokens=1000))
        assert await one.lend(await admitted(one), ROOMY) == 10_900

    limited(test, per="user", tokens=21_000, every="day")


def test_a_call_waits_for_what_is_only_lent_and_is_refused_at_once_for_what_is_spent(limited, monkeypatch):
    monkeypatch.setattr(f"{Limiter.__module__}.LOAN_WAIT_SECONDS", 86_400)  # So a call that waits wrongly never ends.

    async def test(one, two, _now):
        first = await admitted(one)
        assert await one.lend(first, ROOMY) == 4900
        second = asyncio.create_task(admitted(two, used=5000))
        assert not (await asyncio.wait([second], timeout=0.5))[0]
        await one.settle(first, ModelCall("ada", None, None, "chat", output_tokens=50))
        assert await second
        assert not await admitted(one)

    limited(test, per="user", tokens=5000, every="day")


LIMITS = {
    "pace": {"per": "user", "only": ["ada"], "requests": 2, "every": "month"},
    "budget": {"per": "user", "only": ["bo"], "cost": "0.03", "every": "month"},
    "parallel": {"per": "user", "only": ["cy"], "concurrent": 1},
    "turns": {"per": "turn", "only": ["di"], "requests": 1},
}


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    with llm_estate(tmp_path_factory.mktemp("limits"), lambda _url: {"limits": LIMITS}) as llm:
        yield llm


def test_a_refusal_is_a_429_that_names_the_limit_and_the_wait(llm):
    for _ in range(2):
        llm.model.says("Hello.")
    *allowed, refused = (llm.chat() for _ in range(3))
    assert [each.status_code for each in (*allowed, refused)] == [200, 200, 429]
    assert refused.json()["error"]["message"] == "The limit pace is reached: 2 requests per user every month."
    assert int(refused.headers["retry-after"]) >= 1
    assert "max_tokens" not in llm.model.received[0].body


def test_under_a_budget_a_request_gets_a_cap_and_calls_at_once_cannot_overspend(llm):
    llm.model.streams([{"content": "Hello. "}, 1.0])
    token = llm.token("bo")
    with ThreadPoolExecutor(8) as pool:
        statuses = sorted(pool.map(lambda _: llm.chat(token, stream=True).status_code, range(8)))
    assert (statuses, llm.model.received[0].body["max_tokens"]) == ([200] + [429] * 7, 4096)
    llm.model.says("Hello.")
    assert [llm.chat(token).status_code for _ in range(2)] == [200, 429]
    assert llm.usage(user="bo")["total"]["cost"] == "0.040000000"


@pytest.mark.parametrize(("limit", "room"), [({"tokens": 6000}, 6000), ({"cost": 8}, 4000)])
def test_calls_that_fit_with_a_small_cap_all_pass_with_a_roomy_one_lowered_to_what_is_left(tmp_path, limit, room):
    with llm_estate(tmp_path, lambda _url: {"limits": {"cap": {"per": "user", "every": "month", **limit}}}) as llm:
        for _ in range(4):
            llm.model.streams([{"content": "Hello. "}, 0.3])
        token = llm.token()
        with ThreadPoolExecutor(4) as pool:
            statuses = list(pool.map(lambda _: llm.chat(token, stream=True, max_tokens=16_000).status_code, range(4)))
        caps = [request.body["max_tokens"] for request in llm.model.received]
    assert statuses == [200] * 4
    assert 1000 <= min(caps) <= max(caps) < room
    assert max(caps) > room - 200


def test_a_slot_is_free_again_however_its_call_ended(llm, monkeypatch):
    monkeypatch.setattr(f"{Limiter.__module__}.SLOT_SECONDS", 86_400)  # So no slot comes free by lapsing.
    token = llm.token("cy")
    llm.model.fails(400)
    llm.model.streams([{"content": "One "}], then="cut")
    llm.model.streams([{"content": "One "}], then="hang")
    assert [llm.chat(token, stream=True).status_code for _ in range(2)] == [400, 200]
    with llm.client(user="cy") as client, client.chat.completions.create(model="chat", messages=[{}], stream=True):
        assert llm.chat(token).json()["error"]["param"] == "parallel"
    llm.model.says("Hello.")
    eventually(lambda: llm.chat(token).is_success)


def test_a_limit_that_stops_a_skill_is_named_to_the_user(llm):
    llm.model.says("A draft.")
    result = llm.estate.ask("compose a verse about Clun", "di")
    assert (result.answers[0].error.code, result.usage.tokens) == ("limit_exceeded", 15)
    assert "The limit turns is reached: 1 requests per turn." in result.message


def test_a_restart_renews_no_budget(tmp_path):
    statuses = []
    for _ in range(3):
        with llm_estate(tmp_path, lambda _url: {"limits": LIMITS}) as llm:
            llm.model.says("Hello.")
            statuses.append(llm.chat(llm.token("bo")).status_code)
    assert statuses == [200, 200, 429]


def test_without_its_store_the_gateway_refuses(tmp_path, monkeypatch):
    with valkey(tmp_path) as (url, server):
        monkeypatch.setenv("LIMITS", url)
        with llm_estate(tmp_path, lambda _url: {"limits": LIMITS, "limits_url_env": "LIMITS"}) as llm:
            llm.model.says("Hello.")
            assert llm.chat().is_success
            server.kill()
            server.wait()
            assert (llm.chat().json()["error"]["code"], len(llm.model.received)) == ("limits_unavailable", 1)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"limits": {"a": {"per": "user", "tokens": 5}}}, "such as `every: day`"),
        ({"limits": {"a": {"per": "agent", "only": ["poem"], "concurrent": 1}}}, "did you mean poet"),
        (
            {"limits": {"a": {"per": "turn", "cost": 1}}, "models": {"m": alias("https://a.test")}},
            "a budget needs prices",
        ),
        ({"models": {"m": alias("https://a.test", key_env="NO_SUCH_KEY")}}, "NO_SUCH_KEY, which is not set"),
        ({"guards": {"patterns": {"a": {"action": "flag", "pattern": r"(a)\1"}}}}, "RE2's syntax"),
        ({"guards": {"size": {"action": "block", "character": 5}}}, "did you mean characters"),
    ],
)
def test_a_gateway_that_cannot_work_does_not_start(tmp_path, settings, cause):
    with pytest.raises(InvalidEstate, match=cause), llm_estate(tmp_path, lambda _url: settings):
        pass
