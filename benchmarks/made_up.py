"""Specialists, data and a model that exist only to be measured."""

import asyncio
import json
import re
import sqlite3
import time
from contextlib import closing
from functools import cache
from itertools import product
from pathlib import Path

from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import Receive, Scope, Send

from locum import Answer, Specialist, Turn

THINGS = """boiler lift printer van crane pump laptop freezer turbine scanner trailer router furnace camera tractor kiln
lathe ferry drone oven"""
ASPECTS = "warranty weight owner location price colour age supplier manual voltage"
TIMES = "current previous planned original reported"
WAYS = (
    "what is the {} of the {}",
    "tell me the {} of {}",
    "show the {} for {}",
    "look up the {} on {}",
    "I need the {} for the {}",
    "give me the {} of our {}",
    "find the {} for {}",
    "which {} has the {}",
    "check the {} of {}",
    "do we know the {} of the {}",
)
QUESTION = "could you get me the current warranty of the boiler 4711?"


def _specialist(name: str, topics: list[tuple[str, str, str]], seconds: float = 0) -> Specialist:
    specialist = Specialist(name, "Made up.")
    for when, aspect, thing in topics:

        async def skill(turn: Turn, number: int) -> Answer:
            await asyncio.sleep(seconds)
            return Answer.yes("It is known.")

        skill.__name__, skill.__doc__ = f"{when}_{aspect}_{thing}", f"The {when} {aspect} of a {thing}."
        examples = [way.format(f"{when} {aspect}", thing) + " {number}" for way in WAYS]
        specialist.skill(scope="all:read", examples=examples)(skill)
    return specialist


@cache
def __getattr__(name: str) -> Specialist:
    """`of_100_3` is the fourth hundred of 1,000 skills with ten examples each. `slow_3` has one that takes 500 ms."""
    topics = list(product(TIMES.split(), ASPECTS.split(), THINGS.split()))
    if found := re.fullmatch(r"of_(\d+)_(\d+)", name):
        size, place = map(int, found.groups())
        return _specialist(name, topics[size * place : size * (place + 1)])
    if found := re.fullmatch(r"slow_(\d)", name):
        return _specialist(name, [topics[int(found[1])]], 0.5)
    raise AttributeError(name)


pulse, _gaps = Specialist("pulse", "The event loop that it shares."), list[float]()


@pulse.skill(scope="all:read", examples=["feel the pulse", "take the pulse", "pulse please"])
async def feel(turn: Turn) -> Answer:
    """The longest that a timer of a millisecond has waited, in milliseconds, since this was last asked."""

    def beat(last: float) -> None:
        _gaps.append((now := time.perf_counter()) - last)
        asyncio.get_running_loop().call_later(0.001, beat, now)

    if not _gaps:
        beat(time.perf_counter())
    longest, _gaps[:] = max(_gaps), [0]
    return Answer.tell(f"{1000 * longest:.1f}")


def estate_of(*agents: str) -> dict[str, object]:
    return {
        "scopes": {"all:read": "Everything."},
        "roles": {"reader": {"scopes": ["all:read"]}},
        "users": {"ada": {"roles": ["reader"]}},
        "agents": {name: {"app": f"made_up:{name}", "scopes": ["all:read"]} for name in agents},
    }


async def model(scope: Scope, receive: Receive, send: Send) -> None:
    """After a second it plans a ship check, or joins its answers."""
    asked = await Request(scope, receive).json()
    await asyncio.sleep(1)
    call = {
        "id": "1",
        "type": "function",
        "function": {"name": "ship_check", "arguments": json.dumps({"order": 10248})},
    }
    said = {"tool_calls": [call]} if asked.get("tools") else {"content": "It is cancelled, though it is in stock."}
    choice = {"index": 0, "message": {"role": "assistant", **said}, "finish_reason": "stop"}
    await JSONResponse({"id": "1", "object": "chat.completion", "choices": [choice]})(scope, receive, send)


def multiply(database: Path, copies: int, **tables: dict[str, str]) -> None:
    """Copy each table's rows, with SQL for the columns that must differ, in which `n` is the copy's number."""
    with closing(sqlite3.connect(database)) as connection, connection:
        for table, changes in tables.items():
            names = [row[1] for row in connection.execute(f"PRAGMA table_info({table})")]
            columns = ", ".join(changes.get(name, f'"{name}"') for name in names)
            numbers = f"WITH RECURSIVE copies(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < {copies})"
            connection.execute(f"{numbers} INSERT INTO {table} SELECT {columns} FROM copies CROSS JOIN {table}")
