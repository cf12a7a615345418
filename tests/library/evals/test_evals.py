import json
from xml.etree import ElementTree

import pytest

from harness.approvals import listed
from harness.backends import database_url, run_sql
from harness.bank import entries
from harness.command import locum, locum_json
from harness.needs import encoder, shared_data
from locum.cli.commands.evals import play_evals
from locum.evals.conversations import EvalFile
from locum.evals.player import Move, replaying
from locum_agents.classic_models.demo import DEMO


def test_the_demos_evals_pass_twice(demo):
    report = locum_json("eval", "run", "--repeat", 2, "--home", demo.home.path)
    assert [each["failures"] for each in report["conversations"] if each["failures"]] == []
    assert (report["pass_k"], len(report["conversations"])) == (1, 12)


EVALS = """\ufeffconversations:\r
  pays:\r
    turns:\r
      - say: deposit 5 into {account}\r
        decide: approve\r
        expect: {{proposal: {{tool: deposit, arguments: {{amount: {amount}}}}}, tool_calls: vault.get_account}}\r
  "reads <&>":\r
    turns: [{{say: read the note on 7000, expect: {{proposal: none, verdict: {verdict}}}}}]\r
"""


def test_a_failure_is_reported_compared_and_never_approved(bank, account, tmp_path):
    def run(*options, **values):
        (tmp_path / "evals.yaml").write_text(EVALS.format(account=account, **values))
        return locum("eval", "run", "evals.yaml", *options, "--home", bank.home.path, cwd=tmp_path)

    assert run("--output", "before.json", amount=5, verdict="none").returncode == 0
    failed = run("--compare", "before.json", "--junit", "out.xml", amount=6, verdict="no")
    assert (failed.returncode, "Regressed: pays, reads <&>" in failed.stdout) == (1, True)
    assert "turn 1: verdict: expected no, got none" in failed.stdout
    suite = ElementTree.parse(tmp_path / "out.xml").getroot()
    assert (suite.get("failures"), suite[1].get("name")) == ("2", "reads <&>")
    assert entries(bank, account) == ["5"]
    assert [
        each for each in listed(bank, "ada", state="pending") if each["action"]["arguments"]["account"] == account
    ] == []
    assert "line 8: conversations.reads <&>.turns.expect.verdict" in run(amount=5, verdict="perhaps").stderr


@pytest.mark.parametrize("holds", [True, False])
def test_a_judge_is_asked_through_the_gateway(thinking, tmp_path, holds):
    (tmp_path / "e.yaml").write_text(
        "conversations: {a: {turns: [{say: where is 10401, expect: {judge: It is held.}}]}}"
    )
    thinking.model.calls(("sales__order_status", {"order": 10401}))
    thinking.model.says(json.dumps({"why": "It is not.", "holds": holds}))
    report = locum_json("eval", "run", tmp_path / "e.yaml", "--judge", "--home", thinking.estate.home.path)
    assert report["conversations"][0]["failures"] == ([] if holds else ["turn 1: judge: It is not."])


def test_a_played_user_goes_on_after_deciding_and_the_data_is_put_back(demo, monkeypatch):
    if url := database_url(DEMO.estate, demo.home.path):
        monkeypatch.setenv("LOCUM_DATABASE_URL", url)
    held = "SELECT number FROM orders WHERE status = 'On Hold' ORDER BY number"
    before = run_sql(demo, "databases/company", held)
    order = before[0][0]
    theirs = "number = (SELECT customer FROM orders WHERE number = :n)"
    limit = "UPDATE customers SET credit_limit = credit_limit {} WHERE " + theirs
    task = {"wants": "-", "actions": [{"tool": "sales-tools.release_hold", "arguments": {"order": order}}]}
    moves = {"a": [Move(say=f"review the credit hold on order {order}"), Move(approve=[1]), Move(end="done")]}
    run_sql(demo, "databases/company", limit.format("* 2"), n=order)
    try:
        [played] = play_evals(demo.home.path, EvalFile(conversations={"a": task}), player=replaying(moves))
    finally:
        run_sql(demo, "databases/company", limit.format("/ 2"), n=order)
    assert played.failures == ()
    kinds = [line.kind for line in played.plays[0].transcript]
    assert kinds == ["move", "reply", "proposal", "move", "outcome", "reply", "move"]
    assert run_sql(demo, "databases/company", held) == before


def test_explain_shows_the_reasons_and_calls_no_specialist(demo):
    def exchanges():
        return locum_json("audit", "--agent", "sales", "--home", demo.home.path)["entries"]

    before, found = (
        exchanges(),
        locum_json("explain", "review the credit hold on order 10401", "--home", demo.home.path),
    )
    top = found["shortlist"][0]
    assert (top["target"], top["chosen"], top["score"] > found["floor"], len(found["shortlist"])) == (
        "credit_release",
        True,
        True,
        8,
    )
    assert (found["steps"][1]["arguments"], found["steps"][1]["after"]) == ({"customer": "{1.customer}"}, ["1"])
    assert "lacks order" in locum("explain", "cancel an order", "--home", demo.home.path).stdout
    assert exchanges() == before


def routing(folder):
    encoder()
    return locum_json("eval", "routing", "--skills", folder / "skills.json", "--cases", folder / "cases.jsonl")


@pytest.mark.long
@pytest.mark.measure
def test_routing_on_clinc150():
    """A guard against getting worse. Do not tune to these cases."""
    scores = routing(shared_data("clinc150"))
    print(scores)
    least = {"accuracy": 0.909, "accuracy_with_refusal": 0.86, "out_of_scope_recall": 0.75, "shortlist_recall": 0.98}
    assert [name for name in least if scores[name] < least[name]] == []


THINGS = [
    *("apples", "boats", "candles", "drums", "engines", "flutes", "gloves", "hats", "igloos", "jackets"),
    *("kites", "lamps", "maps", "nails", "ovens", "pianos", "quilts", "ropes", "saws", "tents"),
]
PLACES = "attic barn cellar garage kitchen office porch shed studio yard".split()  # noqa: SIM905
ACTS = ["count", "paint", "weigh", "sell", "repair"]


@pytest.mark.parametrize("count", [3, pytest.param(1000, marks=pytest.mark.measure)])
def test_the_matcher_works_for_few_skills_and_for_many(tmp_path, count):
    every = [(act, thing, place) for place in PLACES for thing in THINGS for act in ACTS][:count]
    forms = ["{} the {} in the {}", "please {} our {} from the {}", "I want to {} some {} at the {}"]
    skills = [{"agent": "a", "skill": "_".join(s), "examples": [form.format(*s) for form in forms]} for s in every]
    cases = [
        {"text": "could you {} those {} in my {}".format(*s), "expect": ["a." + "_".join(s)]}
        for s in every[:: count // 100 or 1]
    ]
    (tmp_path / "skills.json").write_text(json.dumps(skills))
    (tmp_path / "cases.jsonl").write_text(
        "\n".join(map(json.dumps, [*cases, {"text": "who won the election?", "expect": []}]))
    )
    scores = routing(tmp_path)
    assert (scores["accuracy_with_refusal"] >= 0.95, scores["out_of_scope_recall"]) == (True, 1), scores
