"""A front desk for the bank, whose skills take arguments of every shape."""

from datetime import time
from typing import Annotated

from pydantic import BaseModel, Field

from harness.advice import examples
from harness.bank import Account
from locum import Answer, Specialist, Turn

desk, clock = Specialist("desk", "The front desk."), Specialist("clock", "The time.")


class Address(BaseModel):
    street: str
    city: str
    postcode: Annotated[str, Field(pattern=r"^\d{5}$")] | None = None


@desk.skill(scope="accounts:read", examples=examples("send a courier for"))
async def courier(
    turn: Turn, account: Account, address: Address, papers: list[str], signed: bool, hour: time
) -> Answer:
    """Plan a courier's visit."""
    return Answer.tell(f"{address.street}, {address.city}; {papers}; {signed}; {hour}")


@desk.skill(scope="accounts:read", examples=["ask the clock", "consult the clock", "what does the clock say"])
async def consult(turn: Turn) -> Answer:
    """Asks a peer, and leaves out an argument."""
    return Answer.tell((await turn.ask("clock.zone")).message)


@desk.skill(
    scope="accounts:write",
    examples=[f"{verb} {{notes}} notes and {{coins}} coins in {{account}}" for verb in ("bank", "lodge", "put")],
    writes=True,
)
async def lodge(turn: Turn, account: Account, notes: int, coins: int) -> Answer:
    """Deposit cash."""
    cash = {"account": account, "amount": 10 * notes + coins}
    return Answer.propose(f"Lodge {notes} notes and {coins} coins.", "deposit", cash, computed=["amount"])


@desk.skill(scope="accounts:write", examples=examples("copy the state of"), writes=True)
async def copy_state(turn: Turn, account: Account) -> Answer:
    """Proposes a value that it has looked up."""
    state = (await turn.tools.resolve("get_account", account=account))["state"]
    return Answer.propose("Copy it.", "stumble", {"account": account, "way": state})


@clock.skill(scope="accounts:read", examples=examples("zone of"))
async def zone(turn: Turn, account: Account) -> Answer:
    """The user's time zone."""
    return Answer.tell(f"{account} in {turn.timezone.key}")


def with_a_desk(settings):
    scopes = ["accounts:read", "accounts:write"]
    settings["agents"] |= {
        "desk": {"app": "harness.desk:desk", "scopes": scopes, "tool_servers": ["vault"], "peers": ["clock"]},
        "clock": {"app": "harness.desk:clock", "scopes": scopes[:1]},
    }
