"""A turn's writes are one decision, and a write's conditions are asked again when it runs."""

import pytest

from harness.approvals import file, listed, redeem, thread
from harness.backends import run_sql
from harness.bank import entries
from harness.branch import set_state
from harness.command import locum, locum_json
from harness.tokens import claims_of
from harness.waiting import eventually
from harness.wire import call_tool, said, send_task
from locum.contract.action import Premise, Proviso
from locum.contract.turn import StepAnswer
from locum.plan.checker import Signature
from locum.plan.formula import Formula
from locum.plan.model import Ask, Plan, Step, Sum
from locum.plan.proviso import GATE, holds
from locum.specialist.settler import Settler
from locum_identity.approvals import conditions


def proposals(estate, message, user="ada", **fields):
    """The turn, and its approvals in the order in which they run."""
    result = estate.ask(message, user, **fields)
    assert result.status == "needs_the_user", result.message
    return result, sorted(listed(estate, user, turn_id=result.turn_id), key=lambda each: each["place"])


def decide_all(estate, user, approvals, rejected=(), **more):
    ticks = [
        {"id": each["id"], "digest": each["digest"], "decision": "reject" if place in rejected else "approve"}
        for place, each in enumerate(approvals)
    ]
    token = estate.token(user, "approvals")
    return estate.send("POST", "identity", "/v1/approvals/decisions", token, json={"decisions": ticks, **more})


def ended(estate, approvals, user="ada"):
    def states():
        found = [estate.approval(each["id"], user).state for each in approvals]
        return not {"pending", "approved"} & set(found) and found

    return eventually(states)


def test_the_writes_of_several_steps_and_of_one_skill_run_in_order_and_the_unticked_do_not(branch, account):
    result, three = proposals(branch, f"payout {account}")
    assert [str(each["action"]["arguments"]["amount"]) for each in three] == ["5", "6", "7"]
    assert len({each["digest"] for each in three}) == 3
    assert decide_all(branch, "ada", three, rejected=[1]).status_code == 200
    assert (ended(branch, three), entries(branch, account)) == (["executed", "rejected", "executed"], ["5", "7"])
    outcomes = eventually(lambda: len(o := thread(branch, "ada", result.thread_id)["turns"][0]["outcomes"]) == 2 and o)
    assert outcomes[1]["message"].startswith("1 of 2 changes were carried out.\n1. Nothing was changed")


def test_one_wrong_digest_leaves_the_whole_set_undecided(branch, account):
    _, two = proposals(branch, f"instalments for {account}")
    assert decide_all(branch, "ada", [two[0], two[1] | {"digest": "0"}]).status_code == 409
    assert decide_all(branch, "bo", two).status_code == 404
    assert decide_all(branch, "ada", [two[0], two[0]]).status_code == 422
    assert [branch.approval(each["id"]).state for each in two] == ["pending", "pending"]


@pytest.mark.parametrize(("way", "state", "written"), [("stop", "failed", []), ("go_on", "executed", ["5"])])
def test_the_approver_says_what_a_failure_does_to_the_rest(branch, account, way, state, written):
    _, two = proposals(branch, f"gamble {account}")
    decide_all(branch, "ada", two, if_one_fails=way)
    assert (ended(branch, two), entries(branch, account)) == (["failed", state], written)
    assert branch.approval(two[1]["id"]).is_stale == (way == "stop")


def test_an_agent_cannot_run_an_action_ahead_of_its_turn(vault, account):
    two = [file(vault, "ada", "deposit", {"account": account, "amount": each}).json() for each in ("1", "2")]
    decide_all(vault, "ada", two)
    assert redeem(vault, "teller", two[1]["id"]).json()["error"] == "authorization_pending"
    assert redeem(vault, "teller", two[0]["id"]).status_code == 200


def test_what_one_skill_proposed_is_shown_again_and_withdrawn_as_a_whole(branch, account):
    result, two = proposals(branch, f"instalments for {account}")
    assert branch.ask("yes", thread_id=result.thread_id).answers[0].approval_id == two[0]["id"]
    branch.ask("never mind", thread_id=result.thread_id)
    assert [branch.approval(each["id"]).state for each in two] == ["withdrawn", "withdrawn"]


def test_the_terminal_asks_once_and_takes_numbers(branch, account):
    home = ("--home", branch.home.path)
    done = locum("chat", *home, stdin=f"payout {account}\n3 1\n")
    assert "If one fails, the rest are left undone" in " ".join(done.stdout.replace("|", "").split())
    assert entries(branch, account) == ["5", "7"]
    _, two = proposals(branch, f"gamble {account}")
    ended_so = locum_json("approvals", "approve", two[1]["id"], "--set", "--go-on", "--yes", *home)
    assert ([each["state"] for each in ended_so["approvals"]], ended_so["error"]["code"]) == (
        ["failed", "executed"],
        "shut",
    )


def test_a_condition_is_shown_and_a_write_whose_condition_has_ceased_is_not_carried_out(branch, account):
    result, [one] = proposals(branch, f"bonus {account}")
    assert one["conditions"] == [
        f"Assessor is asked again: whether an account is sound (account {account}). "
        "It goes ahead only if the answer is \u201cSound\u201d."
    ]
    set_state(branch, account, "overdrawn")
    failed = branch.approve(one["id"])
    assert (failed.state, failed.outcome.code, entries(branch, account)) == ("failed", "condition_failed", [])
    assert failed.findings == (f"assessor now says: Account {account} is overdrawn.",)
    as_the_agent = branch.send("GET", "identity", f"/v1/approvals/{one['id']}", auth=branch.credentials("teller"))
    assert "overdrawn" not in as_the_agent.text

    refused = branch.ask("propose it again", thread_id=result.thread_id)
    assert (refused.status, f"Account {account} is overdrawn." in refused.message) == ("answered", True)
    set_state(branch, account, "open")
    _, [again] = proposals(branch, "Again.", thread_id=result.thread_id, propose_again=one["id"])
    assert (again["conditions"], branch.approve(again["id"]).state) == (one["conditions"], "executed")


def test_a_correction_keeps_the_condition(branch, account):
    result, [one] = proposals(branch, f"bonus {account}")
    _, [corrected] = proposals(branch, "make that 9", thread_id=result.thread_id)
    assert (str(corrected["action"]["arguments"]["amount"]), corrected["conditions"]) == ("9", one["conditions"])


def test_a_condition_that_a_set_shares_is_not_spoilt_by_its_own_first_write(branch, account):
    _, two = proposals(branch, f"closeout {account}")
    decide_all(branch, "ada", two)
    assert (ended(branch, two), entries(branch, account)) == (["executed", "executed"], ["frozen", "5"])


def test_a_write_fails_if_its_condition_may_no_longer_be_asked(branch, account):
    user = branch.sign_in(roles=["clerk"])
    _, [one] = proposals(branch, f"bonus {account}", user.name)
    branch.administer("PATCH", "/v1/agents/assessor", set={"disabled": True})
    try:
        failed = user.approve(one["id"])
    finally:
        branch.administer("PATCH", "/v1/agents/assessor", set={"disabled": False})
    assert (failed.outcome.message.startswith("Its condition could not be confirmed."), entries(branch, account)) == (
        True,
        [],
    )


def test_the_token_for_a_check_is_good_for_that_one_read_and_cannot_file(branch, account, monkeypatch):
    tokens, peer = [], conditions.Peer
    monkeypatch.setattr(conditions, "Peer", lambda *given: tokens.append(given[3]) or peer(*given))
    assert branch.approve(proposals(branch, f"bonus {account}")[1][0]["id"]).state == "executed"
    [token] = tokens
    claims = claims_of(token)
    assert (claims["sub"], claims["aud"], claims["dry_run"], claims.get("scope")) == ("ada", "assessor", True, None)
    for asked in (("", "assess", {"account": 7001}), (f"assess {account}",)):
        assert "good only for the read" in said(send_task(branch, "assessor", token, *asked))
    assert branch.exchange("teller", token, "vault").status_code == 400
    audit = branch.send("GET", "identity", "/v1/audit?agent=identity", branch.token("gus", "identity")).json()
    assert audit["entries"][-1]["details"]["skill"] == "assessor.assess"


def conditional(estate, skill, account, premise=None):
    """Filed as a teller that makes up its own conditions would."""
    gate = Step(id=GATE, work=Sum(formula=Formula(text="true")), when={"1": {"verdict": "yes"}})
    plan = Plan(steps=(Step(id="1", work=Ask(skill=skill, arguments={"account": account})), gate))
    premises = (Premise(skill=skill, arguments={"account": premise or account}),)
    proviso = Proviso(premises=premises, plan=plan.model_dump_json()).model_dump()
    return file(estate, "ada", "deposit", {"account": account, "amount": "5"}, beside={"proviso": proviso})


def test_a_condition_can_rest_only_on_the_reads_that_it_lists(branch, account):
    assert conditional(branch, "teller.freeze_account", account).status_code == 403
    filed = conditional(branch, "assessor.assess", account, premise=7001).json()
    assert branch.approve(filed["id"]).outcome.code == "condition_failed"


def test_a_write_that_was_held_up_after_its_grant_is_called_off_by_its_receipt(branch, account):
    """The teller is kept from sweeping, as if it had died, and the test plays it."""
    with pytest.MonkeyPatch.context() as patch:

        async def idle(settler, approval):
            del settler._advancing[approval.id]

        patch.setattr(Settler, "_advance", idle)
        _, [one] = proposals(branch, f"bonus {account}")
        decide_all(branch, "ada", [one])
        path, teller = f"/v1/approvals/{one['id']}/check", branch.credentials("teller")
        assert redeem(branch, "teller", one["id"]).json()["error"] == "authorization_pending"
        branch.send("POST", "identity", path, auth=teller)
        assert redeem(branch, "teller", one["id"]).status_code == 200
        set_state(branch, account, "overdrawn")
        assert branch.send("POST", "identity", path, auth=teller).json()["state"] == "approved"
        token = redeem(branch, "teller", one["id"]).json()["access_token"]
        receipt = call_tool(branch, "vault", token, "deposit", **one["action"]["arguments"])["receipt"]
    assert (receipt["code"], entries(branch, account)) == ("condition_failed", [])


def test_the_assistant_says_what_waits_and_what_has_become_of_it(branch, account):
    user = branch.sign_in(roles=["clerk"])
    assert "No request of yours is waiting." in user.ask("what is waiting for me?").message
    asked = user.ask(f"deposit 2000 into {account}")
    link = f"{branch.url('console')}/approvals/{asked.answers[0].approval_id}"
    assert f"Deposit 2000 into {account}. {link}" in user.ask("anything pending?").message
    assert link in user.ask("was it approved?", thread_id=asked.thread_id).message
    branch.approve(asked.answers[0].approval_id, "cy")
    for message, thread_id in (("has my request gone through", None), ("Was it approved yet?", asked.thread_id)):
        told = user.ask(message, thread_id=thread_id).message
        assert told == "It was approved and carried out. Deposited 2000."


def test_a_correction_to_another_record_has_the_condition_asked_about_that_one(branch, account):
    result, [one] = proposals(branch, f"bonus {account}")
    set_state(branch, 7991, "overdrawn")
    refused = branch.ask("make that account 7991", thread_id=result.thread_id)
    assert (listed(branch, "ada", turn_id=refused.turn_id), "7991 is overdrawn" in refused.message) == ([], True)
    set_state(branch, 7991, "open")
    _, [moved] = proposals(branch, "make that account 7991", thread_id=result.thread_id)
    assert (branch.approval(one["id"]).state, "(account 7991)" in moved["conditions"][0]) == ("withdrawn", True)


def test_a_set_that_is_partly_decided_is_not_filed_again(branch, account):
    result, [six, seven] = proposals(branch, f"instalments for {account}")
    branch.approve(six["id"])
    shown, filed = proposals(branch, "yes", thread_id=result.thread_id)
    assert (shown.answers[0].approval_id, filed, branch.approval(seven["id"]).state) == (six["id"], [], "pending")


def test_proposing_again_takes_all_that_went_stale_once_and_nothing_that_ran(branch, account):
    result, three = proposals(branch, f"payout {account}")
    branch.approve(three[1]["id"])
    set_state(branch, account, "overdrawn")
    assert [branch.approve(each["id"]).state for each in (three[0], three[2])] == ["failed", "failed"]
    set_state(branch, account, "open")
    eventually(lambda: len(thread(branch, "ada", result.thread_id)["turns"][0]["outcomes"]) == 2)
    _, again = proposals(branch, "propose it again", thread_id=result.thread_id)
    decide_all(branch, "ada", again)
    assert (ended(branch, again), entries(branch, account)) == (["executed"] * 2, ["6", "5", "7"])
    once_more = branch.ask("Again.", thread_id=result.thread_id, propose_again=three[0]["id"])
    assert once_more.message.startswith("That has been proposed again already.")


def test_no_approval_and_no_task_holds_the_secret_of_another_write(branch, account):
    _, two = proposals(branch, f"give {account} the code pin-9876 and deposit 5 into 7992")
    first, _ = proposals(branch, "give 7993 the code pin-1111")
    _, [corrected] = proposals(branch, "make that pin-2222", thread_id=first.thread_id)
    assert (len(two), "pin-" in str([two, corrected])) == (2, False)
    assert "pin-9876" not in str(run_sql(branch, "services/teller", "SELECT task, memo FROM tasks"))


def test_a_condition_does_not_hold_on_a_part_of_its_list():
    listing = Step(id="1", work=Ask(skill="a.list"))
    each = Step(id="2", work=Ask(skill="a.due"), each=Formula.of_fact("1", "ids"))
    test = Formula(text="sum([one.due for one in dues]) < 100", steps={"dues": "2"})
    plan = Plan(steps=(listing, each, Step(id=GATE, work=Sum(formula=Formula(text="true")), tests=(test,))))
    facts = {"properties": {"ids": {"type": "array", "items": {"type": "integer"}}, "due": {"type": "integer"}}}
    signatures = {name: Signature("", {}, facts) for name in ("a.list", "a.due")}

    def answer(step, **more):
        times = {"started_ms": 0, "ended_ms": 0}
        return StepAnswer(step=step, agent="a", skill="due", arguments={}, message="m", **times, **more)

    known = [answer("1", facts={"ids": [1, 2]}), answer("2.1", facts={"due": 5})]
    last = [answer("2.2", facts={"due": 5}), answer("2.2", error={"code": "forbidden", "message": "m"})]
    assert [holds(plan, [*known, each], signatures) for each in last] == [True, False]


def test_a_second_approver_who_unticks_one_does_not_fail_the_others(branch, account):
    settings = {"tools": ["vault.deposit"], "approver": "chief", "second_approver": "chief"}
    branch.administer("POST", "/v1/rules", name="two", settings=settings)
    try:
        _, two = proposals(branch, f"instalments for {account}")
        decide_all(branch, "cy", two)
        decide_all(branch, "di", two, rejected=[0])
        assert ended(branch, two) == ["rejected", "executed"]
    finally:
        branch.administer("DELETE", "/v1/rules/two")


def test_a_page_is_full_although_some_approvals_cannot_be_seen(branch, account):
    leaver = branch.sign_in(roles=["clerk"])
    for user, amount in (("ada", 5001), ("ada", 5002), (leaver.name, 5003)):
        branch.ask(f"deposit {amount} into {account}", user)
    branch.administer("PATCH", f"/v1/users/{leaver.name}", set={"disabled": True})
    assert [str(each["action"]["arguments"]["amount"]) for each in listed(branch, "cy", limit=2)] == ["5002", "5001"]


def test_an_approval_that_a_replica_of_format_1_stored_can_be_decided(branch, account):
    _, [one] = proposals(branch, f"deposit 5 into {account}")
    run_sql(branch, "services/identity", "UPDATE approvals SET requester_id = '' WHERE id = :id", id=one["id"])
    assert (listed(branch, "ada", limit=1)[0]["id"], branch.approve(one["id"]).state) == (one["id"], "executed")
