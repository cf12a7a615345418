import json
import os
import socket
import subprocess
import sys

import pytest

from harness.command import LOCUM, locum, locum_json
from harness.tokens import claims_of
from locum.cli.render.terminal import plain
from locum.testing import free_ports


def one_sentence(done):
    assert done.returncode != 0
    assert (done.stdout, done.stderr.count("\n")) == ("", 1), done.stderr
    return done.stderr


def test_help_imports_no_heavy_library():
    done = subprocess.run([sys.executable, "-X", "importtime", "-m", "locum", "--help"], capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert "demo" in done.stdout
    assert "typer" in imported
    assert not imported & {"pydantic", "httpx2", "sqlalchemy", "fastapi", "langgraph", "a2a", "numpy", "rich"}


def test_ask_prints_the_answer_and_shows_each_specialist_beside_it(demo):
    done = locum("ask", "can we ship order 10248?", "--home", demo.home.path)
    assert done.stdout.startswith("No. Order 10248 is Cancelled.")
    assert "sales.order_ready(order=10248)" in done.stderr
    assert "supply.can_fulfil(order=10248)" in done.stderr


def test_ask_continues_a_thread_in_json(library):
    home = {"env": os.environ | {"LOCUM_HOME": str(library.home.path)}}
    asked = locum_json("ask", "when does the Central branch open?", "--as", "ada", **home)
    answered = locum_json("ask", "1", "--as", "ada", "--thread", asked["thread_id"], **home)
    assert (asked["status"], answered["message"]) == ("needs_the_user", "northgate opens at nine.")


def test_text_that_the_locale_cannot_spell_is_escaped(demo):
    command = [*LOCUM, "ask", "find citroen", "--home", demo.home.path]
    assert b"Citro\\xebn" in subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "ascii"})


def test_chat_holds_one_thread(library):
    done = locum("chat", "--home", library.home.path, stdin="when does the Central branch open?\n\nsouthgate\n")
    assert (done.returncode, done.stdout) == (0, "Which branch?\nsouthgate opens at nine.\n")


def test_a_mistyped_focus_is_reported_and_the_chat_goes_on(library):
    done = locum("chat", "--home", library.home.path, stdin="/focus dsek\nhello\nis L-0001 late\n")
    assert ("no such agent" in done.stderr, done.stdout) == (True, "L-0001 has 3 days.\n")


def test_an_argument_that_is_not_text_gets_one_sentence(library):
    assert "not valid UTF-8" in one_sentence(locum("explain", os.fsdecode(b"\xff"), "--home", library.home.path))


def test_status_token_and_credentials(library):
    home = ("--home", library.home.path)
    status = locum_json("status", *home)
    assert (status["ready"], status["services"]["gateway"]) == (
        True,
        {"url": library.url("gateway"), "pid": os.getpid()},
    )
    claims = claims_of(locum("token", "--as", "ada", "--audience", "desk", *home).stdout)
    assert (claims["sub"], claims["aud"], round((claims["exp"] - claims["iat"]) / 60)) == ("ada", "desk", 60)
    assert tuple(json.loads(locum("credentials", "desk", *home).stdout).values()) == library.credentials("desk")
    assert "it has librarian, ada, visitor" in one_sentence(locum("ask", "hi", "--as", "nobody", *home))
    assert "already running" in one_sentence(locum("demo", *home))


def test_a_stopped_estate_gets_one_sentence_or_one_code(tmp_path):
    assert "No estate is running" in one_sentence(locum("ask", "hi", "--home", tmp_path))
    assert locum_json("ask", "hi", "--home", tmp_path)["error"]["code"] == "not_running"
    assert locum_json("status", "--home", tmp_path)["ready"] is False


def test_a_busy_port_gets_one_sentence(tmp_path):
    port = free_ports()
    with socket.create_server(("127.0.0.1", port + 3)):
        said = one_sentence(locum("demo", "--home", tmp_path, "--port", port))
    assert said == f"Port {port + 3}, which assistant needs, is in use; choose other ports with --port.\n"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["up", "locum.yaml"], "line 2: agnets: there is no such setting; did you mean agents?"),
        (["up", "other.yaml"], "There is no file other.yaml"),
        (["demo", "--data", "."], "the folder lacks offices.csv"),
        (["demo", "--model", "m"], "Give --model-url and --model together."),
        (["demo", "--port", "x"], "--port"),
    ],
)
def test_a_wrong_start_gets_one_sentence(tmp_path, arguments, cause):
    (tmp_path / "locum.yaml").write_text("name: a\nagnets: {}\n")
    assert cause in one_sentence(
        locum(arguments[0], "--port", free_ports(), *arguments[1:], "--home", "home", cwd=tmp_path)
    )


def test_control_characters_are_shown_and_not_obeyed():
    assert plain("a\x1b[2J\rb\u202e\né") == "a\\x1b[2J\\rb\\u202e\né"


def test_the_command_leaves_the_matchers_arithmetic_no_threads_to_spin():
    script = """
import contextlib, psutil
from locum.cli.main import main
with contextlib.suppress(SystemExit):
    main()
import numpy
print(psutil.Process().num_threads())
"""
    unset = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    assert subprocess.check_output([sys.executable, "-c", script, "--version"], env=unset, text=True).split()[-1] == "1"
