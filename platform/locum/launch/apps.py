"""Build the app of one service."""

from collections.abc import Callable
from typing import TypeVar, cast

from fastapi import FastAPI

from locum.contract.errors import InvalidEstate
from locum.estate.document import read_document
from locum.estate.imports import import_named
from locum.estate.model import EstateFile
from locum.launch.plugins import plugin
from locum.service.database import Database
from locum.service.setup import Setup

T = TypeVar("T")


def build_app(file: EstateFile, setup: Setup) -> FastAPI:
    """Each branch imports its own side, so that the assistant's process never loads a tool client."""
    estate = file.estate
    if setup.name in estate.agents:
        from locum.specialist import host
        from locum.specialist.specialist import Specialist

        return host.build(setup.member, named_app(file, setup.name, Specialist), Database(setup.database))
    if setup.name in estate.tool_servers:
        from locum.tools import host as tool_host
        from locum.tools.fit import misfits
        from locum.tools.server import ToolServer

        database = estate.tool_servers[setup.name].database
        path = estate.databases[database].setup if database else None
        prepare = cast(Callable[[Database], object], import_named(file, path)) if path else None
        tools = named_app(file, setup.name, ToolServer)
        for fault in misfits(setup.name, estate.tool_servers[setup.name], tools):
            raise read_document(file.path).error(*fault)
        return tool_host.build(setup.member, tools, Database(setup.database) if database else None, prepare)
    return cast(FastAPI, plugin("services", setup.name)(setup))


def named_app(file: EstateFile, name: str, kind: type[T]) -> T:
    path = file.estate.hosted[name].app or ""
    if not isinstance(found := import_named(file, path), kind):
        raise InvalidEstate(f"{file.path}: the app of {name}, {path}, is not a {kind.__name__}.")
    return found
