"""Read a password from the terminal, or from standard input."""

import getpass
import sys

from locum.contract.errors import InvalidInput


def new_password() -> str:
    password = typed_password("New password: ")
    if sys.stdin.isatty() and typed_password("Once more: ") != password:
        raise InvalidInput("The two passwords differ.")
    return password


def typed_password(question: str) -> str:
    return getpass.getpass(question) if sys.stdin.isatty() else sys.stdin.readline().rstrip("\r\n")
