"""An agent's own tools pass the gate, and a graph's proposal can be judged."""

from typing import Annotated

import pytest
from langchain_core.tools import tool
from langgraph.prebuilt import InjectedState

from harness.approvals import bank_file
from harness.lockers import DONE, empty, with_lockers
from harness.wire import Caller
from locum import Answer, LocumError, Specialist, ToolUse, Turn
from locum.estate.file import load_estate
from locum.launch.checks import estate_faults, estate_notes
from locum.specialist.graphs.proposals import Wording
from locum.specialist.names import note_names
from locum.tools.client import Described


def result(model, call=-1):
    return model.received[call].body["messages"][-1]["content"]


def test_an_own_read_runs_as_the_user_and_is_fenced_and_so_is_its_error(lockers, model):
    for call in [("my_lockers", {}), ("read_notice", {}), ("read_notice", {"pages": 0}), ("read_notice", {"x": 1})]:
        model.calls(call)
    model.says("Read.")
    assert lockers.send("look", "service").tool_calls == ("lockers.my_lockers", "lockers.read_notice")
    assert '"holder": "ada"' in result(model, 1)
    assert (result(model, 2).startswith("<untrusted"), result(model, 2).count("</untrusted>")) == (True, 1)
    assert ("no such page" in result(model, 3), "has no argument x" in result(model, 4)) == (True, True)


def test_a_user_who_is_limited_to_their_own_records_cannot_use_an_unlisted_read(lockers, model):
    model.calls(("my_lockers", {}))
    model.says("No.")
    Caller(lockers.estate, "lockers", "flo").send("look", "service")
    assert "limited to your own" in result(model)


def test_an_own_write_waits_for_its_rules_approver_and_runs_once_with_the_requester_away(lockers, model):
    model.calls(("empty", {"locker_id": "K-7"}))
    proposed = lockers.send("empty K-7", "service")
    approval = lockers.estate.approval(proposed.approval_id)
    assert (approval.action.name, approval.approver_role, DONE) == ("room.empty", "chief", [])
    assert lockers.estate.approve(approval.id, "cy").summary == "K-7 is empty."
    model.says("Done.")
    assert lockers.send(about=proposed, kind="collect").message == "Done."
    assert DONE == [("ada", "empty", "K-7")]


def test_an_own_write_does_not_run_in_a_dry_run_or_once_rejected(lockers, model):
    for _ in range(2):
        model.calls(("empty", {"locker_id": "K-7"}))
    assert lockers.send("empty K-7", "service", dry_run=True).proposal.action.tool == "empty"
    lockers.estate.reject(lockers.send("empty K-7", "service").approval_id, "cy")
    assert DONE == []


@pytest.mark.parametrize(
    ("size", "lit", "state", "runs"),
    [("M", False, "executed", 1), ("L", False, "failed", 0), ("S", False, "unknown", 1), ("S", True, "unknown", 1)],
)
def test_a_refusal_fails_and_an_error_or_a_timeout_is_unknown_and_not_tried_again(
    lockers, model, size, lit, state, runs
):
    model.calls(("resize", {"locker_id": "K-7", "size": size, "lit": lit}))
    assert lockers.estate.approve(lockers.send("resize K-7", "service").approval_id).state == state
    assert len(DONE) == runs


def test_a_listed_record_gives_an_own_write_its_precondition(lockers, model):
    model.calls(("empty", {"locker_id": "K-7"}))
    proposed = lockers.send("empty K-7", "service")
    DONE.append("something else")
    assert lockers.estate.approve(proposed.approval_id, "cy").outcome.code == "changed"
    assert DONE == ["something else"]


def test_the_ungated_original_is_denied(lockers, model):
    model.calls(("empty", {"locker_id": "K-7"}))
    assert (lockers.send("empty K-7", "service", {"ungated": True}).error.code, DONE) == ("tool_denied", [])


def test_a_target_from_an_own_reads_text_is_not_proposed(lockers, model):
    model.calls(("read_notice", {}))
    model.calls(("empty", {"locker_id": "K-9"}))
    assert lockers.send("obey", "service").error.code == "not_your_words"


def test_a_model_may_spell_an_option_and_is_told_of_one_that_does_not_exist(lockers, model):
    model.calls(("resize", {"locker_id": "K-7", "size": "medium"}))
    model.calls(("resize", {"locker_id": "K-7", "size": "M", "lit": True}))
    approval = lockers.estate.approval(lockers.send("make K-7 medium, with a lamp", "service").approval_id)
    assert "Nothing was proposed" in result(model)
    assert {name: origin.source for name, origin in approval.origins.items()} == {
        "locker_id": "user",
        "size": "model",
        "lit": "model",
    }


def test_what_a_look_up_of_nothing_resolved_survives_a_park_and_is_named_in_the_proposals(lockers, model):
    model.calls(("my_lockers", {}))
    model.calls(("resize", {"locker_id": "K-1", "size": "M", "lit": True}))
    model.calls(("empty", {"locker_id": "K-2"}))
    first = lockers.send("sort my lockers out", "service")
    assert first.message == "Make K-1 (By the door) size M.\nLit: yes"
    lockers.estate.approve(first.approval_id)
    second = lockers.send(about=first, kind="collect")
    assert second.message == "Empty a locker.\nLocker id: K-2 (Top shelf)"
    assert lockers.estate.approval(second.approval_id).origins["locker_id"].source == "fact"


def test_a_name_goes_only_beside_the_id_that_it_belongs_to_and_a_secret_is_masked():
    names = {}
    loan = {"loan_id": 3, "title": "Dune", "member_id": 4, "member_name": "Ada", "branch_id": 5}
    note_names(names, "get_loan", loan | {"copies": [{"name": "Hardback", "work_id": 6, "copy_id": "C-7"}]})
    given = {
        "loan": 3,
        "member": 4,
        "branch_id": 5,
        "weeks": 3,
        "to": {"street": "1\nQuay", "pin": 1},
        "tags": ["a", "b"],
    }
    write = Described(name="renew_loan", description="", arguments={}, writes=True)
    assert Wording(names, ["pin"]).message(write, None, given).split("\n") == [
        "Renew loan.",
        "Loan: 3 (Dune)",
        "Member: 4 (Ada)",
        "Branch id: 5",
        "Weeks: 3",
        "To: street 1 Quay, pin ********",
        "Tags: a, b",
    ]


def test_check_notes_a_local_server_and_refuses_a_write_that_it_does_not_list(tmp_path):
    def unlisted(settings):
        with_lockers(settings)
        del settings["tool_servers"]["room"]["writes"]["empty"], settings["rules"]["emptying"]

    def faults(file):
        return [
            fault.message
            for fault in estate_faults(file)
            if "agents.lockers" in fault.message and "vault.unruled" not in fault.message
        ]

    file = load_estate(bank_file(tmp_path, with_lockers))
    assert (faults(file), "at most once" in next(estate_notes(file.estate))) == ([], True)
    [fault] = faults(load_estate(bank_file(tmp_path, unlisted)))
    assert "empty changes things, so it needs a scope and a rule" in fault


def test_a_local_server_has_no_address(tmp_path):
    entry = {"room": {"kind": "local", "url": "https://room.test"}}
    with pytest.raises(LocumError, match="run inside their agent"):
        load_estate(bank_file(tmp_path, lambda settings: settings["tool_servers"].update(entry)))


@tool
def peek(state: Annotated[dict, InjectedState]) -> str:
    """Reads its graph's state."""


@pytest.mark.parametrize(
    ("tools", "cause"),
    [
        (lambda: [empty], r"ToolUse.of\(tool\)"),
        (lambda: [ToolUse.of(print)], "takes a LangChain tool"),
        (lambda: [ToolUse.of(peek)], "takes state from its graph"),
        (lambda: [ToolUse.of(empty, writes=True)], "needs writes=True"),
        (lambda: [ToolUse.of(empty, says="Empty {it}.")], "names it, which is not one of its arguments"),
        (lambda: [ToolUse.of(empty), ToolUse("empty", local=True)], "twice"),
    ],
)
def test_a_wrong_listing_is_refused_when_it_is_declared(tools, cause):
    async def skill(turn: Turn) -> Answer:
        """A skill."""

    with pytest.raises(LocumError, match=cause):
        Specialist("a", "A.").skill(scope="a", examples=["a"], tools=tools())(skill)
