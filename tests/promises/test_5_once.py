"""An approved action takes effect exactly once, across retries and `kill -9`.

For a long crash test: CRASH_RUNS=200 make test ARGS='-k killing -s'. CRASH_SEED picks the runs.
"""

import os
import random
import signal
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import count, cycle, islice, product
from threading import Barrier

import pytest

from harness.approvals import decide, file, listed, proposed, redeem, thread
from harness.bank import entries
from harness.branch import branch_file, set_state
from harness.command import started_apart
from harness.needs import missing
from harness.tokens import issued, through_assistant
from harness.tripwires import Proxy, Tripwire
from harness.waiting import eventually
from harness.wire import call_tool, rpc
from locum.cli.commands.chat import take_turn
from locum.cli.session import Approver, Session
from locum.launch.readiness import first_unready
from locum.testing import free_ports


def test_fifty_concurrent_approvals_and_redemptions_give_one_write(bank, account):
    approval = bank.approval(proposed(bank, f"deposit 5 into {account}"))
    together = Barrier(50)

    def approve_and_write(_):
        together.wait()
        status = decide(bank, "ada", approval.id, approval.digest).status_code
        grant = redeem(bank, "teller", approval.id)
        wrote = grant.is_success and call_tool(bank, "vault", issued(grant), "deposit", **approval.action.arguments)
        return status, wrote and wrote["receipt"]["message"]

    with ThreadPoolExecutor(50) as pool:
        statuses, receipts = zip(*pool.map(approve_and_write, range(50)), strict=True)
    assert Counter(statuses) == {200: 1, 409: 49}
    assert set(receipts) <= {False, "Deposited 5."}
    assert eventually(lambda: bank.approval(approval.id).outcome).state == "executed"
    assert entries(bank, account) == ["5"]


def test_fifty_concurrent_calls_with_their_own_tokens_get_the_same_receipt(vault, account):
    filed = file(vault, "ada", "deposit", {"account": account, "amount": "5"}).json()
    decide(vault, "ada", filed["id"], filed["digest"])
    together = Barrier(50)

    def write(_):
        token = issued(redeem(vault, "teller", filed["id"]))
        together.wait()
        return call_tool(vault, "vault", token, "deposit", account=account, amount="5")

    with ThreadPoolExecutor(50) as pool:
        first, *others = pool.map(write, range(50))
    assert (first["receipt"]["state"], others, entries(vault, account)) == ("executed", [first] * 49, ["5"])


def test_a_write_whose_reply_was_lost_is_not_offered_as_new(vault, account):
    arguments = {"account": account}
    filed = file(vault, "ada", "freeze", arguments, precondition={"state": "open"}).json()
    decide(vault, "ada", filed["id"], filed["digest"])
    call_tool(vault, "vault", issued(redeem(vault, "teller", filed["id"])), "freeze", **arguments)
    again = file(vault, "ada", "freeze", arguments, precondition={"state": "frozen"}).json()
    assert (again["id"], again["state"]) == (filed["id"], "approved")


SERVICES = ("assistant", "identity", "teller", "assessor", "vault")
ON_THE_WIRE = {
    "sending": ("teller", b"SendStreamingMessage", "request"),
    "reading": ("vault", b"get_account", "request"),
    "filing": ("identity", b"POST /v1/approvals HTTP", "request"),
    "filed": ("identity", b"POST /v1/approvals HTTP", "reply"),
    "parked": ("teller", b"AUTH_REQUIRED", "in reply"),
    "waking": ("teller", b"POST /v1/wake", "request"),
    "checking": ("identity", b"/check HTTP", "request"),
    "asking again": ("assessor", b"SendStreamingMessage", "request"),
    "asked again": ("assessor", b"TASK_STATE_COMPLETED", "in reply"),
    "checked": ("identity", b"/check HTTP", "reply"),
    "redeeming": ("identity", b"grant-type%3Aapproval", "request"),
    "redeemed": ("identity", b"grant-type%3Aapproval", "reply"),
    "writing": ("vault", b'"deposit"', "request"),
    "written": ("vault", b'"deposit"', "reply"),
    "reporting": ("identity", b"/outcome HTTP", "request"),
    "reported": ("identity", b"/outcome HTTP", "reply"),
}
STAGES = (*ON_THE_WIRE, "pending", "decided", "in the transaction")
BEFORE_A_WRITE = ("sending", "reading", "filing", "filed", "parked", "pending", "waking", "decided")
AFTER_THE_TURN = ("asking again", "asked again")
BEFORE_THE_CHECK_ENDS = (*BEFORE_A_WRITE, "checking", *AFTER_THE_TURN, "checked")
WORST = [("teller", "written"), ("vault", "in the transaction"), ("identity", "filed"), ("assistant", "parked")]
WORST += [("identity", "asked again"), ("assessor", "asking again")]
AMOUNTS = ["5", "6", "7"]


def crash_runs():
    """The worst six, and then every service at every stage in a seeded order.

    Each run proposes a set of three deposits under one condition. A run may leave the second unticked, reject all,
    or break the condition before it approves.
    """
    chance, pairs = random.Random(os.environ.get("CRASH_SEED", "1")), list(product(SERVICES, STAGES))
    chance.shuffle(pairs)
    runs = islice(
        cycle([*WORST, *(pair for pair in pairs if pair not in WORST)]), int(os.environ.get("CRASH_RUNS", "6"))
    )
    ways = {"approve": STAGES, "untick": STAGES, "reject": BEFORE_A_WRITE, "break": BEFORE_THE_CHECK_ENDS}
    return [(*run, chance.choice([way for way, stages in ways.items() if run[1] in stages])) for run in runs]


@pytest.fixture(scope="module")
def split(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("crash"), free_ports()
    with ExitStack() as stack:
        try:
            places = {"identity": 1, "teller": 4, "assessor": 5, "vault": 6}
            proxies = {name: stack.enter_context(closing(Proxy(port + place))) for name, place in places.items()}
        except OSError:
            missing("needs a second loopback address")

        def behind_proxies(estate):
            estate["identity"] = {"url": proxies["identity"].url}
            for agent in ("teller", "assessor"):
                estate["agents"][agent]["url"] = proxies[agent].url
            del estate["tool_servers"]["vault"]["writes"]["unruled"]
            estate["tool_servers"]["vault"]["url"] = proxies["vault"].url

        run = started_apart(
            folder / "home", branch_file(folder, behind_proxies), port=port, BANK_PAUSE=folder / "pause"
        )
        yield stack.enter_context(run), proxies, count(7100)


@pytest.mark.parametrize(("victim", "stage", "decision"), crash_runs())
@pytest.mark.long
def test_killing_a_service_loses_nothing_and_doubles_nothing(split, victim, stage, decision):
    estate, proxies, accounts = split
    account, session = next(accounts), Session(estate.home, estate.record, "ada", estate.http)
    pid, pause = estate.home.running().services[victim].pid, estate.home.path.with_name("pause")

    def kill():
        os.kill(pid, signal.SIGKILL)
        return stage in ON_THE_WIRE and ON_THE_WIRE[stage][0] == victim  # What it was sending dies with it.

    def arm():
        service, marker, when = ON_THE_WIRE[stage]
        proxies[service].wire = Tripwire(marker, when, kill)

    def filed():
        return [each for each in approver.all(None, 1000) if each.action.arguments["account"] == account]

    def ask():
        """A turn that loses a step before that has filed says so, and the person asks again."""
        result = take_turn(session, lambda _event: None, message=f"payout {account}")
        named = {each.approval_id for each in result.answers if each.needs_the_user}
        assert {(each.together or [each.id])[0] for each in session.patiently(filed)} >= named
        assert len(named) == 2 or any(each.error for each in result.answers)
        return len(named) == 2 and result

    approver = Approver(session)
    if stage in ON_THE_WIRE and stage not in AFTER_THE_TURN:
        arm()
    result = eventually(ask)
    three = sorted(filed(), key=lambda each: each.place)
    assert [str(each.action.arguments["amount"]) for each in three] == AMOUNTS
    if stage in AFTER_THE_TURN:
        arm()
    if stage == "pending":
        kill()
    if stage == "in the transaction":
        pause.touch()
    if decision == "break":
        set_state(estate, account, "overdrawn")
    assert entries(estate, account) == []
    ticked = {"reject": [], "untick": [three[0], three[2]]}.get(decision, three)
    decided = approver.decide_all(three, [each.id for each in ticked])
    if stage == "in the transaction":
        eventually(pause.with_name("paused").exists)
    if stage in ("decided", "in the transaction"):
        kill()
        pause.unlink(missing_ok=True)
        pause.with_name("paused").unlink(missing_ok=True)

    expected = ["rejected" if each not in ticked else "failed" if decision == "break" else "executed" for each in three]
    assert [approver.outcome(each).state for each in decided] == expected
    eventually(lambda: estate.home.running().services[victim].pid != pid)
    eventually(lambda: first_unready(estate.home.running(), estate.http) is None)
    outcomes = thread(estate, "ada", result.thread_id)["turns"][0]["outcomes"]
    assert [each["approval_id"] for each in outcomes] == [three[0].id, three[1].id]
    assert outcomes[0]["reason"] == expected[0]
    assert (len(filed()), listed(estate, "ada", state="approved")) == (3, [])
    assert entries(estate, account) == [
        each for each, state in zip(AMOUNTS, expected, strict=True) if state == "executed"
    ]


@pytest.mark.parametrize("kept_in", ["notes", "graph"])
def test_a_long_task_outlives_its_specialist_and_does_no_step_again(split, kept_in):
    estate, _, _ = split
    first = estate.home.running().services["assessor"].pid

    def kill_when_stuck(event):
        if event.type == "progress" and event.message == "Stuck":
            os.kill(first, signal.SIGKILL)

    session = Session(estate.home, estate.record, "ada", estate.http)
    result = take_turn(session, kill_when_stuck, message=f"sift by {kept_in}")
    second = estate.home.running().services["assessor"].pid
    assert (result.status, result.message) == ("answered", f"Read by [{first}, {second}].")


def test_a_long_task_whose_turn_has_ended_goes_on_at_resume_while_its_specialist_restarts(split):
    estate, _, _ = split
    first, session = (
        estate.home.running().services["assessor"].pid,
        Session(estate.home, estate.record, "ada", estate.http),
    )
    estate.administer("PATCH", "/v1/agents/assessor", set={"deadline_seconds": 3})
    left = estate.ask("sift by notes")
    estate.administer("PATCH", "/v1/agents/assessor", set={"deadline_seconds": 120})
    token = through_assistant(estate, "ada", "assessor")
    eventually(lambda: "Stuck" in rpc(estate, "assessor", token, "GetTask", {"id": left.answers[0].task_id}).text)
    os.kill(first, signal.SIGKILL)
    result = take_turn(session, lambda _event: None, message="resume", thread_id=left.thread_id)
    assert result.message == f"Read by [{first}, {estate.home.running().services['assessor'].pid}]."
