"""What a change of the catalogue, a restart and a pile of proposals cost the assistant. Work is counted, not timed."""

import threading

import numpy as np
import pytest

from harness.approvals import bank_file, proposed
from harness.backends import run_sql, running_estate
from harness.needs import encoder
from harness.tokens import through_assistant
from harness.waiting import eventually
from locum.a2a.call import Peer
from locum.routing.index import Index
from locum.routing.router import LEARNING_NOTICE
from locum_agents.assistant import directories

PENDING = 5


def with_an_encoder(estate):
    del estate["gateway"]
    estate["limits"] = {"pending_approvals": PENDING}


@pytest.fixture(scope="module")
def estate(tmp_path_factory):
    encoder()
    folder = tmp_path_factory.mktemp("load")
    with running_estate(bank_file(folder, with_an_encoder), folder / "home") as running:
        yield running


def counted(monkeypatch, owner, name):
    calls, real = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given, **named: (calls.append(given), real(*given, **named))[1])
    return calls


def test_a_change_of_deadline_fits_nothing(estate, monkeypatch):
    learnt = counted(monkeypatch, Index, "learn")
    estate.administer("PATCH", "/v1/agents/teller", set={"deadline_seconds": 25})
    result = estate.ask("is account 7001 open?")
    assert (result.status, result.usage.embedding_calls, learnt) == ("answered", 1, [])


def test_the_old_index_serves_until_a_large_change_is_fitted_but_a_disabled_agent_is_gone_at_once(estate, monkeypatch):
    monkeypatch.setattr(directories, "QUICKLY_ENCODED", 1)
    real, fitted = Index.learn, threading.Event()
    monkeypatch.setattr(Index, "learn", lambda *given: (fitted.wait(120), real(*given))[1])
    examples = ["weather forecast for {account}", "will it rain on {account}", "rain forecast {account}"]
    try:
        estate.administer("PATCH", "/v1/agents/teller", set={"examples": {"read_note": examples}})
        assert estate.ask("is account 7001 open?").status == "answered"
        assert LEARNING_NOTICE in estate.ask("what is the weather forecast?").notices
    finally:
        fitted.set()
    assert eventually(lambda: estate.ask("weather forecast for 7001").status == "answered")
    estate.administer("PATCH", "/v1/agents/teller", set={"disabled": True})
    try:
        assert estate.ask("is account 7001 open?").answers == ()
    finally:
        estate.administer("PATCH", "/v1/agents/teller", set={"disabled": False})


def test_many_proposals_are_asked_about_in_one_call_and_one_too_many_is_refused(estate, monkeypatch):
    filed = [proposed(estate, f"deposit 5 into {7010 + n}", "bo", thread_id="pile") for n in range(PENDING)]
    refused = estate.ask("deposit 5 into 7020", "bo", thread_id="pile")
    assert (refused.answers[0].error.code, "decide or withdraw" in refused.message) == ("too_many", True)
    estate.approve(filed[2], "bo")
    asked = counted(monkeypatch, Peer, "collect")
    result = estate.ask("is account 7001 open?", "bo", thread_id="pile")
    assert (len(asked), [each.approval_id for each in result.outcomes]) == (1, [filed[2]])


def test_only_the_owner_learns_which_tasks_wait(estate):
    task = {"task_ids": [estate.ask("deposit 5 into 7030", "cy").answers[0].task_id]}
    told = [
        estate.send("POST", "teller", "/v1/waiting", through_assistant(estate, user, "teller"), json=task)
        for user in ("cy", "di")
    ]
    assert [each.json() for each in told] == [task, {"task_ids": []}]


def test_a_later_start_fits_nothing_and_a_spoilt_fit_is_made_again(tmp_path, monkeypatch):
    encoder()
    inverted, file, fits = counted(monkeypatch, np.linalg, "inv"), bank_file(tmp_path, with_an_encoder), []
    for spoil in (False, True, False):
        with running_estate(file, tmp_path / "home") as estate:
            assert estate.ask("is account 7001 open?").status == "answered"
            fits.append(len(inverted))
            if spoil:
                run_sql(estate, "services/assistant", "UPDATE fits SET content = :cut", cut=b"PK")
    assert fits == [1, 1, 2]
