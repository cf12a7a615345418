"""What a package gives to `locum demo`."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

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
