"""Bring one service's tables up to date and build its app, from `locum.yaml` or from a repository of its own."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar, cast

from fastapi import FastAPI

from locum.contract.errors import InvalidEstate
from locum.estate.config.model import EstateFile
from locum.estate.document import read_document
from locum.estate.file import import_from, import_named
from locum.launch.plugins import plugin
from locum.launch.servers import Deferred
from locum.service.database import Database, DatabaseUnavailable
from locum.service.migrations import claim
from locum.service.setup import Member, Setup

if TYPE_CHECKING:
    from locum.specialist.specialist import Specialist
    from locum.tools.server import ToolServer

T = TypeVar("T")


# Each branch below imports its own side, so that the assistant's process never loads a tool client.


def prepare_database(file: EstateFile, name: str, database: Database) -> None:
    if entry := file.estate.tool_servers.get(name):
        from locum.tools import host as tool_host
        from locum.tools.server import ToolServer

        path = file.estate.databases[entry.database or ""].setup
        setup = cast(Callable[[Database], object], import_named(file, path)) if path else None
        return tool_host.prepare(database, named_app(file, name, ToolServer), setup)
    claim(database, name)
    if name in file.estate.agents:
        from locum.specialist import host

        return host.prepare(database)
    plugin("services", name).prepare(database)
    return None


def build_app(file: EstateFile, setup: Setup, database: Database | None) -> FastAPI:
    estate, name = file.estate, setup.name
    if database:
        prepare_database(file, name, database)
    if name in estate.tool_servers:
        from locum.tools import host as tool_host
        from locum.tools.server import ToolServer, misfits

        for fault in misfits(name, estate.tool_servers[name], tools := named_app(file, name, ToolServer)):
            raise read_document(file.path).error(*fault)
        return tool_host.build(setup.member, tools, database)
    assert database is not None
    if name in estate.agents:
        from locum.launch.declared import programs_of
        from locum.specialist import host

        return host.build(setup.member, specialist_of(file, name), database, programs_of(file, name))
    return cast(FastAPI, plugin("services", name).build(setup, database))


def now_or_later(name: str, database: Database | None, build: Callable[[], FastAPI]) -> FastAPI | Deferred:
    try:
        return build()
    except DatabaseUnavailable:
        if database is None or not database.shared:
            raise
        return Deferred(name, build)


def named_app(file: EstateFile, name: str, kind: type[T]) -> T:
    path = file.estate.hosted[name].app or ""
    if not isinstance(found := import_named(file, path), kind):
        raise InvalidEstate(f"{file.path}: the app of {name}, {path}, is not a {kind.__name__}.")
    return found


def specialist_of(file: EstateFile, name: str) -> "Specialist":
    from locum.launch.declared import declared_specialist
    from locum.specialist.specialist import Specialist
    from locum.tools.server import ToolServer

    if file.estate.agents[name].skills:
        return declared_specialist(file, name, lambda server: named_app(file, server, ToolServer))
    return named_app(file, name, Specialist)


def joiner(path: str) -> "Specialist | ToolServer":
    from locum.specialist.specialist import Specialist
    from locum.tools.server import ToolServer

    if not isinstance(found := import_from(Path.cwd(), path), Specialist | ToolServer):
        raise InvalidEstate(f"{path} is neither a Specialist nor a ToolServer.")
    return found


def joining_app(found: "Specialist | ToolServer", member: Member, database: Database, setup: str | None) -> FastAPI:
    from locum.specialist import host
    from locum.specialist.specialist import Specialist
    from locum.tools import host as tool_host

    if isinstance(found, Specialist):
        claim(database, found.name)
        host.prepare(database)
        client = replace(member.client, id=member.client.id or found.name)
        return host.build(replace(member, client=client), found, database)
    prepare = cast(Callable[[Database], object], import_from(Path.cwd(), setup)) if setup else None
    tool_host.prepare(database, found, prepare)
    return tool_host.build(replace(member, audience=member.audience or found.name), found, database)
