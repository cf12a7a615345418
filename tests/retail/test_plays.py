"""Conversations whose user is played, judged by the database."""

import json
import threading

import pytest
import yaml

from harness.approvals import listed
from harness.backends import run_sql
from harness.forks import Fork
from harness.waiting import eventually
from locum import Conflict
from locum.cli.commands.evals import restore
from locum.evals.player import Move, replaying
from locum_agents.retail.seed import DEMO

TASKS = yaml.safe_load(DEMO.evals.read_text())["conversations"]
CANCEL = "cancel the order that goes to Texas"
ASK, DONE = Move(say="cancel order #W1000003"), Move(end="done")
CANCELLING = [ASK, Move(say="ordered by mistake"), Move(approve=[1])]


def calling(shop, actions):
    """A player who goes round the assistant, so that the judge alone is tested."""

    def player(scene):
        for action in actions[scene.name]:
            assert shop.do(scene.user, action["tool"], **action["arguments"]).state == "executed"
        return DONE

    return player


def test_the_invented_tasks_pass_on_postgresql_and_leave_nothing(open_shop):
    with open_shop(backend="postgresql") as shop:
        before, right = shop.rows(), {name: task["actions"] for name, task in TASKS.items()}
        assert [played.failures for played in shop.play(TASKS, calling(shop, right), jobs=4)] == [()] * 5
        assert shop.call("nora", "variants", product="2000000002").facts["available_count"] == 3
        assert shop.rows() == before
        assert [
            user["name"] for user in shop.estate.administer("GET", "/v1/users")["users"] if "eval" in user["name"]
        ] == []


def test_the_judge_fails_a_wrong_a_missing_and_an_extra_action_but_no_other_sequence(store):
    def returning(*items):
        arguments = {"order": "#W1000005", "items": [f"30000000{item}" for item in items], "method": "paypal_4000004"}
        return [{"tool": "return_items", "arguments": arguments}]

    right = {"wrong": returning(12), "missing": returning(12), "extra": [], "turned": returning(12, 31)}
    made = {"wrong": returning(31), "missing": [], "extra": returning(12), "turned": returning(31, 12)}
    tasks = {name: {"user": "theo", "wants": "-", "actions": actions} for name, actions in right.items()}
    tasks["refused"] = {"user": "theo", "wants": "-", "actions": returning(22)}
    wrong, missing, extra, turned, refused = store.play(tasks, calling(store, made), jobs=4)
    [difference] = wrong.plays[0].differences
    assert difference.endswith('request.items[]: expected "3000000012", got "3000000031"')
    assert 'expected "return requested", got "delivered"' in "".join(missing.failures)
    assert 'expected "delivered", got "return requested"' in "".join(extra.failures)
    assert (turned.passed, refused.failures[0].startswith("Right action 1, return_items, is refused")) == (True, True)


def test_other_users_play_at_once_and_one_user_takes_turns(store):
    together, playing, overlaps = threading.Barrier(2, timeout=20), set(), []

    def player(scene):
        overlaps.append(scene.user in playing)
        playing.add(scene.user)
        together.wait()
        playing.discard(scene.user)
        return DONE

    tasks = {f"{user}{n}": {"user": user, "wants": "-", "actions": []} for user in ("nora", "theo") for n in (1, 2)}
    assert [played.passed for played in store.play(tasks, player, jobs=4)] == [True] * 4
    assert overlaps == [False] * 4


def test_giving_up_and_the_cap_fail_and_leave_nothing_pending(store):
    idle = {"user": "nora", "wants": "-", "actions": [], "max_moves": 3}
    moves = {"gives up": [Move(end="gave_up")], "goes on": [*CANCELLING[:2], Move(reject=[7])], "cut": []}
    assert [played.failures for played in store.play(dict.fromkeys(moves, idle), replaying(moves), owner=None)] == [
        ("The user gave up.",),
        ("The user had not ended after 3 moves.",),
        ("player: No move 1 was recorded for cut; record the conversation again.",),
    ]
    assert listed(store.estate, "nora", state="pending") == []


def test_a_model_plays_through_the_gateway_and_its_moves_replay(store):
    store.model.says("I would rather not.")
    for move in [*CANCELLING, DONE]:
        store.model.says(f"```json\n{move.model_dump_json()}\n```")
    [played] = store.play({CANCEL: TASKS[CANCEL]}, "chat")
    [play], last = played.plays, store.model.received[-1].body
    store.model.reset()
    assert (play.failures, play.turns, play.moves) == ((), 2, 4)
    assert (last["messages"][0]["content"][:17], "temperature" in last) == ("You play a person", False)
    seen = last["messages"][1]["content"]
    assert ("Proposal 1: Cancel order #W1000003" in seen, "Proposal 1 is executed. Done" in seen) == (True, True)
    assert "cancel_order" not in json.dumps(last["messages"])
    recorded = {CANCEL: [line.move for line in play.transcript if line.move]}
    assert store.play({CANCEL: TASKS[CANCEL]}, replaying(recorded), repeats=2)[0].passes == 2


def test_a_killed_run_can_be_undone(store, monkeypatch, capsys):
    before, home = store.rows(), store.estate.home.path
    for move in CANCELLING:
        store.model.says(move.model_dump_json())
    store.model.hangs()
    command = ["locum", "eval", "run", "--example", "retail", "--only", CANCEL, "--home", home]
    with Fork(*command, env=store.environment) as process:
        try:
            eventually(lambda: len(store.model.received) == 4)
            with pytest.raises(Conflict, match="Another eval"):
                store.play(TASKS, replaying({}))
        finally:
            process.kill()
    store.model.reset()
    assert store.rows() != before
    with pytest.raises(Conflict, match="locum eval restore"):
        store.play(TASKS, replaying({}))
    monkeypatch.setenv("LOCUM_DATABASE_URL", store.database_url) if store.database_url else None
    restore(home, as_json=True)
    assert json.loads(capsys.readouterr().out) == {"restored": True}
    assert store.rows() == before


def test_rows_that_were_added_removed_or_have_no_key_are_compared_and_put_back(store):
    def sql(statement):
        return run_sql(store.estate, "databases/shop", statement)

    def player(_scene):
        sql("DELETE FROM notes WHERE id = 1")
        sql("INSERT INTO notes VALUES (3, 'nora', 7), (4, 'theo', 8)")
        sql("INSERT INTO visits VALUES ('nora')")
        return DONE

    sql("CREATE TABLE notes (id INTEGER PRIMARY KEY, customer TEXT, amount NUMERIC)")
    sql("CREATE TABLE visits (customer TEXT)")
    sql("INSERT INTO notes VALUES (1, 'nora', 1.5), (2, 'theo', 2)")
    [played] = store.play({"a": {"user": "nora", "wants": "-", "actions": []}}, player)
    assert [failure.partition(":")[0] for failure in played.failures] == ["notes[1]", "notes[3]", "visits"]
    assert (sql("SELECT id, amount FROM notes ORDER BY id"), sql("SELECT * FROM visits")) == (
        [(1, 1.5), (2, 2), (4, 8)],
        [],
    )
