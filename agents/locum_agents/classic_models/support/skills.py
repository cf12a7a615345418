from datetime import date
from textwrap import shorten

from pydantic import BaseModel

from locum import Answer, LocumError, Specialist, Turn
from locum_agents.classic_models.arguments import CustomerName, OrderNumber, Remark, identify
from locum_agents.classic_models.data.changes import NewStatus
from locum_agents.classic_models.data.tables import Status
from locum_agents.classic_models.support import examples
from locum_agents.classic_models.support.tools import Case, Contact
from locum_agents.classic_models.wording import counted, noted

MAX_NOTE = 600
EXPLAIN = (
    "Look the order up, and say in two sentences what holds it up and what would move it on. If a person has to "
    "act, look up who handles the customer. Say only what the tools show."
)

support = Specialist("support", "Service: why an order is held up, and who looks after a customer.")


class Delay(BaseModel):
    order: int
    customer: int
    status: Status
    required_by: date
    shipped_on: date | None


@support.skill(scope="support:read", examples=examples.WHY_DELAYED, tools=["get_case", "get_contact"])
async def why_delayed(turn: Turn, order: OrderNumber) -> Answer[Delay]:
    """Why an order is late, held or stuck."""
    case = Case.model_validate(await turn.tools.call("get_case", order=order))
    reason, cause = _cause(case)
    note = f' The note on it says: "{shorten(case.note, MAX_NOTE)}"' if case.note else ""
    explained = await _explained(turn, order) if turn.has_model else None
    return Answer.tell(f"Order {order} {cause}.{explained or note}", Delay(**dict(case)), reason=reason)


async def _explained(turn: Turn, order: int) -> str | None:
    """A model's reading of the case. The facts and the first sentence stay the code's."""
    from langchain.agents import create_agent

    agent = create_agent(turn.model(), await turn.model_tools(), system_prompt=EXPLAIN)
    try:
        messages = (await turn.run(agent, {"messages": [("user", f"Order {order}. {turn.text}")]}, steps=8))["messages"]
    except LocumError:
        return None
    # A model that has looked nothing up has made its answer up.
    looked, said = any(each.type == "tool" for each in messages), messages[-1].text.strip()
    return f" {shorten(said, MAX_NOTE)}" if looked and said else None


def _cause(case: Case) -> tuple[str, str]:
    if case.status == Status.ON_HOLD:
        return "on_hold", f"is On Hold, and was due by {case.required_by}"
    if case.status == Status.CANCELLED:
        return "cancelled", "is Cancelled"
    if case.shipped_on is None:
        return "not_shipped", f"is {case.status} and due by {case.required_by}, with no hold on it"
    late = (case.shipped_on - case.required_by).days
    shipped = f"shipped on {case.shipped_on}, " + (f"{counted(late, 'day')} late" if late > 0 else "on time")
    if case.status == Status.DISPUTED:
        return "disputed", f"{shipped}, and is Disputed"
    return "shipped_late" if late > 0 else "on_time", shipped


@support.skill(scope="support:read", examples=examples.WHO_HANDLES)
async def who_handles(turn: Turn, customer: CustomerName) -> Answer[Contact]:
    """Which sales rep and office look after a customer."""
    if isinstance(number := await identify(turn, "customer", customer), Answer):
        return number
    found = Contact.model_validate(await turn.tools.call("get_contact", customer=number))
    who = f"{found.customer_name} ({found.customer})"
    if found.rep is None:
        return Answer.tell(f"{who} has no sales rep.", found, reason="no_rep")
    reach = f"{found.email}, {found.office_phone} {found.extension}"
    return Answer.tell(f"{found.rep} of the {found.office} office looks after {who}: {reach}.", found)


@support.skill(scope="support:write", examples=examples.OPEN_DISPUTE, writes=True)
async def open_dispute(turn: Turn, order: OrderNumber, reason: Remark | None = None) -> Answer[NewStatus]:
    """Open a dispute on an order that has shipped."""
    case = Case.model_validate(await turn.tools.call("get_case", order=order))
    if case.status not in (Status.SHIPPED, Status.RESOLVED):
        return Answer.no(f"Order {order} is {case.status}, so no dispute can be opened on it.", reason="wrong_status")
    arguments = {"order": order, **({"reason": reason} if reason else {})}
    return Answer.propose(
        f"Open a dispute on order {order}.{noted(reason)}", "open_dispute", arguments, seen={"status": case.status}
    )


@support.skill(scope="support:write", examples=examples.RESOLVE_DISPUTE, writes=True)
async def resolve_dispute(turn: Turn, order: OrderNumber, resolution: Remark | None = None) -> Answer[NewStatus]:
    """Resolve the dispute on an order."""
    case = Case.model_validate(await turn.tools.call("get_case", order=order))
    if case.status != Status.DISPUTED:
        return Answer.no(f"Order {order} is {case.status}, so it has no dispute to resolve.", reason="wrong_status")
    arguments = {"order": order, **({"resolution": resolution} if resolution else {})}
    message = f"Resolve the dispute on order {order}.{noted(resolution)}"
    return Answer.propose(message, "resolve_dispute", arguments, seen={"status": case.status})
