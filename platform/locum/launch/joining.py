"""Serve one specialist or tool server from a repository of its own, with no `locum.yaml`."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import cast

from fastapi import FastAPI

from locum.contract.errors import InvalidEstate
from locum.estate.imports import import_from
from locum.service.database import Database
from locum.service.setup import Member
from locum.specialist import host
from locum.specialist.specialist import Specialist
from locum.tools import host as tool_host
from locum.tools.server import ToolServer


def joining_app(member: Member, database: Callable[[str], Database], setup: str | None) -> tuple[FastAPI, bool]:
    """The app that `member.name` names as `module:name`, and whether it needs client credentials."""
    found = import_from(Path.cwd(), member.name)
    if isinstance(found, Specialist):
        named = replace(member, name=found.name, client_id=member.client_id or found.name)
        return host.build(named, found, database(found.name)), True
    if isinstance(found, ToolServer):
        prepare = cast(Callable[[Database], object], import_from(Path.cwd(), setup)) if setup else None
        named = replace(member, name=found.name, audience=member.audience or found.name)
        return tool_host.build(named, found, database(found.name), prepare), False
    raise InvalidEstate(f"{member.name} is neither a Specialist nor a ToolServer.")
