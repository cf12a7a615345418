"""The library imports no service. It finds them through entry points."""

from importlib.metadata import entry_points
from typing import Any

from locum.contract.errors import LocumError


def plugin(group: str, name: str) -> Any:
    for found in entry_points(group=f"locum.{group}", name=name):
        return found.load()
    raise LocumError(f"The installation lacks {name} among its {group}; install Locum again.", code="not_installed")
