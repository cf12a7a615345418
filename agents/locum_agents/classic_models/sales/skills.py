from datetime import date
from decimal import Decimal

from pydantic import BaseModel

from locum import Answer, LocumError, Specialist, Turn
from locum_agents.classic_models.arguments import PAGE, CustomerName, OrderNumber, Remark, identify
from locum_agents.classic_models.data.changes import NewStatus
from locum_agents.classic_models.data.tables import Status
from locum_agents.classic_models.sales import examples, phrases
from locum_agents.classic_models.sales.tools import CustomerOrders, Line, Order, OrdersInStatus, Quote, WantedLines
from locum_agents.classic_models.wording import counted, listed, money, noted

NAMED_LINES = 3

sales = Specialist("sales", "Orders: what they hold and where they stand.")


class Whereabouts(BaseModel):
    order: int
    status: Status
    customer: int
    customer_name: str
    ordered_on: date
    required_by: date
    shipped_on: date | None


class Standing(BaseModel):
    order: int
    status: Status
    customer: int
    value: Decimal
    line_count: int
    lines: list[Line]


@sales.skill(scope="orders:read", examples=examples.ORDER_STATUS, phrases=phrases.ORDER_STATUS)
async def order_status(turn: Turn, order: OrderNumber) -> Answer[Whereabouts]:
    """Where an order stands, and its dates."""
    found = Whereabouts.model_validate(await turn.tools.call("get_order", order=order))
    shipped = f"shipped on {found.shipped_on}" if found.shipped_on else "has not shipped"
    return Answer.tell(
        f"Order {order} is {found.status}. {found.customer_name} placed it on {found.ordered_on}, "
        f"for delivery by {found.required_by}, and it {shipped}.",
        found,
    )


@sales.skill(
    scope="orders:read",
    examples=examples.ORDER_READY,
    verdicts={"yes": "Cleared", "no": "Not cleared"},
    phrases=phrases.ORDER_READY,
)
async def order_ready(turn: Turn, order: OrderNumber) -> Answer[Standing]:
    """Whether an order is cleared to ship, and what it holds."""
    found = Order.model_validate(await turn.tools.call("get_order", order=order))
    standing = Standing(
        **dict(found) | {"lines": found.lines[turn.offset : turn.offset + PAGE]}, line_count=len(found.lines)
    )
    largest = sorted(found.lines, key=lambda line: -line.quantity)[:NAMED_LINES]
    among = ", including " if len(found.lines) > NAMED_LINES else ": "
    holds = f"It holds {counted(len(found.lines), 'line')} worth {money(found.value)}"
    holds += among + ", ".join(f"{line.quantity} x {line.name}" for line in largest) if largest else ""
    if found.status != Status.IN_PROCESS:
        reason = found.status.lower().replace(" ", "_")
        answer = Answer[Standing].no(f"Order {order} is {found.status}. {holds}.", standing, reason=reason)
    else:
        answer = Answer.yes(f"Order {order} is In Process and cleared to ship. {holds}.", standing)
    return answer.paged("lines", len(found.lines))


@sales.skill(scope="orders:read", examples=examples.CUSTOMER_ORDERS, phrases=phrases.CUSTOMER_ORDERS)
async def customer_orders(turn: Turn, customer: CustomerName) -> Answer[CustomerOrders]:
    """A customer's orders, latest first."""
    if isinstance(number := await identify(turn, "customer", customer), Answer):
        return number
    found = CustomerOrders.model_validate(await turn.tools.call("recent_orders", customer=number, offset=turn.offset))
    who = f"{found.customer_name} ({found.customer})"
    if not found.recent:
        return Answer.tell(f"{who} has placed no orders.", found)
    lines = [f"{each.order}, {each.ordered_on}, {each.status}, {money(each.value)}" for each in found.recent]
    heading = f"{who} has placed {counted(found.order_count, 'order')}, latest first:"
    return (
        Answer[CustomerOrders]
        .tell(listed(heading, lines, found.order_count, turn.offset), found)
        .paged("recent", found.order_count)
    )


@sales.skill(scope="orders:read", examples=examples.ORDERS_BY_STATUS, phrases=phrases.ORDERS_BY_STATUS)
async def orders_by_status(turn: Turn, status: Status) -> Answer[OrdersInStatus]:
    """The orders that have a status, latest first."""
    found = OrdersInStatus.model_validate(
        await turn.tools.call("get_orders_in_status", status=status, offset=turn.offset)
    )
    if not found.orders:
        return Answer.tell(f"No order is {status}.", found)
    lines = [f"{each.order}, {each.ordered_on}, {each.customer_name}, {money(each.value)}" for each in found.orders]
    heading = f"{counted(found.order_count, 'order')} {'is' if found.order_count == 1 else 'are'} {status}:"
    return (
        Answer[OrdersInStatus]
        .tell(listed(heading, lines, found.order_count, turn.offset), found)
        .paged("orders", found.order_count)
    )


@sales.skill(scope="orders:write", examples=examples.PLACE_ORDER, writes=True)
async def place_order(turn: Turn, customer: CustomerName, lines: WantedLines) -> Answer[NewStatus]:
    """Place a customer's order at list prices."""
    if isinstance(number := await identify(turn, "customer", customer), Answer):
        return number
    wanted = []
    for place, line in enumerate(lines):
        if isinstance(code := await identify(turn, "product", line.product, f"lines.{place}.product"), Answer):
            return code
        wanted.append({"product": code, "quantity": line.quantity})
    order = {"customer": int(number), "lines": wanted}
    quote = Quote.model_validate(await turn.tools.call("get_quote", **order))
    if short := [f"{n.name} ({n.product}) has only {n.in_stock:,}" for n in quote.lines if n.quantity > n.in_stock]:
        return Answer.no(f"The order cannot be placed: {'; '.join(short)} in stock.", reason="short")
    heading = f"Place an order worth {money(quote.total)} for {quote.customer_name} ({quote.customer}):"
    items = [f"{each.quantity:,} x {each.name} ({each.product}) at {money(each.price)}" for each in quote.lines]
    message, warnings = listed(heading, items, len(items)), await _credit_warnings(turn, quote)
    return Answer.propose(message, "place_order", order, seen={"total": quote.total}, warnings=warnings)


async def _credit_warnings(turn: Turn, quote: Quote) -> list[str]:
    """Whether to sell on credit is the approver's decision, so the order is proposed either way."""
    try:
        facts = (await turn.ask("collections.credit_standing", customer=str(quote.customer))).facts
        over = Decimal(facts["balance"]) + quote.total - Decimal(facts["credit_limit"])
    except (LocumError, KeyError):
        return [f"The credit of {quote.customer_name} could not be checked."]
    return [f"With this order, {quote.customer_name} will be {money(over)} over its credit limit."] if over > 0 else []


@sales.skill(scope="orders:write", examples=examples.CANCEL_ORDER, writes=True)
async def cancel_order(turn: Turn, order: OrderNumber, reason: Remark | None = None) -> Answer[NewStatus]:
    """Cancel an order that has not shipped."""
    found = Order.model_validate(await turn.tools.call("get_order", order=order))
    if found.status not in (Status.IN_PROCESS, Status.ON_HOLD):
        return Answer.no(f"Order {order} is {found.status}, so it cannot be cancelled.", reason="wrong_status")
    return Answer.propose(
        f"Cancel order {order} of {found.customer_name}, worth {money(found.value)}.{noted(reason)}",
        "cancel_order",
        {"order": order, **({"reason": reason} if reason else {})},
        seen={"status": found.status, "value": found.value},
    )


@sales.skill(scope="orders:write", examples=examples.RELEASE_HOLD, writes=True)
async def release_hold(turn: Turn, order: OrderNumber) -> Answer[NewStatus]:
    """Take an order off hold."""
    found = Order.model_validate(await turn.tools.call("get_order", order=order))
    if found.status != Status.ON_HOLD:
        return Answer.no(f"Order {order} is {found.status}, so it has no hold to release.", reason="wrong_status")
    return Answer.propose(
        f"Release the hold on order {order} of {found.customer_name}, worth {money(found.value)}.",
        "release_hold",
        {"order": order},
        seen={"status": found.status, "value": found.value},
    )
