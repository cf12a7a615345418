"""Serve one specialist or tool server from a repository of its own, with no `locum.yaml`."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import cast

from fastapi import FastAPI

from locum.contract.errors import InvalidEstate
from locum.estate.imports import import_from
from locum.service.database import Database
from locum.service.migrations import claim
from locum.service.setup import Member
from locum.specialist import host
from locum.specialist.specialist import Specialist
from locum.tools import host as tool_host
from locum.tools.server import ToolServer


def joiner(path: str) -> Specialist | ToolServer:
    if not isinstance(found := import_from(Path.cwd(), path), Specialist | ToolServer):
        raise InvalidEstate(f"{path} is neither a Specialist nor a ToolServer.")
    return found


def joining_app(found: Specialist | ToolServer, member: Member, database: Database, setup: str | None) -> FastAPI:
    if isinstance(found, Specialist):
        claim(database, found.name)
        host.prepare(database)
        client = replace(member.client, id=member.client.id or found.name)
        return host.build(replace(member, client=client), found, database)
    prepare = cast(Callable[[Database], object], import_from(Path.cwd(), setup)) if setup else None
    tool_host.prepare(database, found, prepare)
    return tool_host.build(replace(member, audience=member.audience or found.name), found, database)
