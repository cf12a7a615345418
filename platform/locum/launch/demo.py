"""What a package gives to `locum demo`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path

import yaml

from locum.contract.base import JsonObject
from locum.contract.errors import NotFound
from locum.estate.document import read_text
from locum.estate.home import Home
from locum.launch.plugins import plugin
from locum.service.database import Database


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
