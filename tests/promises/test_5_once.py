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

from harness.approvals import bank_file, decide, file, listed, proposed, redeem, thread
from harness.bank import entries
from harness.command import started
from harness.needs import ROOT, missing
from harness.tokens import issued
from harness.tripwires import Proxy, Tripwire
from harness.waiting import eventually
from harness.wire import call_tool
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


SERVICES = ("assistant", "identity", "teller", "vault")
ON_THE_WIRE = {
    "sending": ("teller", b"SendStreamingMessage", "request"),
    "reading": ("vault", b"get_account", "request"),
    "filing": ("identity", b"POST /v1/approvals HTTP", "request"),
    "filed": ("identity", b"POST /v1/approvals HTTP", "reply"),
    "parked": ("teller", b"AUTH_REQUIRED", "in reply"),
    "waking": ("teller", b"POST /v1/wake", "request"),
    "redeeming": ("identity", b"grant-type%3Aapproval", "request"),
    "redeemed": ("identity", b"grant-type%3Aapproval", "reply"),
    "writing": ("vault", b'"deposit"', "request"),
    "written": ("vault", b'"deposit"', "reply"),
    "reporting": ("identity", b"/outcome HTTP", "request"),
    "reported": ("identity", b"/outcome HTTP", "reply"),
}
STAGES = (*ON_THE_WIRE, "pending", "decided", "in the transaction")
BEFORE_A_WRITE = ("sending", "reading", "filing", "filed", "parked", "pending", "waking", "decided")
WORST = [("teller", "written"), ("vault", "in the transaction"), ("identity", "filed"), ("assistant", "parked")]


def crash_runs():
    """The worst four, and then every service at every stage in a seeded order. One run in four may reject."""
    chance, pairs = random.Random(os.environ.get("CRASH_SEED", "1")), list(product(SERVICES, STAGES))
    chance.shuffle(pairs)
    runs = islice(
        cycle([*WORST, *(pair for pair in pairs if pair not in WORST)]), int(os.environ.get("CRASH_RUNS", "8"))
    )
    return [(*run, "reject" if run[1] in BEFORE_A_WRITE and chance.random() < 0.25 else "approve") for run in runs]


@pytest.fixture(scope="module")
def split(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("crash"), free_ports()
    with ExitStack() as stack:
        try:
            places = {"identity": 1, "teller": 4, "vault": 5}
            proxies = {name: stack.enter_context(closing(Proxy(port + place))) for name, place in places.items()}
        except OSError:
            missing("needs a second loopback address")

        def behind_proxies(estate):
            estate["identity"] = {"url": proxies["identity"].url}
            estate["agents"]["teller"]["url"] = proxies["teller"].url
            del estate["tool_servers"]["vault"]["writes"]["unruled"]
            estate["tool_servers"]["vault"]["url"] = proxies["vault"].url

        environment = os.environ | {"PYTHONPATH": str(ROOT / "tests"), "BANK_PAUSE": str(folder / "pause")}
        run = started(folder / "home", "up", bank_file(folder, behind_proxies), "--split", port=port, env=environment)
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

    if stage in ON_THE_WIRE:
        service, marker, when = ON_THE_WIRE[stage]
        proxies[service].wire = Tripwire(marker, when, kill)

    def ask():
        """A turn that fails before anything is filed says so, and the person asks again."""
        result = take_turn(session, lambda _event: None, message=f"deposit 5 into {account}")
        if result.status == "needs_the_user":
            return result
        assert (result.status, session.patiently(filed)) == ("failed", [])
        return None

    def filed():
        found = Approver(session).all(None, 1000)
        return [each.id for each in found if each.action.arguments["account"] == account]

    result = eventually(ask)
    approval = Approver(session).behind(result.answers[0], result.turn_id)
    if stage == "pending":
        kill()
    if stage == "in the transaction":
        pause.touch()
    assert entries(estate, account) == []
    approval = Approver(session).decide(approval, decision)
    if stage == "in the transaction":
        eventually(pause.with_name("paused").exists)
    if stage in ("decided", "in the transaction"):
        kill()
        pause.unlink(missing_ok=True)
        pause.with_name("paused").unlink(missing_ok=True)

    expected = "executed" if decision == "approve" else "rejected"
    assert Approver(session).outcome(approval).state == expected
    eventually(lambda: estate.home.running().services[victim].pid != pid)
    eventually(lambda: first_unready(estate.home.running(), estate.http) is None)
    [outcome] = thread(estate, "ada", result.thread_id)["turns"][0]["outcomes"]
    assert (outcome["reason"], outcome["approval_id"]) == (expected, approval.id)
    assert (filed(), listed(estate, "ada", state="approved")) == ([approval.id], [])
    assert entries(estate, account) == (["5"] if decision == "approve" else [])
