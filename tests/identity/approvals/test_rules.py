"""Conditions on arguments, a second approver, expiry, trying a rule, and rules that shadow each other."""

from contextlib import contextmanager

import pytest
import yaml

from harness.approvals import bank_file, decide, file, listed, redeem
from harness.bank import BANK
from harness.command import locum
from locum import LocumError
from locum.estate.checks.shadows import shadows
from locum.estate.config.model import Estate
from locum.estate.config.rule_text import condition_lines, typed_amount, typed_conditions


@contextmanager
def rule(estate, name="added", **settings):
    added = estate.administer("POST", "/v1/rules", name=name, settings={"tools": ["vault.deposit"], **settings})
    try:
        yield added
    finally:
        estate.administer("DELETE", f"/v1/rules/{name}")


def deposit(estate, account, amount="5", user="ada", **more):
    return file(estate, user, "deposit", {"account": account, "amount": amount, **more}).json()


@pytest.mark.parametrize(
    ("when", "arguments", "role"),
    [
        ({"currency": ["EUR", "GBP"]}, {"currency": " eur"}, "chief"),
        ({"currency": ["EUR", "GBP"]}, {"currency": "USD"}, None),
        ({"currency": "EUR"}, {}, "chief"),
        ({"currency": {"not": "USD"}}, {"currency": "USD"}, None),
        ({"branch": 141}, {"branch": "0141"}, "chief"),
        ({"urgent": True}, {"urgent": False}, None),
        ({"days": {"at_least": 3, "below": 9}}, {"days": 9}, None),
        ({"days": {"at_least": 3, "below": 9}}, {"days": "3.0"}, "chief"),
        ({"days": {"above": 3}}, {"days": "many"}, "chief"),
        ({"lines.count": {"above": 9}}, {"lines": [{"count": 1}, {"count": 10}]}, "chief"),
        ({"lines.count": {"above": 9}}, {"lines": [{"count": 1}, {"count": 2}]}, None),
    ],
)
def test_a_rule_tests_any_argument_and_what_cannot_be_told_takes_the_stricter(vault, account, when, arguments, role):
    with rule(vault, approver="chief", when=when):
        assert deposit(vault, account, **arguments)["approver_role"] == role


def test_a_lenient_rule_does_not_take_a_list_of_which_only_a_part_fits(vault, account):
    with rule(vault, approver="requester", when={"lines.count": {"below": 9}}):
        assert deposit(vault, account, "5000", lines=[{"count": 1}, {"count": 10}])["approver_role"] == "chief"


def test_a_second_approver_is_a_third_person_and_a_rule_has_its_own_expiry(vault, account):
    with rule(vault, approver="chief", second_approver="chief", approval_seconds=600):
        filed = deposit(vault, account)
        approval = vault.approval(filed["id"])
        assert (approval.expires_at - approval.created_at).total_seconds() == pytest.approx(600, abs=0.01)
        assert approval.approver_words == "a chief other than ada, and then a chief"
        first = decide(vault, "cy", filed["id"], filed["digest"]).json()
        assert (first["state"], first["first_approver"], first["may_decide"]) == ("pending", "cy", False)
        assert redeem(vault, "teller", filed["id"]).status_code == 400
        assert [decide(vault, user, filed["id"], filed["digest"]).status_code for user in ("cy", "ada")] == [409, 403]
        assert decide(vault, "di", filed["id"], filed["digest"]).json()["state"] == "approved"
        assert redeem(vault, "teller", filed["id"]).status_code == 200


def test_one_approval_is_not_enough_if_a_rule_has_since_asked_for_two(vault, account):
    filed = deposit(vault, account, "5000")
    decide(vault, "cy", filed["id"], filed["digest"])
    with rule(vault, approver="chief", second_approver="chief"):
        assert redeem(vault, "teller", filed["id"]).status_code == 400
    assert vault.approval(filed["id"]).outcome.message == "It now needs a second approver."


def test_a_pending_approval_moves_to_the_approver_of_a_new_rule(vault, account):
    filed = deposit(vault, account)
    with rule(vault, approver="chief"):
        assert vault.approval(filed["id"], "ada").may_decide is False
        assert [each["may_decide"] for each in listed(vault, "cy") if each["id"] == filed["id"]] == [True]
    assert vault.approval(filed["id"], "ada").may_decide is True


def test_a_rule_that_switches_another_off_is_named_by_the_api_the_command_and_the_check(vault, tmp_path):
    home, told = ("--home", vault.home.path), "The rule large never applies to vault.deposit, since lax comes first"
    added = locum("rules", "add", "lax", "--tool", "vault.deposit", "--above", "1,00", *home)
    assert "1,00 is not an amount" in added.stderr
    assert told in locum("rules", "add", "lax", "--tool", "vault.deposit", *home).stderr
    assert told in vault.administer("GET", "/v1/rules/large")["warnings"][0]
    assert "Under the rule lax, the requester" in locum("rules", "try", "deposit", "amount=7,000", *home).stdout
    vault.administer("DELETE", "/v1/rules/lax")
    lax = {"lax": {"tools": ["vault.deposit"], "approver": "requester"}}
    assert told in locum("check", bank_file(tmp_path, lambda e: e.update(rules=lax | e["rules"]))).stderr


@pytest.mark.parametrize(
    ("first", "second", "told"),
    [
        ({"above": 1000, "approver": "chief"}, {}, None),
        ({"above": 100}, {"above": 1000, "approver": "chief"}, "never applies"),
        ({"above": 5000}, {"above": 1000, "approver": "chief"}, "takes some"),
        ({"when": {"amount": {"at_most": 1000}}}, {"above": 1000, "approver": "chief"}, None),
        ({"when": {"account": 7001}}, {"above": 1000, "approver": "chief"}, "takes some"),
        ({"when": {"account": [1, 2]}}, {"when": {"account": 2}, "approver": "chief"}, "never applies"),
        ({"when": {"account": 1}}, {"when": {"account": 2}, "approver": "chief"}, None),
        ({"approver": "chief"}, {"tools": ["*"]}, None),
        ({"tools": ["*"]}, {"tools": ["vault.*"], "approver": "chief"}, "never applies"),
        ({"approver": "chief"}, {"approver": "chief", "second_approver": "chief"}, "never applies"),
    ],
)
def test_a_shadow_is_told_and_ordinary_layers_are_not(first, second, told):
    rules = {n: {"tools": ["vault.deposit"], "approver": "requester"} | r for n, r in (("a", first), ("b", second))}
    found = list(shadows(Estate.model_validate(yaml.safe_load(BANK.read_text()) | {"rules": rules})))
    assert [told in each for each in found] == [True] if told else found == []


def test_trying_a_write_names_its_rule_and_its_people_and_files_nothing(vault):
    def tried(**trial):
        return vault.administer("POST", "/v1/approvers", tool="vault.deposit", **trial)

    found = tried(arguments={"amount": "7000"}, requester="cy")
    assert (found["rule"], found["first"], found["second"]) == ("large", ["di"], None)
    assert tried(arguments={"amount": 5})["rule"] == "usual"
    assert "eve cannot ask for this" in tried(requester="eve")["summary"]
    with pytest.raises(LocumError, match=r"did you mean vault\.deposit"):
        vault.administer("POST", "/v1/approvers", tool="vault.deposti")


def test_amounts_and_conditions_are_read_as_people_type_them():
    assert [typed_amount(each) for each in ("1,000", "1 000.50", "0.125", "1000")] == [
        "1000",
        "1000.50",
        "0.125",
        "1000",
    ]
    for ambiguous in ("1.000", "1,00", "1.000,50", "ten"):
        with pytest.raises(LocumError):
            typed_amount(ambiguous)
    lines = ["quantity >= 1000", "quantity < 5000", "currency = USD or EUR", "region != north"]
    assert list(condition_lines(typed_conditions(["quantity>=1,000", "", *lines[1:]]))) == lines
