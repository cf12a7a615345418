"""No user's access token is in a checkpoint, a task, a log or an error."""

import os
import re
from concurrent.futures import ThreadPoolExecutor

from harness import town
from harness.backends import run_sql
from harness.command import started
from harness.needs import ROOT
from harness.tokens import through_assistant
from harness.waiting import eventually
from harness.wire import send_task

# Any one segment gives a token away, so a header alone counts.
TOKEN = re.compile(rb"eyJ[\w-]{30,}")


def holding_tokens(home):
    return [file.name for file in home.rglob("*") if file.is_file() and TOKEN.search(file.read_bytes())]


def test_nothing_that_an_estate_stores_or_logs_holds_a_token(tmp_path):
    with started(
        tmp_path, "up", town.LIBRARY, backend="sqlite", env=os.environ | {"PYTHONPATH": str(ROOT / "tests")}
    ) as estate:
        pasted = estate.token("librarian", "assistant")
        assert TOKEN.search(pasted.encode())
        asked = estate.ask(f"when does the Central branch open? my token is {pasted}")
        estate.ask(f"Northgate {pasted}", thread_id=asked.thread_id)
        send_task(estate, "desk", through_assistant(estate, "ada", "desk"), f"opening hours at {pasted}")
        send_task(estate, "desk", through_assistant(estate, "ada", "desk"), "", "opening", {"branch": pasted})
        errors = [estate.ask(f"misbehave in the way called {way}").message for way in ("raises", "tool")]
        errors += [estate.exchange("desk", pasted, "records").text, estate.send("POST", "desk", "/a2a", pasted).text]
        assert not TOKEN.search(" ".join(errors).encode())

        with ThreadPoolExecutor() as pool:
            pool.submit(estate.ask, "misbehave in the way called waits")
            eventually(lambda: run_sql(estate, "services/assistant", "SELECT part FROM checkpoints"))
            assert holding_tokens(tmp_path) == []
    assert "a secret from the skill's insides" in (tmp_path / "logs" / "estate.log").read_text()
    assert holding_tokens(tmp_path) == []
