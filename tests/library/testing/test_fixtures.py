"""The pytest plugin, as a user's tests meet it."""

import os
import subprocess
import sys

import pytest

from harness.bank import BANK
from harness.needs import ROOT
from harness.tokens import claims_of
from harness.waiting import eventually


@pytest.mark.locum(file=BANK, fake=["teller"])
def test_a_fake_peer_answers_parks_and_fails_and_keeps_its_tokens(estate, peers, sign_in):
    teller, ivy = peers["teller"], sign_in(roles=["saver"], attributes={"account": 7001})
    estate.administer("POST", "/v1/rules", name="all", settings={"tools": ["*"], "approver": "requester"})
    eventually(lambda: estate.administer("GET", "/v1/agents/teller")["state"] == "ready")
    teller.answers("Open.")
    teller.parks("Which?")
    teller.fails(400)
    assert [ivy.ask("state of 7001").status for _ in range(3)] == ["answered", "needs_the_user", "failed"]
    assert {(claims_of(each.token)["sub"], claims_of(each.token)["aud"]) for each in teller.received} == {
        (ivy.name, "teller")
    }


STRICT = """
import pytest
from locum.service.http import Client, RequestError

pytestmark = pytest.mark.locum(file={file!r})

def test_unused_step(chat_model):
    chat_model.says("Never asked for.")

@pytest.mark.locum(fake=["desk"])
def test_unexpected_message(estate):
    estate.ask("is L-0001 late?")

def test_unmocked_call(network):
    with Client(trust_env=False) as http, pytest.raises(RequestError):
        http.get("https://elsewhere.test")

def test_no_download(estate):
    assert estate.ask("is L-0001 late?").verdict == "no"
"""


def test_the_fakes_fail_a_test_that_does_not_go_as_scripted_and_need_no_download(tmp_path):
    (tmp_path / "test_strict.py").write_text(STRICT.format(file=str(ROOT / "tests/harness/library.yaml")))
    offline = os.environ | {
        "PYTHONPATH": str(ROOT / "tests"),
        "HF_HOME": str(tmp_path / "hub"),
        "HF_HUB_CACHE": str(tmp_path / "hub"),
    }
    output = subprocess.run(
        [sys.executable, "-m", "pytest", "-q"], cwd=tmp_path, env=offline, capture_output=True, text=True
    ).stdout
    for cause in (
        "1 unused steps",
        "1 unexpected messages",
        "not mocked: GET https://elsewhere.test",
        "4 passed, 3 errors",
    ):
        assert cause in output, output
    assert not list(tmp_path.rglob("*.onnx"))
