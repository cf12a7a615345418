"""No request makes a service fail. For a long run: FUZZ_EXAMPLES=200 make test ARGS='-k fuzzing'."""

import json
import os
from contextlib import suppress

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from hypothesis.errors import Unsatisfiable

from harness.routes import BY_PROTOCOL, SERVICES, audience_of, described
from harness.tokens import through_assistant
from harness.wire import message

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", "2"))
AGENTS_OWN = ("/v1/catalogue", "/v1/registration", "/v1/rights", "/preview", "/sweep", "/outcome", "POST /v1/approvals")

pytestmark = pytest.mark.timeout(600 + 10 * EXAMPLES)


def seeded(examples):
    quick = {"deadline": None, "suppress_health_check": list(HealthCheck), "phases": [Phase.generate]}
    return settings(max_examples=examples, derandomize=True, database=None, **quick)


def is_a_fault(status, text):
    """What the estate lacks, a model and an encoder, is rightly reported with a 5xx."""
    missing = any(each in text for each in ("encoder_unavailable", "upstream_"))
    return (status >= 500 and not missing) or "error id" in text or "Traceback" in text or '"code":-32603' in text


@pytest.mark.parametrize("service", SERVICES)
@pytest.mark.long
def test_fuzzing_by_each_services_openapi(target, service):
    faults, statuses = {}, set()

    def attack(operation, mode):
        @seeded(EXAMPLES)
        @given(operation.as_strategy(generation_mode=mode))
        def send(case):
            own = {"auth": target.credentials("teller")} if operation.label.endswith(AGENTS_OWN) else {}
            token = target.token(
                "gus" if service != "assistant" else "ada", audience_of(target, service, operation.path)
            )
            reply = case.call(
                base_url=target.url(service), headers={} if own else {"Authorization": f"Bearer {token}"}, **own
            )
            statuses.add(reply.status_code)
            if is_a_fault(reply.status_code, reply.text):
                faults[operation.label] = (reply.text[:200], case.formatted_path, case.query, case.body)

        with suppress(Unsatisfiable, pytest.skip.Exception):  # An operation that takes nothing cannot be got wrong.
            send()

    operations = [each.ok() for each in schemathesis.openapi.from_dict(described(target, service)).get_all_operations()]
    # A new key would leave the other services refusing tokens for a while, and so hide their routes.
    for operation in (each for each in operations if each.path != "/v1/keys"):
        for mode in schemathesis.GenerationMode:
            attack(operation, mode)
    assert (faults, 200 in statuses) == ({}, True)


TEXTS = st.text(max_size=12) | st.sampled_from(["\0", "", "x" * 5000, "..", "NaN", "7001", "1e999", "\u202e"])
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | TEXTS
    | st.sampled_from([2**64, -(2**63), 10**400, float("nan")]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
    max_leaves=5,
)


def places(value, path=()):
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return [path, *(each for key, item in items for each in places(item, (*path, key)))]


def spoilt(value, path, new):
    if not path:
        return new
    copy = value.copy()
    copy[path[0]] = spoilt(value[path[0]], path[1:], new)
    return copy


def rpc(method, **params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


DEPOSIT = {"account": 7001, "amount": "5"}
SENT = message(
    "deposit 5 into 7001",
    "pay_in",
    DEPOSIT,
    contextId="c",
    referenceTaskIds=["t"],
    metadata={"urn:locum:turn": {"turn_id": "t"}},
)
OLD = {"kind": "message", "messageId": "m", "role": "user", "parts": [{"kind": "text", "text": "hi"}]}
A2A = [
    ("/a2a", rpc("SendMessage", **SENT)),
    ("/a2a", rpc("message/send", message=OLD)),
    ("/a2a", rpc("ListTasks", contextId="c", pageSize=5, pageToken="", statusTimestampAfter="2020-01-01T00:00:00Z")),
    ("/a2a", rpc("GetTask", id="t", historyLength=1)),
    ("/a2a/rest/message:send", SENT),
]
CHAT = {
    "model": "chat",
    "stream": False,
    "n": 1,
    "messages": [{"role": "user", "content": [{"type": "text", "text": "hi"}]}],
}
ACTION = {"tool_server": "vault", "tool": "deposit", "arguments": DEPOSIT, "precondition": {"state": "open"}}
SOUND = {
    "teller": A2A,
    "assistant": [*A2A, ("/v1/turns", {"message": "deposit 5 into 7001", "thread_id": "t", "focus": "teller"})],
    "vault": [("/mcp", rpc("tools/call", name="get_account", arguments={"account": 7001}))],
    "gateway": [(BY_PROTOCOL["gateway"][0][1], CHAT)],
    "console": [("/v1/chat/completions", CHAT | {"model": "locum"})],
    "identity": [
        ("/v1/approvals", {"step": "s", "message": "Please.", "action": ACTION}),
        ("/v1/users", {"name": "zed", "settings": {"name": "Zed", "roles": ["saver"], "attributes": {"account": "1"}}}),
        (
            "/v1/rules",
            {"name": "more", "settings": {"tools": ["vault.deposit"], "approver": "chief", "above": 5, "priority": 1}},
        ),
    ],
}


@pytest.mark.parametrize("service", SERVICES)
def test_fuzzing_one_field_of_a_sound_request(target, service):
    """Random bodies stop at the first check, and these get to the last."""
    faults, serial = {}, iter(range(10**9))
    headers = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}

    @seeded(20 * EXAMPLES)
    @given(st.data())
    def send(data):
        path, body = data.draw(st.sampled_from(SOUND[service]))
        fresh = f"n{next(serial)}"
        body = json.loads(
            json.dumps(body)
            .replace(SENT["message"]["messageId"], fresh)
            .replace('"zed"', f'"{fresh}"')
            .replace('"more"', f'"{fresh}"')
            .replace('"s"', f'"{fresh}"')
        )
        body = spoilt(body, place := data.draw(st.sampled_from(places(body))), value := data.draw(VALUES))
        token, own = target.token("gus" if service == "identity" else "ada", audience_of(target, service, path)), {}
        if path == "/v1/approvals" and isinstance(body, dict):
            body["subject_token"], token = through_assistant(target, "ada", "teller"), None
            own = {"auth": target.credentials("teller")}
        version = {"A2A-Version": "0.3" if "message/send" in str(body) else "1.0"}
        reply = target.send("POST", service, path, token, content=json.dumps(body), headers=headers | version, **own)
        if is_a_fault(reply.status_code, reply.text):
            faults[path, place] = (repr(value)[:80], reply.text[:200])

    send()
    assert faults == {}
