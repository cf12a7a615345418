"""Two replicas of every service, behind a reverse proxy, on PostgreSQL.

For the long run: CHAOS_TURNS=1000 make test ARGS='-k replicas_are_killed -s'. CHAOS_SEED picks the victims.
"""

import json
import os
import random
import re
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import count
from uuid import uuid4

import psycopg
import pytest

from harness.approvals import proposed, thread
from harness.branch import with_a_branch
from harness.collector import collector
from harness.command import locum, locum_json
from harness.fleet import PUBLIC, REPLICAS, deployed
from harness.llm import HI, alias
from harness.tokens import issued, through_assistant
from harness.waiting import eventually
from harness.wire import message, said
from locum.cli.commands.chat import take_turn
from locum.cli.session import Approver, Session
from locum.testing import scripted_model

TURNS = int(os.environ.get("CHAOS_TURNS", "60"))

pytestmark = pytest.mark.timeout(900 + 2 * TURNS)


@pytest.fixture(scope="module")
def starting(tmp_path_factory):
    with collector() as (environment, spans), scripted_model() as model:

        def with_a_model(estate):
            with_a_branch(estate)
            estate["gateway"]["models"] = {"chat": alias(model.url)}
            estate["identity"] = {"offer_users": True}
            estate["assistant"] = {"routing": "matcher", "compose": "template"}

        with deployed(tmp_path_factory.mktemp("fleet"), with_a_model, environment) as fleet:
            fleet.spans, fleet.model = spans, model
            fleet.wait("/healthz")
            paths = ("/readyz", "/v1/anything")
            fleet.while_down = {fleet.status(*replica, path) for replica in REPLICAS for path in paths}
            fleet.database.start()
            yield fleet


@pytest.fixture
def fleet(starting):
    starting.wait()
    return starting


class Replica:
    """Calls to one replica of an agent."""

    def __init__(self, fleet, name, number, token):
        self.http, self.url, self.pid = fleet.estate.http, fleet.url(name, number), fleet.process(name, number).pid
        self.headers = {"Authorization": f"Bearer {token}", "A2A-Version": "1.0"}

    def send(self, method, path, **request):
        return self.http.request(method, self.url + path, headers=self.headers, **request)

    def rpc(self, method, params):
        reply = self.send("POST", "/a2a", json={"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).json()
        return reply.get("result") or reply["error"]

    @contextmanager
    def stream(self, path, body):
        headers = self.headers | {"Accept": "text/event-stream"}
        with self.http.stream("POST", self.url + path, json=body, headers=headers) as response:
            yield (json.loads(line[5:]) for line in response.iter_lines() if line.startswith("data:"))

    def start(self, asked):
        return self.rpc("SendMessage", asked | {"configuration": {"returnImmediately": True}})["task"]["id"]


def both(fleet, name, user="ada"):
    estate = fleet.estate
    token = estate.token(user, name) if name == "assistant" else through_assistant(estate, user, name)
    return [Replica(fleet, name, number, token) for number in (0, 1)]


def test_replicas_start_together_while_their_database_is_down_and_recover_by_themselves(fleet):
    assert fleet.while_down == {503}
    assert len(fleet.database.sql("SELECT * FROM signing_keys", "bank_identity")) == 1
    assert fleet.estate.ask("is account 7001 open?").status == "answered"


def test_a_running_service_answers_503_while_its_database_is_down(fleet):
    assistant, teller = both(fleet, "assistant")[0], both(fleet, "teller")[0]
    assert assistant.send("GET", "/v1/threads").is_success
    assert teller.rpc("ListTasks", {})["pageSize"]
    fleet.database.stop()
    try:
        asked = {"jsonrpc": "2.0", "id": 1, "method": "SendStreamingMessage", "params": message("tally 1 coins")}
        for reply in (assistant.send("GET", "/v1/threads"), teller.send("POST", "/a2a", json=asked)):
            assert (reply.status_code, reply.json()["error"]["code"]) == (503, "unavailable")
        assert {fleet.status(*replica) for replica in REPLICAS} == {503}
    finally:
        fleet.database.start()


def test_a_role_reaches_only_its_own_database(fleet):
    own = fleet.secrets("assistant")["LOCUM_DATABASE_URL"]
    psycopg.connect(own).close()
    for other in ("bank_identity", "bank_data_books", "bank_teller"):
        with pytest.raises(psycopg.OperationalError, match="permission denied"):
            psycopg.connect(f"{own.rpartition('/')[0]}/{other}")


def test_an_admins_change_holds_at_once_on_the_other_replica(fleet):
    estate = fleet.estate
    admin = {"Authorization": f"Bearer {estate.token('gus', 'identity')}"}
    for number, change, scopes in ((0, "remove", []), (1, "add", ["accounts:read", "accounts:write"])):
        asked = {"json": {"subject_token": estate.token("bo", "assistant")}, "auth": estate.credentials("assistant")}
        roles = {change: {"roles": ["clerk"]}}
        assert estate.http.patch(fleet.url("identity", number) + "/v1/users/bo", json=roles, headers=admin).is_success
        assert (
            sorted(estate.http.post(fleet.url("identity", 1 - number) + "/v1/rights", **asked).json()["scopes"])
            == scopes
        )
    # A token from before stays void when its user is enabled again.
    for number, disabled, status in ((0, True, 403), (1, False, 403)):
        change = {"set": {"disabled": disabled}}
        assert estate.http.patch(fleet.url("identity", number) + "/v1/users/bo", json=change, headers=admin).is_success
        assert estate.http.post(fleet.url("identity", 1 - number) + "/v1/rights", **asked).status_code == status


def test_a_sign_in_to_the_console_can_change_replica_at_every_step(fleet):
    cookies, steps = {}, count()

    def browse(url, method="GET", **form):
        service, _, rest = url.removeprefix(f"{PUBLIC}/").partition("/")
        headers = {"Host": "bank.invalid", "Cookie": "; ".join(cookies.values())}
        page = fleet.estate.http.request(
            method, f"{fleet.url(service, next(steps) // 2 % 2)}/{rest}", data=form, headers=headers
        )
        cookies.update((each.partition("=")[0], each.partition(";")[0]) for each in page.headers.get_list("set-cookie"))
        return browse(page.headers["location"]) if page.is_redirect else (url, page.text)

    url, page = browse(f"{PUBLIC}/console/sign-in")
    assert url.startswith(f"{PUBLIC}/identity/authorize?")
    url, page = browse(url, "POST", offered="ada", csrf=re.search(r'name="csrf" value="(.*?)"', page)[1])
    assert (url, "Sign out" in page) == (f"{PUBLIC}/console/", True)


def test_one_task_is_continued_on_a_then_b_then_a(fleet):
    a, b = both(fleet, "teller")
    task = a.rpc("SendMessage", message("", "pay_in"))["task"]
    for replica, reply in ((b, "7002"), (a, "17")):
        assert task["status"]["state"] == "TASK_STATE_INPUT_REQUIRED"
        task = replica.rpc("SendMessage", message(reply, taskId=task["id"]))["task"]
    assert said(task) == "Deposit 17 into 7002."
    assert b.rpc("CancelTask", {"id": task["id"]})["status"]["state"] == "TASK_STATE_CANCELED"


def test_a_task_that_runs_on_one_replica_is_read_followed_and_not_repeated_on_the_other(fleet):
    (a, b), asked = both(fleet, "teller"), message("", "tally", {"coins": 20})
    task = {"id": a.start(asked)}
    assert b.rpc("GetTask", task)["status"]["state"] == "TASK_STATE_WORKING"
    with ThreadPoolExecutor() as pool:
        again = pool.submit(b.rpc, "SendMessage", asked)
        with b.stream("/a2a", {"jsonrpc": "2.0", "id": 1, "method": "SubscribeToTask", "params": task}) as events:
            _, progress, *_, artifact, last = (each["result"] for each in events)
    assert said(progress["statusUpdate"]).startswith("Coin ")
    done = f"Process {a.pid} tallied 20 coins."
    assert (artifact["artifactUpdate"]["artifact"]["parts"][0]["text"], said(again.result()["task"])) == (done, done)
    assert last["statusUpdate"]["status"]["state"] == "TASK_STATE_COMPLETED"


def test_a_task_that_runs_on_one_replica_is_cancelled_on_the_other(fleet):
    a, b = both(fleet, "teller")
    task = {"id": a.start(message("", "tally", {"coins": 600}))}
    assert b.rpc("CancelTask", task)["status"]["state"] == "TASK_STATE_CANCELED"
    assert eventually(lambda: a.rpc("GetTask", task)["status"]["state"] == "TASK_STATE_CANCELED")


def test_a_turn_that_runs_on_one_replica_is_followed_and_stopped_on_the_other(fleet):
    (a, b), asked = both(fleet, "assistant"), {"message": "tally 600 coins", "turn_id": uuid4().hex}
    with a.stream("/v1/turns", asked) as first:
        assert any(event["type"] == "progress" for event in first)
        with b.stream("/v1/turns", asked) as second:
            assert next(second)["type"] == "started"
            assert b.send("POST", f"/v1/turns/{asked['turn_id']}/stop").status_code == 204
            result = list(second)[-1]["result"]
        assert (result["message"], list(first)[-1]["result"]) == ("You stopped the turn.", result)


def test_a_replica_that_wakes_after_its_task_was_taken_over_stores_nothing(fleet):
    (a, b), asked = both(fleet, "teller"), message("", "tally", {"coins": 8})
    task = {"id": a.start(asked)}
    os.kill(a.pid, signal.SIGSTOP)
    try:
        done = said(b.rpc("SendMessage", asked)["task"])
    finally:
        os.kill(a.pid, signal.SIGCONT)
    eventually(lambda: a.rpc("GetTask", task)["status"]["state"] != "TASK_STATE_WORKING")
    assert [said(each.rpc("GetTask", task)) for each in (a, b)] == [done, f"Process {b.pid} tallied 8 coins."]


def test_a_replica_that_wakes_after_its_turn_was_taken_over_stores_nothing(fleet):
    (a, b), asked = both(fleet, "assistant"), {"message": "tally 8 coins", "turn_id": uuid4().hex}
    with a.stream("/v1/turns", asked) as events:
        assert any(event["type"] == "progress" for event in events)
        os.kill(a.pid, signal.SIGSTOP)
        try:
            result = b.send("POST", "/v1/turns", json=asked).json()
        finally:
            os.kill(a.pid, signal.SIGCONT)
        assert list(events)[-1]["result"] == result
    assert [each["result"] for each in thread(fleet.estate, "ada", result["thread_id"])["turns"]] == [result]


def test_a_turn_is_one_trace_across_processes_and_holds_no_content(fleet):
    turn = fleet.estate.ask("is account 7777 open?").turn_id
    root = eventually(lambda: [s for s in fleet.spans if s.name == "POST /v1/turns" and turn_of(s, fleet) == turn])[0]
    expected = {
        ("assistant", "invoke_agent assistant"),
        ("identity", "POST /token"),
        ("gateway", "embeddings embed"),
        ("assistant", "invoke_agent teller"),
        ("teller", "POST /a2a"),
        ("teller", "invoke_agent teller"),
        ("vault", "tools/call get_account"),
    }

    def whole():
        spans = {span.id: span for span in fleet.spans if span.trace == root.trace}
        connected = all(span.parent in spans for span in spans.values() if span is not root)
        return connected and expected <= {(span.service, span.name) for span in spans.values()} and spans

    spans = eventually(whole)
    by_name = {span.name: span.attributes for span in spans.values()}
    assert by_name["tools/call get_account"]["gen_ai.operation.name"] == "execute_tool"
    assert by_name["embeddings embed"]["gen_ai.usage.input_tokens"] > 0
    assert not [word for span in spans.values() for word in ("eyJ", "7777 ", "Urgent") if word in span.whole]

    fleet.model.says("A private reply.")
    token = issued(fleet.estate.exchange("assistant", fleet.estate.token("ada", "assistant"), "llm"))
    fleet.estate.send("POST", "gateway", "/v1/chat/completions", token, json={"model": "chat", "messages": HI})
    [chat] = eventually(lambda: [span for span in fleet.spans if span.name == "chat chat"])
    assert (chat.attributes["gen_ai.request.model"], "private" in chat.whole) == ("chat", False)


def turn_of(span, fleet):
    return next((s.attributes.get("locum.turn.id") for s in fleet.spans if s.parent == span.id), None)


def test_logs_are_json_and_name_the_turn_and_the_id_that_the_client_was_given(fleet):
    approval = fleet.estate.approve(proposed(fleet.estate, "stumble over 7003 and it raises", turn_id="logged"))
    lines = [json.loads(line) for replica in REPLICAS for line in fleet.log(*replica).splitlines()]
    [fault] = [line for line in lines if line.get("error_id", "none") in approval.outcome.message][:1]
    assert ("insides" in fault["exception"], "insides" in approval.outcome.message) == (True, False)
    assert {line["service"] for line in lines if line.get("turn_id") == "logged"} >= {"assistant", "vault"}
    assert fault["trace_id"]


def test_doctor_tries_each_hop(fleet):
    fleet.model.plans(say="Hello.")
    found = locum_json("doctor", "--home", fleet.estate.home.path)
    inner = {
        "assistant > encoder",
        "assistant > chat model",
        "assistant > teller",
        "teller > vault",
        "teller > its database",
    }
    assert [check for check in found["checks"] if not check["ok"]] == []
    assert inner <= {check["hop"] for check in found["checks"]}


def test_sigterm_lets_a_turn_and_a_task_finish(fleet):
    assistant, teller = both(fleet, "assistant")[0], both(fleet, "teller")
    task = {"id": teller[0].start(message("", "tally", {"coins": 25}))}
    fleet.process("teller", 0).terminate()
    with assistant.stream("/v1/turns", {"message": "tally 20 coins"}) as events:
        assert any(event["type"] == "progress" for event in events)
        fleet.process("assistant", 0).terminate()
        assert list(events)[-1]["result"]["message"].endswith("tallied 20 coins.")
    for name in ("assistant", "teller"):
        assert fleet.process(name, 0).wait(30) == 0
        fleet.start(name, 0)
    assert said(teller[1].rpc("GetTask", task)) == f"Process {teller[0].pid} tallied 25 coins."


class Person:
    """Asks, decides, and remembers all that they were told."""

    def __init__(self, fleet, user, account):
        self.session = Session(fleet.estate.home, fleet.estate.record, user, fleet.estate.http)
        self.account, self.chance = account, random.Random(account)
        self.database, self.spare = fleet.database, count(account + 100, 4)
        self.threads, self.ends, self.deposits = {}, {}, {account: []}

    def ask(self, text, thread_id):
        """A turn that fails says so, and the person asks again."""
        while True:
            result = take_turn(self.session, lambda _event: None, message=text, thread_id=thread_id)
            self.threads.setdefault(thread_id, []).append(result)
            if result.status != "failed":
                return result
            codes = {each.error.code for each in result.answers if each.error}
            assert (bool(codes), codes - {"unavailable", "deadline"}) == (True, set()), result.message

    def pay_out(self, thread_id):
        """A plan whose three deposits are one set, and rest on a condition. Each has an account of its own."""
        account, way, approver = (
            next(self.spare),
            self.chance.choice(["all", "untick", "break"]),
            Approver(self.session),
        )
        while sum(bool(each.approval_id) for each in self.ask(f"payout {account}", thread_id).answers) < 2:
            pass
        filed = (each for each in approver.all("pending", 1000) if each.action.arguments["account"] == account)
        three = sorted(filed, key=lambda each: each.place)
        assert [str(each.action.arguments["amount"]) for each in three] == ["5", "6", "7"]
        if way == "break":
            eventually(lambda: self.overdraw(account), 60)
        ticked = [each for each in three if way != "untick" or each is not three[1]]
        approver.decide_all(three, [each.id for each in ticked])
        self.ends |= {
            a.id: "rejected" if a not in ticked else "failed" if way == "break" else "executed" for a in three
        }
        self.deposits[account] = [str(each.action.arguments["amount"]) for each in ticked if way != "break"]

    def overdraw(self, account):
        with suppress(psycopg.OperationalError):
            change = f"UPDATE accounts SET state = 'overdrawn' WHERE account = {account} RETURNING state"
            return self.database.sql(change, "bank_data_books")

    def run(self, until):
        for amount in count(1):
            if until():
                return
            kinds = ["read", "approve", "approve", "reject", "asked", "plan"]
            kind, thread_id = "plan" if amount == 2 else self.chance.choice(kinds), f"{self.account}-{amount // 4}"
            if kind == "plan":
                self.pay_out(thread_id)
                continue
            if kind == "read":
                assert self.ask(f"is account {self.account} open?", thread_id).status == "answered"
                continue
            result = self.ask(
                f"deposit {amount} into {self.account}" if kind != "asked" else f"deposit into {self.account}",
                thread_id,
            )
            if kind == "asked":
                assert (result.status, result.answers[0].approval_id) == ("needs_the_user", None)
                result = self.ask(str(amount), thread_id)
            if not (
                result.answers and result.answers[0].approval_id
            ):  # The reply failed, and that closed its question.
                result = self.ask(f"deposit {amount} into {self.account}", thread_id)
            approver = Approver(self.session)
            shown = approver.behind(result.answers[0], result.turn_id)
            approver.decide(shown, "reject" if kind == "reject" else "approve")
            self.ends[shown.id] = "rejected" if kind == "reject" else "executed"
            self.deposits[self.account] += [] if kind == "reject" else [str(amount)]


@pytest.mark.long
def test_nothing_is_lost_or_doubled_while_replicas_are_killed_and_the_database_restarts(fleet):
    chance, harm = random.Random(os.environ.get("CHAOS_SEED", "1")), Counter()
    people = [Person(fleet, user, 7500 + n) for n, user in enumerate(("ada", "bo", "cy", "di"))]
    victims = [("assistant", 1), ("teller", 1), None, ("identity", 0), ("vault", 0)]

    def turns():
        return sum(len(each) for person in people for each in list(person.threads.values()))

    with ThreadPoolExecutor(len(people)) as pool:
        running = [pool.submit(person.run, lambda: turns() >= TURNS) for person in people]
        while not any(each.done() for each in running):
            time.sleep(0.05)
            if turns() < 10 * (harm.total() + 1):
                continue
            victim = victims.pop(0) if victims else chance.choice([*REPLICAS, None, None])
            if victim is None:
                fleet.database.stop(crash=not harm["database"] % 2)
                fleet.database.start()
            else:
                fleet.kill(*victim)
                fleet.start(*victim)
            harm[victim[0] if victim else "database"] += 1
        for each in running:
            each.result()

    fleet.wait()
    for person in people:
        approver = Approver(person.session)
        theirs = [each for each in approver.all(None, 1000) if each.action.arguments["account"] in person.deposits]
        assert {each.id: approver.outcome(each).state for each in theirs} == person.ends
        for account, amounts in person.deposits.items():
            written = fleet.database.sql(f"SELECT what FROM entries WHERE account = {account}", "bank_data_books")
            assert sorted(what for (what,) in written) == sorted(amounts)
        for thread_id, results in person.threads.items():
            stored = thread(fleet.estate, person.session.user, thread_id)["turns"]
            assert [each["result"] for each in stored] == [each.model_dump(mode="json") for each in results]
    writes = sum(len(amounts) for person in people for amounts in person.deposits.values())
    executed = "SELECT details->>'approval_id' FROM audit_log WHERE event = 'executed'"
    assert (
        Counter(fleet.database.sql(executed, "bank_identity")).total()
        == len(set(fleet.database.sql(executed, "bank_identity")))
        == writes
    )
    assert locum("audit", "verify", "--home", fleet.estate.home.path).returncode == 0
    assert (harm["database"] >= 1, harm.total() >= 4) == (True, True)
    failed = sum(
        each.status == "failed" for person in people for results in person.threads.values() for each in results
    )
    plans = sum(len(person.deposits) - 1 for person in people)
    print(f"{turns()} turns, {failed} failed, {plans} plans, {writes} writes, harm {dict(harm)}")
