"""A full disk, a locked file, and peers that never stop."""

import asyncio
import gzip
import json
import os
import resource
import shutil
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import httpx
import psutil
import pytest
from fastapi import FastAPI
from starlette.responses import Response, StreamingResponse

from harness.approvals import bank_file, proposed
from harness.backends import running_estate
from harness.bank import entries
from harness.command import locum, started
from harness.needs import ROOT
from harness.servers import served
from harness.waiting import eventually
from locum import LocumError
from locum.service.database import Database, DatabaseUnavailable


@pytest.mark.skipif(not hasattr(psutil.Process, "rlimit"), reason="needs Linux")
def test_on_a_full_disk_nothing_is_half_done_and_it_recovers_by_itself(tmp_path):
    file = bank_file(tmp_path, lambda estate: estate["tool_servers"]["vault"]["writes"].pop("unruled"))
    with started(
        tmp_path / "home", "up", file, backend="sqlite", env=os.environ | {"PYTHONPATH": str(ROOT / "tests")}
    ) as estate:
        approval = estate.approval(proposed(estate, "deposit 5 into 7001", thread_id="t"))
        asking, deciding = estate.token("ada", "assistant"), estate.token("ada", "approvals")
        process = psutil.Process(estate.record.services["assistant"].pid)
        process.rlimit(resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))  # No file can be written to.
        replies = [
            estate.send("POST", "assistant", "/v1/turns", asking, json={"message": "deposit 6 into 7001"}),
            estate.send(
                "POST",
                "identity",
                f"/v1/approvals/{approval.id}/decision",
                deciding,
                json={"decision": "approve", "digest": approval.digest},
            ),
            estate.exchange("assistant", asking, "teller"),
        ]
        assert [(each.status_code, each.json()["error"]["code"]) for each in replies] == [(503, "unavailable")] * 3
        assert estate.send("GET", "assistant", "/v1/threads", asking).json()["threads"][0]["id"] == "t"
        assert estate.send("GET", "assistant", "/readyz").status_code == 503
        process.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        assert estate.send("GET", "assistant", "/readyz").status_code == 200
        assert (estate.approve(approval.id).state, entries(estate, 7001)) == ("executed", ["5"])
        assert locum("audit", "verify", "--home", tmp_path / "home").returncode == 0


def test_a_full_database_is_named_as_such(tmp_path):
    def overfill(connection):
        connection.exec_driver_sql("PRAGMA max_page_count = 3")
        connection.exec_driver_sql("CREATE TABLE large AS SELECT zeroblob(100000)")

    with closing(Database(tmp_path / "small.db")) as database, pytest.raises(LocumError, match="The database is full"):
        asyncio.run(database.write(overfill))


def test_a_disk_with_no_room_is_not_ready_before_any_write_has_failed(tmp_path, monkeypatch):
    with closing(Database(tmp_path / "any.db")) as database:
        asyncio.run(database.ping())
        monkeypatch.setattr(shutil, "disk_usage", lambda _path: SimpleNamespace(free=4096))
        with pytest.raises(LocumError, match="disk is full"):
            asyncio.run(database.ping())


def test_writes_to_a_locked_file_share_one_deadline_and_reads_go_on(tmp_path, monkeypatch):
    monkeypatch.setattr("locum.service.database.BUSY_SECONDS", 1)

    async def while_locked(database, holder):
        writes = [asyncio.ensure_future(database.write(lambda db: db.exec_driver_sql("CREATE TABLE t (n)")))]
        writes += [asyncio.ensure_future(database.write(lambda _db: None)) for _ in range(50)]
        await database.ping()
        assert not any(each.done() for each in writes)
        # With a second for each, the last would end long after the lock has been given up.
        asyncio.get_running_loop().call_later(25, holder.rollback)
        return {type(each) for each in await asyncio.gather(*writes, return_exceptions=True)}

    with closing(Database(file := tmp_path / "locked.db")) as database, closing(sqlite3.connect(file)) as holder:
        asyncio.run(database.ping())
        holder.execute("BEGIN IMMEDIATE")
        assert asyncio.run(while_locked(database, holder)) == {DatabaseUnavailable}


def event(**result):
    return f"data: {json.dumps({'jsonrpc': '2.0', 'id': 1, 'result': result})}\n\n".encode()


WORKING = event(statusUpdate={"taskId": "t", "contextId": "c", "status": {"state": "TASK_STATE_WORKING"}})
MORE = {
    "taskId": "t",
    "contextId": "c",
    "append": True,
    "artifact": {"artifactId": "a", "parts": [{"text": "x" * 50_000}]},
}


@pytest.mark.parametrize(
    ("piece", "code"),
    [
        (WORKING, "deadline"),
        (b": still here\n\n", "deadline"),
        (event(artifactUpdate=MORE), "answer_too_large"),
        (b"x" * 10**6, "answer_too_large"),
    ],
    ids=["progress", "heartbeats", "text", "one line"],
)
def test_an_agent_that_streams_without_end_is_cut_off_and_its_sibling_is_heard(faked, piece, code):
    closed = []

    class Endless(httpx.AsyncByteStream):
        async def __aiter__(self):
            try:
                while True:
                    yield piece
                    await asyncio.sleep(0.001)
            finally:
                closed.append(True)

    async def never_stops(_received):
        return httpx.Response(200, headers={"Content-Type": "text/event-stream"}, stream=Endless())

    faked.weather.does(never_stops)
    faked.roads.answers("Clear.", verdict="yes")
    result = faked.estate.ask("shall we picnic in Ludlow?")
    assert (result.status, result.answers[0].error.code, result.answers[1].message) == ("partial", code, "Clear.")
    eventually(lambda: closed)


def test_a_tool_server_that_streams_without_end_or_sends_a_bomb_is_cut_off(tmp_path):
    app, bomb = FastAPI(), gzip.compress(b" " * 10**8, 1)

    @app.post("/mcp")
    async def mcp(asked: dict) -> Response:
        async def endless():
            while True:
                yield b" " * 10**5
                await asyncio.sleep(0)

        if asked["params"]["arguments"]["account"] == 7002:
            return Response(bomb, media_type="application/json", headers={"Content-Encoding": "gzip"})
        return StreamingResponse(endless(), media_type="application/json")

    with served(lambda _url: app) as url:

        def elsewhere(estate):
            vault = estate["tool_servers"]["vault"]
            estate["tool_servers"]["vault"] = {"url": url, "writes": vault["writes"]}

        with running_estate(bank_file(tmp_path, elsewhere), tmp_path / "home") as estate:
            codes = [estate.ask(f"is account {each} open?").answers[0].error.code for each in (7001, 7002)]
    assert codes == ["answer_too_large"] * 2
