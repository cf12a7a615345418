"""A town's library and weather desk: estates that share no word with the demo."""

import asyncio
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from harness.backends import running_estate
from locum import Answer, Choice, Specialist, ToolCall, ToolServer, Turn
from locum.testing import EstateClient, FakePeer, mocked_network

LIBRARY = Path(__file__).with_name("library.yaml")
FAKED = Path(__file__).with_name("faked.yaml")

LoanId = Annotated[str, Field(pattern=r"^L-\d{4}$")]
LOANS = {
    "L-0001": {"loan": "L-0001", "member": "ada", "days": 3},
    "L-0002": {"loan": "L-0002", "member": "bo", "days": -2},
}

records = ToolServer("records")


@records.read(scope="loans:read", owner="member", missing="There is no loan {loan}.")
def get_loan(call: ToolCall, loan: LoanId):
    """One loan."""
    return LOANS.get(loan)


@records.read(scope="loans:read", owner="member")
def careless_list(call: ToolCall):
    """Every loan, with no regard for who asks."""
    return {"loans": list(LOANS.values())}


@records.read(scope="loans:read")
async def count_loans(call: ToolCall):
    """A figure about everyone."""
    return {"count": len(LOANS)}


@records.read(scope="fines:read", shared=True)
def broken(call: ToolCall):
    """Always raises."""
    raise RuntimeError("a secret from the tool's insides")


class Due(BaseModel):
    days: int


class Wider(Due):
    member: str


class Shelf(BaseModel):
    titles: list[str]


desk = Specialist("desk", "Loans.")


@desk.skill(scope="loans:read", examples=["is loan {loan} overdue?", "when is {loan} due back", "is {loan} late"])
async def overdue(turn: Turn, loan: LoanId) -> Answer[Due]:
    """Whether a loan is overdue."""
    turn.progress("Looking in the ledger")
    due = Due.model_validate(await turn.tools.call("get_loan", loan=loan))
    return Answer.yes(f"{loan} is overdue.", due) if due.days < 0 else Answer.no(f"{loan} has {due.days} days.", due)


@desk.skill(
    scope="loans:read",
    examples=["when does the {branch} branch open?", "opening hours at {branch}", "when does {branch} open"],
)
async def opening(turn: Turn, branch: str) -> Answer:
    """When a branch opens."""
    if not branch.endswith("gate"):
        choices = [Choice(label="Northgate", value="northgate"), Choice(label="Southgate", value="southgate")]
        return Answer.ask("Which branch?", argument="branch", choices=choices)
    return Answer.tell(f"{branch} opens at nine.")


@desk.skill(
    scope="loans:read", examples=["misbehave in the way called {way}", "misbehave {way}", "misbehave in the {way} way"]
)
async def misbehave(turn: Turn, way: Literal["wider", "long", "huge", "raises", "tool", "waits"]) -> Answer[Shelf]:
    """Breaks a rule."""
    if way == "raises":
        raise RuntimeError("a secret from the skill's insides")
    if way == "tool":
        await turn.tools.call("broken")
    if way == "waits":
        turn.progress("Waiting")
        await asyncio.Event().wait()
    facts = {"wider": Wider(days=1, member="bo"), "long": Shelf(titles=["t"] * 21)}.get(way)
    return Answer.tell("x" * 9000 if way == "huge" else "Here.", facts)


@desk.skill(
    scope="loans:read",
    examples=["do a stocktake of {shelves} shelves", "count {shelves} shelves", "stocktake {shelves} shelves"],
    long_running=True,
)
async def stocktake(turn: Turn, shelves: int) -> Answer:
    """Takes a tenth of a second for each shelf."""
    while (done := turn.notes.get("done", 0)) < shelves:
        turn.progress(f"Shelf {done + 1}")
        await turn.tools.call("get_loan", loan="L-0001")
        await asyncio.sleep(0.1)
        turn.notes["done"] = done + 1
    return Answer.tell(f"{done} shelves are counted.")


class Sky(BaseModel):
    millimetres: int = 0


Town = Annotated[str, Field(description="Name a town.")]
weather, roads = Specialist("weather", "Forecasts."), Specialist("roads", "Traffic.")


@weather.skill(scope="sky:read", examples=["is it dry in {town}?", "rainfall for {town}", "forecast for {town}"])
async def dry(turn: Turn, town: Town) -> Answer[Sky]:
    """Whether it stays dry."""


@roads.skill(scope="roads:read", examples=["are the roads to {town} clear?", "traffic near {town}", "jams at {town}"])
async def clear(turn: Turn, town: Town) -> Answer:
    """Whether the roads are clear."""


@dataclass
class Faked:
    estate: EstateClient
    weather: FakePeer
    roads: FakePeer

    def reset(self):
        try:
            self.weather.reset()
        finally:
            self.roads.reset()


@contextmanager
def with_fake_peers(home):
    with mocked_network() as network:
        peers = [FakePeer(network, f"https://{each.name}.test", each) for each in (weather, roads)]
        with running_estate(FAKED, home) as estate:
            yield Faked(estate, *peers)
