"""Write to a terminal, and read a password. Whatever came from a user, a record or an agent stays text."""

import getpass
import json
import sys
import termios

from locum.contract.errors import InvalidInput, LocumError
from locum.contract.text import plain


def say(text: str = "") -> None:
    print(plain(text), flush=True)


def remark(text: str) -> None:
    """Beside the result, not part of it."""
    print(plain(text), file=sys.stderr, flush=True)


def say_json(value: object) -> None:
    print(json.dumps(value, indent=2 if sys.stdout.isatty() else None), flush=True)


def report(error: LocumError, *, as_json: bool) -> None:
    if as_json:
        say_json(error.body())
    else:
        remark(error.message)


def prompt(question: str) -> str:
    """Ask for a decision. Anything typed before the question was shown is not an answer to it."""
    try:
        if sys.stdin.isatty():
            termios.tcflush(sys.stdin, termios.TCIFLUSH)
        print(plain(question), end="", file=sys.stderr, flush=True)
        reply = sys.stdin.readline()
    except KeyboardInterrupt:
        reply = ""
    if not (sys.stdin.isatty() and reply):
        remark("")
    return reply.strip()


def new_password() -> str:
    password = typed_password("New password: ")
    if sys.stdin.isatty() and typed_password("Once more: ") != password:
        raise InvalidInput("The two passwords differ.")
    return password


def typed_password(question: str) -> str:
    return getpass.getpass(question) if sys.stdin.isatty() else sys.stdin.readline().rstrip("\r\n")
