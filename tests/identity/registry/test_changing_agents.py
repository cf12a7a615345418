"""What waits in a thread when its agent is changed, disabled or removed."""

import os

import pytest
import yaml

from harness.approvals import decide, file, proposed, redeem
from harness.backends import running_estate
from harness.command import locum, locum_json
from harness.servers import listening
from harness.waiting import eventually
from locum import LocumError
from locum.testing import free_ports

BANK = pytest.mark.locum(file="../../harness/bank.yaml")


@BANK
def test_a_disabled_agent_is_not_asked_and_its_proposal_waits_until_it_is_enabled(estate):
    approval_id = proposed(estate, "deposit 5 into 7001")
    estate.administer("PATCH", "/v1/agents/teller", set={"disabled": True})
    assert estate.ask("state of 7001").status == "out_of_scope"
    with pytest.raises(LocumError, match="teller is disabled, so this stays pending"):
        estate.approve(approval_id)
    estate.administer("PATCH", "/v1/agents/teller", set={"disabled": False})
    assert estate.approve(approval_id).state == "executed"


def test_what_was_approved_does_not_run_once_its_agent_is_disabled(vault):
    filed = file(vault, "ada", "deposit", {"account": 7001, "amount": "5"}).json()
    assert decide(vault, "ada", filed["id"], filed["digest"]).is_success
    vault.administer("PATCH", "/v1/agents/teller", set={"disabled": True})
    assert redeem(vault, "teller", filed["id"]).json()["error"] == "invalid_grant"
    assert vault.approval(filed["id"]).outcome.message == "teller is disabled."


@BANK
@pytest.mark.parametrize(
    ("message", "then"),
    [("deposit 5 into 7001", "Your list of approvals shows it."), ("deposit into 7001", "has ended.")],
)
def test_what_a_removed_agent_left_waiting_is_reported_once_and_not_offered_again(estate, message, then):
    first = estate.ask(message)
    assert first.status == "needs_the_user"
    estate.administer("DELETE", "/v1/agents/teller")
    told, later = (estate.ask("", thread_id=first.thread_id, resume=True) for _ in range(2))
    assert (told.status, told.message.endswith(then)) == ("failed", True)
    assert later.message == "Nothing in this thread is waiting."


ROOMS = """
from locum import Answer, Specialist, Turn

rooms = Specialist("rooms", "Meeting rooms.")

@rooms.skill(scope="rooms:read", examples=["is a room free?", "any rooms vacant?", "find me a room"])
async def is_free(turn: Turn, ARGUMENT: int) -> Answer:
    \'\'\'Whether a room is free.\'\'\'
    return Answer.yes("It is free.")
"""


def test_a_changed_card_shows_in_doctor_and_ends_a_question_that_has_lost_its_meaning(tmp_path):
    port = free_ports()
    settings = {
        "name": "office",
        "development": True,
        "gateway": {"encoder": {"folder": "none"}},
        "scopes": {"rooms:read": "See rooms."},
        "roles": {"all": {"scopes": ["rooms:read", "locum:admin"]}},
        "users": {"ada": {"roles": ["all"]}},
    }
    (tmp_path / "locum.yaml").write_text(yaml.safe_dump(settings))
    with running_estate(tmp_path, tmp_path / "home") as estate:
        entry = {"url": f"http://127.0.0.1:{port}", "scopes": ["rooms:read"]}
        secret = estate.administer("POST", "/v1/agents?later=true", name="rooms", settings=entry)["client_secret"]

        def serving(argument):
            (tmp_path / f"{argument}.py").write_text(ROOMS.replace("ARGUMENT", argument))
            command = ["locum", "serve", f"{argument}:rooms", "--listen", f"127.0.0.1:{port}", "--home", "state"]
            variables = {"LOCUM_IDENTITY_URL": estate.url("identity"), "LOCUM_CLIENT_SECRET": secret}
            return listening(port, *command, cwd=tmp_path, env=os.environ | variables)

        with serving("day"):
            eventually(lambda: estate.administer("GET", "/v1/agents/rooms")["state"] == "ready")
            asked = estate.ask("is a room free?")
            assert asked.message == "What day?"
        with serving("floor"):
            checks = locum_json("doctor", "--home", estate.home.path)["checks"]
            assert "Run `locum agents refresh rooms`." in [each["advice"] for each in checks]
            assert locum("agents", "refresh", "rooms", "--home", estate.home.path).returncode == 0
            assert (
                estate.ask("5", thread_id=asked.thread_id).message == "rooms has changed since then; please ask again."
            )
