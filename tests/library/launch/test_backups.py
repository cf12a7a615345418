import io
import tarfile
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from threading import Event

import pytest

from harness.approvals import listed, proposed, thread
from harness.bank import BANK, entries
from harness.command import locum, locum_json
from harness.waiting import eventually
from locum import LocumError
from locum.estate.home import Home
from locum.launch.backups import back_up, restore
from locum.testing import running_estate


def test_a_backup_taken_under_load_restores_whole(tmp_path):
    users, done, stop = {"ada": 7001, "bo": 7002, "cy": 7003}, [], Event()
    with running_estate(BANK, tmp_path / "home") as estate, ThreadPoolExecutor() as pool:

        def deposit(user):
            for amount in count(1):
                if stop.is_set():
                    return
                approval = proposed(estate, f"deposit {amount} into {users[user]}", user, thread_id=user)
                done.append((user, estate.approve(approval, user).id))

        running = [pool.submit(deposit, user) for user in users]
        try:
            eventually(lambda: len(done) > 8)
            before = list(done)
            saved = locum_json("backup", tmp_path / "saved", "--home", tmp_path / "home")
        finally:
            stop.set()
        assert ([each.result() for each in running], len(done) > len(before)) == ([None] * 3, True)
    assert (len(saved["files"]), (tmp_path / "saved").stat().st_mode & 0o777) == (7, 0o600)

    assert locum("restore", tmp_path / "saved", "--home", tmp_path / "new").returncode == 0
    with running_estate(BANK, tmp_path / "new") as estate:
        for user, account in users.items():
            eventually(lambda user=user: not listed(estate, user, state="approved"))
            filed = listed(estate, user)
            executed = {
                each["id"]: each["action"]["arguments"]["amount"] for each in filed if each["state"] == "executed"
            }
            assert {approval for who, approval in before if who == user} <= set(executed)
            assert sorted(entries(estate, account)) == sorted(executed.values())
            results = [turn["result"] for turn in thread(estate, user, user)["turns"] if turn["result"]]
            assert (
                set(executed)
                <= {each["answers"][0]["approval_id"] for each in results}
                <= {each["id"] for each in filed}
            )
        assert locum("audit", "verify", "--home", estate.home.path).returncode == 0
        with pytest.raises(LocumError, match="already running"):
            restore(estate.home, tmp_path / "saved", replace=True)


@pytest.fixture
def saved(banks, tmp_path):
    back_up(banks("sqlite").home, tmp_path / "saved")
    return tmp_path / "saved"


def test_a_restore_sets_aside_what_was_there_and_only_when_told_to(saved, tmp_path):
    home = Home.at(tmp_path / "home")
    restore(home, saved, replace=False)
    with pytest.raises(LocumError, match="give --replace"):
        restore(home, saved, replace=False)
    _, aside = restore(home, saved, replace=True)
    assert (aside / "estates/bank/services/identity.db").exists()


def edited(saved, change):
    whole = io.BytesIO()
    with tarfile.open(saved) as source, tarfile.open(fileobj=whole, mode="w:gz") as copy:
        for entry in source:
            content = change(source.extractfile(entry).read())
            entry.name, entry.size = change(entry.name.encode()).decode(), len(content)
            copy.addfile(entry, io.BytesIO(content))
    return whole.getvalue()


@pytest.mark.parametrize(
    ("harm", "code"),
    [
        (lambda saved: saved.read_bytes()[:-2000], "bad_backup"),
        (lambda saved: b"name: bank\n", "bad_backup"),
        (lambda saved: edited(saved, lambda part: part.replace(b"Urgent", b"Urgant")), "bad_backup"),
        (lambda saved: edited(saved, lambda part: part.replace(b"estates/bank/", b"../../bank/")), "bad_backup"),
        (lambda saved: edited(saved, lambda part: part.replace(b'"format": 1', b'"format": 2')), "newer_backup"),
    ],
    ids=["cut short", "another file", "changed", "escaping", "newer"],
)
def test_an_unsound_backup_changes_nothing(saved, tmp_path, harm, code):
    saved.write_bytes(harm(saved))
    with pytest.raises(LocumError) as refused:
        restore(Home.at(tmp_path / "home"), saved, replace=False)
    assert (refused.value.code, [each.name for each in (tmp_path / "home").iterdir()]) == (code, ["lock"])
