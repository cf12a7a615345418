"""The bank, with a second specialist whose answers its writes rest on, and a skill that proposes several actions."""

import asyncio
import operator
import os
from decimal import Decimal
from typing import Annotated, TypedDict

from pydantic import BaseModel

from harness import bank
from harness.approvals import bank_file
from harness.backends import run_sql
from locum import Answer, Specialist, Turn
from locum.a2a.runs import RENEW_SECONDS

assessor, teller = Specialist("assessor", "Standing."), Specialist("teller", "Accounts.")
teller.skills.update(bank.teller.skills)


class Standing(BaseModel):
    state: str


@assessor.skill(
    scope="accounts:read",
    examples=["assess {account}", "assess account {account}", "give an assessment of {account}"],
    verdicts={"yes": "Sound", "no": "Unsound"},
)
async def assess(turn: Turn, account: bank.Account) -> Answer[Standing]:
    """Whether an account is sound."""
    found = Standing(state=(await turn.tools.call("get_account", account=account))["state"])
    return (Answer.yes if found.state == "open" else Answer.no)(f"Account {account} is {found.state}.", found)


async def leaf(turn, read):
    """The process that has read the first leaf stays at the second, to be killed."""
    await turn.tools.call("get_account", account=7000)
    if read == [os.getpid()]:
        await asyncio.sleep(2 * RENEW_SECONDS)  # By then, what it has done so far is stored.
        turn.progress("Stuck")
        await asyncio.Event().wait()
    return os.getpid()


@assessor.skill(scope="accounts:read", examples=["sift by notes", "sift with notes", "notes sift"], long_running=True)
async def sift_by_notes(turn: Turn) -> Answer:
    """Two leaves, of which the first goes into its notes."""
    read = turn.notes.setdefault("read", [])
    while len(read) < 2:
        read.append(await leaf(turn, read))
    return Answer.tell(f"Read by {read}.")


class Leaves(TypedDict):
    read: Annotated[list[int], operator.add]


@assessor.skill(scope="accounts:read", examples=["sift by graph", "sift with graph", "graph sift"], long_running=True)
async def sift_by_graph(turn: Turn) -> Answer:
    """Two leaves, each a step of a graph."""
    from langgraph.graph import START, StateGraph

    async def step(state):
        return {"read": [await leaf(turn, state["read"])]}

    graph = StateGraph(Leaves).add_sequence([("first", step), ("second", step)]).add_edge(START, "first")
    return Answer.tell(f"Read by {(await turn.run(graph, {'read': []}))['read']}.")


@teller.skill(
    scope="accounts:write",
    examples=["spread instalments over {account}", "instalments for {account}", "schedule instalments on {account}"],
    writes=True,
)
async def instalments(turn: Turn, account: bank.Account) -> Answer:
    """Make two small deposits."""
    deposits = [
        Answer.propose(f"Deposit {amount}.", "deposit", {"account": account, "amount": amount}, computed=["amount"])
        for amount in map(Decimal, (6, 7))
    ]
    return Answer.propose_all(f"Two instalments into {account}.", deposits)


def playbook(word, **steps):
    examples = [f"{word} {{account}}", f"{word} account {{account}}", f"do a {word} of {{account}}"]
    for step in steps.values():
        step["arguments"] = {"account": "{account}"} | step.get("arguments", {})
    inputs = {"account": {"type": "integer", "minimum": 7000, "maximum": 7999}}
    return {"description": f"The {word}.", "inputs": inputs, "steps": steps, "examples": examples}


def with_a_branch(estate):
    sound, assessed = {"when": {"sound": {"verdict": "yes"}}}, {"ask": "assessor.assess"}
    five = {"ask": "teller.pay_in", "arguments": {"amount": 5}}
    estate["agents"]["teller"]["app"] = "harness.branch:teller"
    estate["agents"]["assessor"] = {
        "app": "harness.branch:assessor",
        "scopes": ["accounts:read"],
        "tool_servers": ["vault"],
    }
    estate["playbooks"] = {
        "bonus": playbook("bonus", sound=assessed, five=five | sound),
        "payout": playbook("payout", sound=assessed, five=five | sound, rest={"ask": "teller.instalments"} | sound),
        "closeout": playbook(
            "closeout", sound=assessed, shut={"ask": "teller.freeze_account"} | sound, five=five | sound
        ),
        "gamble": playbook("gamble", trip={"ask": "teller.trip", "arguments": {"way": "refuses"}}, five=dict(five)),
    }


def branch_file(folder, change=lambda _estate: None):
    return bank_file(folder, lambda estate: (with_a_branch(estate), change(estate)))


def set_state(estate, account, state):
    run_sql(estate, "databases/books", "UPDATE accounts SET state = :s WHERE account = :a", s=state, a=account)
