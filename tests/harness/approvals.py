"""Identity's approvals API, called by hand."""

from uuid import uuid4

import yaml

from harness import bank
from harness.tokens import through_assistant
from locum.contract.oauth import APPROVAL_GRANT


def proposed(estate, message, user=None, **fields):
    """The one approval that a turn files."""
    result = estate.ask(message, user, **fields)
    [answer] = result.answers
    assert (result.status, bool(answer.approval_id)) == ("needs_the_user", True), result.message
    return answer.approval_id


def decide(estate, user, approval_id, digest, decision="approve"):
    body = {"decision": decision, "digest": digest}
    return estate.send(
        "POST", "identity", f"/v1/approvals/{approval_id}/decision", estate.token(user, "approvals"), json=body
    )


def file(estate, user, tool, arguments, *, token=None, step=None, message="Please.", beside=None, **action):
    """File as the bank's teller, with no task behind it."""
    body = {
        "subject_token": token or through_assistant(estate, user, "teller"),
        "step": step or uuid4().hex,
        "message": message,
        "action": {"tool_server": "vault", "tool": tool, "arguments": arguments, **action},
        **(beside or {}),
    }
    return estate.send("POST", "identity", "/v1/approvals", json=body, auth=estate.credentials("teller"))


def redeem(estate, agent, approval_id):
    form = {"grant_type": APPROVAL_GRANT, "approval_id": approval_id}
    return estate.send("POST", "identity", "/token", data=form, auth=estate.credentials(agent))


def listed(estate, user, **query):
    return estate.send("GET", "identity", "/v1/approvals", estate.token(user, "approvals"), params=query).json()[
        "approvals"
    ]


def pending_for(estate, user):
    """The actions that they have asked for. An approver is listed other people's too."""
    return [each["action"] for each in listed(estate, user, state="pending") if each["requester"] == user]


def thread(estate, user, thread_id):
    return estate.send("GET", "assistant", f"/v1/threads/{thread_id}", estate.token(user, "assistant")).json()


def bank_file(folder, change=lambda _estate: None):
    """The bank's file, with changes."""
    change(estate := yaml.safe_load(bank.BANK.read_text()))
    (folder / "locum.yaml").write_text(yaml.safe_dump(estate, sort_keys=False))
    return folder / "locum.yaml"


def without_a_teller(estate):
    """The teller is registered and does not run, so that a test can play it."""
    del estate["agents"]["teller"]["app"]
    estate["agents"]["teller"]["url"] = "https://teller.test"
