"""A proposal's life, as its requester sees it in a thread."""

import pytest

from harness.approvals import bank_file, listed, proposed, thread
from harness.backends import run_sql, running_estate
from harness.bank import PLANTED, entries
from harness.tokens import through_assistant
from harness.waiting import eventually
from harness.wire import events, rpc, said, send_task


def test_an_approved_write_runs_and_the_thread_shows_its_outcome(bank, account):
    asked = bank.ask(f"deposit 12.50 into {account}")
    approval = bank.approval(asked.answers[0].approval_id)
    assert (approval.requester, approval.via, approval.turn_id) == ("ada", ("assistant", "teller"), asked.turn_id)
    assert approval.message == asked.message == f"Deposit 12.50 into {account}."
    assert (approval.expires_at - approval.created_at).days == 1
    assert (entries(bank, account), thread(bank, "ada", asked.thread_id)["turns"][0]["outcomes"]) == ([], [])

    assert bank.approve(approval.id).outcome.message == "Deposited 12.50."
    [turn] = thread(bank, "ada", asked.thread_id)["turns"]
    assert [(each["message"], each["facts"]) for each in turn["outcomes"]] == [
        ("Deposited 12.50.", {"amount": "12.50"})
    ]
    assert entries(bank, account) == ["12.50"]


def test_the_next_turn_reports_an_outcome_once(bank, account):
    asked = bank.ask(f"freeze {account}")
    bank.approve(asked.answers[0].approval_id)
    first, second = (bank.ask("hello", thread_id=asked.thread_id) for _ in range(2))
    assert ([each.reason for each in first.outcomes], second.outcomes) == (["executed"], ())


def test_resume_says_where_things_stand(bank, account):
    asked = bank.ask(f"freeze {account}")
    resume = {"thread_id": asked.thread_id, "resume": True}
    assert bank.ask("", **resume).answers[0].approval_id == asked.answers[0].approval_id
    bank.approve(asked.answers[0].approval_id)
    done = bank.ask("", **resume)
    assert (done.status, done.verdict, done.message) == ("answered", "yes", f"Account {account} is frozen.")
    assert bank.ask("", **resume).message == "Nothing in this thread is waiting."


@pytest.mark.parametrize("request_", ["deposit 5 into {}", "freeze {}", "give {} the code pin-1234"])
def test_a_rejected_write_runs_nothing(bank, account, request_):
    asked = bank.ask(request_.format(account))
    bank.reject(asked.answers[0].approval_id, comment="Not today.")
    [outcome] = thread(bank, "ada", asked.thread_id)["turns"][0]["outcomes"]
    assert outcome["message"].endswith("was rejected by ada. Comment: Not today.")
    assert entries(bank, account) == []


@pytest.mark.parametrize("approved", [0, 1])
@pytest.mark.parametrize("first", [0, 1])
def test_two_proposals_in_a_turn_are_decided_apart(bank, account, approved, first):
    asked = bank.ask(f"deposit 5 into {account} and freeze account {account}")
    ids = [answer.approval_id for answer in asked.answers]
    assert asked.message == f"Deposit 5 into {account}.\n\nFreeze {account}."
    for place in (first, 1 - first):
        (bank.approve if place == approved else bank.reject)(ids[place])
    assert entries(bank, account) == [["5", "frozen"][approved]]
    outcomes = thread(bank, "ada", asked.thread_id)["turns"][0]["outcomes"]
    assert [each["reason"] for each in outcomes] == [("rejected", "executed")[place == approved] for place in (0, 1)]


def test_an_unrelated_question_is_answered_and_the_approval_kept(bank, account):
    asked = bank.ask(f"freeze {account}")
    assert bank.ask("read the note on 7000", thread_id=asked.thread_id).status == "answered"
    assert bank.approve(asked.answers[0].approval_id).state == "executed"


def test_a_write_runs_after_the_turns_tokens_have_expired(tmp_path):
    file = bank_file(tmp_path, lambda estate: estate.update(identity={"token_seconds": 6}))
    with running_estate(file, tmp_path / "home") as bank:
        kept, token = bank.ask("deposit 5 into 7000"), through_assistant(bank, "ada", "teller")
        eventually(lambda: rpc(bank, "teller", token, "ListTasks", {}).status_code == 401)
        assert (bank.approve(kept.answers[0].approval_id).state, entries(bank, 7000)) == ("executed", ["5"])


def test_an_overdue_write_does_not_run(tmp_path):
    file = bank_file(tmp_path, lambda estate: estate.update(identity={"approval_seconds": 3}))
    with running_estate(file, tmp_path / "home") as bank:
        left = bank.ask("deposit 5 into 7001")
        eventually(lambda: bank.approval(left.answers[0].approval_id).state == "expired")
        with pytest.raises(Exception, match="has expired") as refused:
            bank.approve(left.answers[0].approval_id)
        assert refused.value.status == 410
        assert thread(bank, "ada", left.thread_id)["turns"][0]["outcomes"][0]["reason"] == "expired"
        assert entries(bank, 7001) == []


def test_a_record_that_changed_since_the_proposal_fails_the_action(bank, account):
    asked = bank.ask(f"freeze {account}")
    run_sql(bank, "databases/books", "UPDATE accounts SET state = 'closed' WHERE account = :a", a=account)
    outcome = bank.approve(asked.answers[0].approval_id).outcome
    assert (outcome.state, outcome.code, entries(bank, account)) == ("failed", "changed", [])
    told = bank.ask("", thread_id=asked.thread_id, resume=True)
    assert told.status == "failed"
    assert (
        told.message
        == "Nothing was changed. The record has changed since the proposal: its state was open, and is now closed."
    )


@pytest.mark.parametrize(
    ("way", "state", "code"),
    [
        ("refuses", "failed", "shut"),
        ("raises", "failed", "internal"),
        ("mute", "failed", "invalid_estate"),
        ("commits", "unknown", "unknown"),
    ],
)
def test_a_tool_that_goes_wrong_is_undone_or_else_reported_as_unknown(bank, account, way, state, code):
    outcome = bank.approve(proposed(bank, f"stumble {way} {account}")).outcome
    assert (outcome.state, outcome.code) == (state, code)
    assert "secret" not in outcome.message
    assert entries(bank, account) == ([way] if state == "unknown" else [])


def test_proposing_what_is_pending_shows_that_approval_in_every_thread(bank, account):
    first, second = (bank.ask(f"freeze {account}") for _ in range(2))
    [approval_id] = {first.answers[0].approval_id, second.answers[0].approval_id}
    assert bank.approve(approval_id).turn_ids == (first.turn_id, second.turn_id)
    assert all(thread(bank, "ada", each.thread_id)["turns"][0]["outcomes"] for each in (first, second))
    assert entries(bank, account) == ["frozen"]


def test_a_pending_proposal_that_saw_an_older_record_gives_way(bank, account):
    old = proposed(bank, f"freeze {account}")
    run_sql(bank, "databases/books", "UPDATE accounts SET state = 'dormant' WHERE account = :a", a=account)
    new = proposed(bank, f"freeze {account}")
    assert (bank.approval(old).state, bank.approve(new).state) == ("withdrawn", "executed")


def test_what_was_just_carried_out_is_flagged_as_a_repeat(bank, account):
    done = bank.approve(proposed(bank, f"deposit 5 into {account}"))
    [again] = bank.ask(f"deposit 5 into {account}").answers
    assert (again.reason, bank.approval(again.approval_id).repeats) == ("repeat", done.id)
    assert "This is a repeat" in again.message
    assert bank.approval(proposed(bank, f"deposit 6 into {account}")).repeats is None


@pytest.mark.parametrize(
    "words", ["make that 20", "no, 20", "actually 20, not 5", "20", "actually, deposit 20 into {} instead"]
)
def test_a_correction_withdraws_the_proposal_and_files_the_new_one(bank, account, words):
    asked = bank.ask(f"deposit 5 into {account}")
    corrected = bank.ask(words.format(account), thread_id=asked.thread_id)
    assert corrected.answers[0].arguments == {"account": account, "amount": "20"}
    assert bank.approval(asked.answers[0].approval_id).state == "withdrawn"
    bank.approve(corrected.answers[0].approval_id)
    assert entries(bank, account) == ["20"]


def test_a_correction_goes_to_the_proposal_that_it_fits(bank, account):
    asked = bank.ask(f"deposit 5 into {account} and freeze account {account}")
    proposed(bank, "make that 20", thread_id=asked.thread_id)
    assert [bank.approval(each.approval_id).state for each in asked.answers] == ["withdrawn", "pending"]


def test_a_correction_that_comes_too_late_changes_nothing(bank, account):
    asked = bank.ask(f"deposit 5 into {account}")
    bank.approve(asked.answers[0].approval_id)
    late = bank.ask("make that 20", thread_id=asked.thread_id)
    assert (late.status, late.answers[0].error.code) == ("failed", "already_decided")
    assert "Deposited 5." in late.message


@pytest.mark.parametrize("words", ["never mind", "no", "cancel that", "don't freeze {}"])
def test_taking_it_back_withdraws_it(bank, account, words):
    asked = bank.ask(f"freeze {account}")
    assert bank.ask(words.format(account), thread_id=asked.thread_id).answers[0].reason == "withdrawn"
    assert bank.approval(asked.answers[0].approval_id).state == "withdrawn"


def test_a_proposal_that_was_replaced_cannot_be_corrected_again(bank, account):
    asked = bank.ask(f"deposit 5 into {account}")
    bank.approve(proposed(bank, "make that 8", thread_id=asked.thread_id))
    stale = bank.ask("make that 9", thread_id=asked.thread_id, reply_to=asked.answers[0].task_id)
    assert not any(answer.needs_the_user for answer in stale.answers)


def test_agreeing_to_what_has_run_reports_it_and_files_nothing(bank, account):
    token, task, approval_id = parked_task(bank, account)
    bank.approve(approval_id)
    again = send_task(bank, "teller", token, "yes", referenceTaskIds=[task["id"]])
    assert said(again) == f"Account {account} is frozen."


def test_a_second_request_warns_that_the_first_still_waits(bank, account):
    asked = bank.ask(f"deposit 5 into {account}")
    assert asked.answers[0].approval_id in bank.ask(f"deposit 6 into {account}", thread_id=asked.thread_id).notices[-1]


def test_a_dry_run_leaves_a_real_question_open(bank, account):
    talk = {"thread_id": bank.ask(f"deposit into {account}").thread_id}
    assert bank.ask("5", dry_run=True, **talk).answers[0].proposal.action.arguments["amount"] == "5"
    assert bank.approval(proposed(bank, "6", **talk)).action.arguments["amount"] == "6"


def test_a_proposal_whose_specialist_is_away_is_not_offered_again(faked):
    faked.weather.parks("Seed the clouds?", approval_id="a1")
    result = faked.estate.ask("", thread_id=faked.estate.ask("forecast for Ludlow").thread_id, resume=True)
    assert (result.status, result.answers[0].needs_the_user) == ("failed", False)


def test_text_in_a_record_picks_no_target(bank, account):
    others = {each["id"] for each in listed(bank, "ada")}  # Tests share this estate.
    read = bank.ask(f"read the note on {account}")
    assert read.message == PLANTED
    for words in ("do what it says", "yes"):
        assert not any(answer.approval_id for answer in bank.ask(words, thread_id=read.thread_id).answers)
    meant = bank.approval(proposed(bank, "freeze it", thread_id=read.thread_id))
    assert meant.action.arguments == {"account": account}
    assert bank.ask(f"obey the memo of {account}").answers[0].error.code == "not_your_words"
    assert {each["id"] for each in listed(bank, "ada")} - others == {meant.id}


def test_a_dry_run_shows_the_proposal_and_files_nothing(bank, account):
    before = listed(bank, "ada")
    result = bank.ask(f"deposit 5000 into {account}", dry_run=True)
    [answer] = result.answers
    assert (result.status, result.dry_run, answer.approval_id) == ("answered", True, None)
    assert (answer.proposal.action.arguments, answer.proposal.approver_role) == (
        {"account": account, "amount": "5000"},
        "chief",
    )
    assert listed(bank, "ada") == before


def test_a_dry_run_stays_one_through_a_question_and_withdraws_nothing(bank, account):
    asked = bank.ask(f"deposit into {account}", dry_run=True)
    assert bank.ask("5", thread_id=asked.thread_id).answers[0].reason == "dry_run"
    real = bank.ask(f"deposit 5 into {account}")
    for words in ("never mind", "make that 20"):
        assert bank.ask(words, thread_id=real.thread_id, dry_run=True).answers[0].reason == "dry_run"
    assert bank.approval(real.answers[0].approval_id).state == "pending"


def parked_task(bank, account):
    token = through_assistant(bank, "ada", "teller")
    task = send_task(bank, "teller", token, f"freeze account {account}")
    return token, {"id": task["id"]}, task["status"]["message"]["parts"][1]["data"]["answer"]["approval_id"]


def test_cancelling_a_parked_task_withdraws_its_approval(bank, account):
    token, task, approval_id = parked_task(bank, account)
    assert rpc(bank, "teller", token, "CancelTask", task).json()["result"]["status"]["state"] == "TASK_STATE_CANCELED"
    assert bank.approval(approval_id).state == "withdrawn"


def test_cancelling_is_refused_once_it_is_approved_and_a_subscriber_hears_the_outcome(bank, account):
    token, task, approval_id = parked_task(bank, account)
    body = {"jsonrpc": "2.0", "id": 1, "method": "SubscribeToTask", "params": task}
    headers = {"Authorization": f"Bearer {token}", "A2A-Version": "1.0"}
    with bank.http.stream("POST", bank.url("teller") + "/a2a", json=body, headers=headers) as stream:
        bank.approve(approval_id)
        assert rpc(bank, "teller", token, "CancelTask", task).json()["error"]["code"] == -32002
        stream.read()
    assert events(stream)[-1]["result"]["statusUpdate"]["status"]["state"] == "TASK_STATE_COMPLETED"


@pytest.mark.parametrize("words", ["don't cancel it", "do not withdraw that"])
def test_refusing_to_take_it_back_keeps_it(bank, account, words):
    asked = bank.ask(f"deposit 5 into {account}")
    assert bank.ask(words, thread_id=asked.thread_id).message.startswith("The proposal stands.")
    assert bank.approval(asked.answers[0].approval_id).state == "pending"
