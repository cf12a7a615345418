"""The library imports no service and no example. It finds them through entry points."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

import yaml

from locum.contract.base import JsonObject
from locum.contract.errors import LocumError, NotFound
from locum.estate.document import read_text
from locum.estate.home import Home
from locum.service.database import Database


def plugin(group: str, name: str) -> Any:
    for found in entry_points(group=f"locum.{group}", name=name):
        return found.load()
    raise LocumError(f"The installation lacks {name} among its {group}; install Locum again.", code="not_installed")


@dataclass(frozen=True)
class Demo:
    estate: Path
    evals: Path
    question: str
    """Asked as the estate's first user, once it is ready."""
    database: str
    load: Callable[[Database, Path | None], str]
    """Fill that database, from a folder if one is given, and say what it now holds."""
    users: Callable[[Database], Mapping[str, JsonObject]] | None = None
    """Users that come from the data, with their settings. They go before those of the file."""

    def file_for(self, database: Database, home: Home) -> Path:
        """The estate's file, or a copy of it in the home folder that has the data's users too."""
        if self.users is None:
            return self.estate
        settings = yaml.safe_load(read_text(self.estate))
        own = settings.get("users", {})
        settings["users"] = {name: user for name, user in self.users(database).items() if name not in own} | own
        home.keep(name := f"demo-{settings['name']}.yaml", yaml.safe_dump(settings, sort_keys=False))
        return home.path / name


def find_demo(name: str) -> Demo:
    if name not in (known := entry_points(group="locum.demos").names) and name != "default":
        raise NotFound(f"There is no example named {name}; choose among {', '.join(sorted(known | {'default'}))}.")
    found: Demo = plugin("demos", name)
    return found
