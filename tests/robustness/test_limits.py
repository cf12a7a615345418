"""Past a limit, a service refuses at once and stays up."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest

from harness.routes import SERVICES
from harness.tokens import through_assistant
from harness.waiting import eventually
from harness.wire import message, rpc
from locum import LocumError
from locum.estate.config.limits import DEFAULT_LIMITS
from locum.service import admission
from locum.service.admission import Capacity

TAKES_A_BODY = {"identity": "/v1/users", "assistant": "/v1/turns", "teller": "/a2a", "vault": "/mcp"}


def post(estate, service, content):
    path = TAKES_A_BODY.get(service, "/v1/chat/completions")
    reply = estate.send("POST", service, path, content=content, headers={"Content-Type": "application/json"})
    return reply.status_code, reply.json()["error"]


def connect(estate, service):
    return socket.create_connection(("127.0.0.1", urlsplit(estate.url(service)).port), timeout=20)


@pytest.mark.parametrize("service", SERVICES)
def test_a_body_that_is_too_large_or_too_deep(target, service):
    for content in (b" " * 9_000_000, iter([b" " * 1_000_000] * 9)):
        status, error = post(target, service, content)
        assert (status, error["code"]) == (413, "too_large")
    for content in (b"[" * 65 + b"]" * 65, b'{"a":' * 40_000):
        status, error = post(target, service, content)
        assert (status, error["message"]) == (
            400 if service in ("console", "gateway") else 422,
            "The body nests more than 64 deep.",
        )
    assert post(target, service, ("[" * 9000).encode("utf-16"))[1]["message"] == "The body is not valid JSON in UTF-8."
    assert post(target, service, json.dumps([['\\"[{\U0001f600\\ud800'] * 9] * 99))[0] == 401


def test_a_head_that_never_ends(target):
    with connect(target, "identity") as stranger, pytest.raises(ConnectionError):
        stranger.sendall(b"GET /healthz HTTP/1.1\r\nX: " + b"x" * 10**8)
    assert target.send("GET", "identity", "/healthz").is_success


def test_too_many_open_requests_are_shed_and_probes_still_pass(target):
    with ExitStack() as stack:
        for _ in range(DEFAULT_LIMITS.open_requests):
            stack.enter_context(connect(target, "vault")).sendall(b"POST /mcp HTTP/1.1\r\nContent-Length: 9\r\n\r\n")
        shed = eventually(lambda: (reply := target.send("POST", "vault", "/mcp")).status_code == 429 and reply)
        assert (shed.json()["error"]["code"], shed.headers["Retry-After"]) == ("overloaded", "1")
        assert target.send("GET", "vault", "/readyz").is_success
    eventually(lambda: target.ask("is account 7001 open?").status == "answered")


def test_one_user_cannot_take_all_the_turns(library):
    user = library.sign_in("librarian")
    token, asked = user.token("assistant"), {"message": "misbehave in the way called waits"}
    with ThreadPoolExecutor(many := DEFAULT_LIMITS.turns_per_user + 6) as pool:
        burst = [pool.submit(library.send, "POST", "assistant", "/v1/turns", token, json=asked) for _ in range(many)]
        refused = eventually(lambda: [each.result() for each in burst if each.done()])[0]
        assert (refused.status_code, "You have 64 turns running" in refused.text) == (429, True)
    assert {each.result().status_code for each in burst} == {200, 429}
    assert user.ask("is L-0001 late").status == "answered"


def test_one_user_cannot_leave_tasks_running_without_bound(target):
    token = through_assistant(target, "di", "teller")
    asked = (
        message("", "tally", {"coins": 9000}) | {"configuration": {"returnImmediately": True}}
        for _ in range(DEFAULT_LIMITS.tasks_per_user + 1)
    )
    *taken, refused = (rpc(target, "teller", token, "SendMessage", each) for each in asked)
    assert ({each.status_code for each in taken}, refused.status_code) == ({200}, 429)
    assert target.ask("is account 7001 open?").status == "answered"
    for each in taken:
        rpc(target, "teller", token, "CancelTask", {"id": each.json()["result"]["task"]["id"]})


def test_a_replica_takes_only_so_much_from_all_users():
    capacity = Capacity("turns", 3, 2)
    for user in ("ada", "ada", "bo"):
        capacity.take(user)
    with pytest.raises(LocumError, match="Too many turns are running"):
        capacity.take("cy")
    capacity.give_back("ada")
    capacity.take("cy")


def test_a_user_who_sends_too_fast_is_slowed_and_nobody_else(target):
    token = target.token("eve", "identity")
    with connect(target, "identity") as flood, flood.makefile("rb") as replies:
        for _ in range(50):
            flood.sendall(f"GET /v1/account HTTP/1.1\r\nAuthorization: Bearer {token}\r\n\r\n".encode() * 100)
            seen = b""
            while seen.count(b"HTTP/1.1 ") < 100:
                seen += replies.read1()
            if b'"too_fast"' in seen:
                break
    assert b"HTTP/1.1 429" in seen
    assert target.send("GET", "identity", "/v1/account", target.token("bo", "identity")).is_success


def test_the_allowance_comes_back_with_time():
    now = [0.0]
    limit = admission.Pace(lambda: now[0])

    def taken():
        for count in range(10**4):
            try:
                limit.take("ada")
            except LocumError:
                return count
        return None

    assert taken() == pytest.approx(1000, abs=1)
    now[0] += 2
    assert taken() == pytest.approx(200, abs=1)
