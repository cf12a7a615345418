from datetime import date, timedelta
from decimal import Decimal
from typing import Annotated

from pydantic import BaseModel, Field
from sqlalchemy import func, insert, select, update

from locum import Conflict, NotFound, ToolCall, ToolServer
from locum_agents.classic_models import lookup
from locum_agents.classic_models.arguments import (
    NO_SUCH_CUSTOMER,
    NO_SUCH_ORDER,
    NO_SUCH_PRODUCT,
    PAGE,
    CustomerNumber,
    Offset,
    OrderNumber,
    ProductCode,
    ProductName,
    Quantity,
    Remark,
)
from locum_agents.classic_models.data.changes import Changed, set_status, today
from locum_agents.classic_models.data.figures import ORDER_VALUE
from locum_agents.classic_models.data.tables import Status, customers, order_lines, orders, products
from locum_agents.classic_models.wording import counted, money

RECENT = 5
DELIVERY = timedelta(days=7)

tools = ToolServer("sales-tools", "Orders and their lines.")
tools.read(scope="orders:read", owner="customer")(lookup.find_customer)
tools.read(scope="orders:read", shared=True)(lookup.find_product)


class Line(BaseModel):
    product: ProductCode
    name: str
    quantity: int


class OrderSummary(BaseModel):
    order: int
    status: Status
    ordered_on: date
    value: Decimal


class PlacedOrder(OrderSummary):
    customer: int
    customer_name: str
    required_by: date


class Order(PlacedOrder):
    shipped_on: date | None
    lines: list[Line]


class CustomerOrders(BaseModel):
    customer: int
    customer_name: str
    order_count: int
    recent: list[OrderSummary]


class OrdersInStatus(BaseModel):
    status: Status
    order_count: int
    orders: list[PlacedOrder]


class Wanted(BaseModel):
    product: ProductName
    quantity: Quantity


WantedLines = Annotated[
    list[Wanted],
    Field(
        min_length=1, max_length=20, description='Give each product with its quantity, such as "10 of A and 5 of B".'
    ),
]


class QuotedLine(Line):
    price: Decimal
    in_stock: int


class Quote(BaseModel):
    customer: int
    customer_name: str
    total: Decimal
    lines: list[QuotedLine]


_SUMMARY = select(orders.c.number.label("order"), orders.c.status, orders.c.ordered_on, ORDER_VALUE.label("value"))
_PLACED = _SUMMARY.add_columns(
    orders.c.customer, customers.c.name.label("customer_name"), orders.c.required_by
).join_from(orders, customers)
_LATEST_FIRST = (orders.c.ordered_on.desc(), orders.c.number.desc())


@tools.read(scope="orders:read", owner="customer", missing=NO_SUCH_ORDER)
def get_order(call: ToolCall, order: OrderNumber) -> Order | None:
    """One order, with its lines."""
    row = call.db.execute(_PLACED.add_columns(orders.c.shipped_on).where(orders.c.number == order)).mappings().first()
    lines = call.db.execute(
        select(order_lines.c.product, products.c.name, order_lines.c.quantity)
        .join(products)
        .where(order_lines.c.order_number == order)
        .order_by(order_lines.c.position)
    )
    return Order.model_validate({**row, "lines": lines.mappings().all()}) if row else None


@tools.read(scope="orders:read", owner="customer", missing=NO_SUCH_CUSTOMER)
def recent_orders(call: ToolCall, customer: CustomerNumber, offset: Offset = 0) -> CustomerOrders | None:
    """A customer's latest orders."""
    if (name := call.db.scalar(select(customers.c.name).where(customers.c.number == customer))) is None:
        return None
    theirs = orders.c.customer == customer
    rows = call.db.execute(
        _SUMMARY.where(theirs).order_by(*_LATEST_FIRST).offset(offset).limit(PAGE if offset else RECENT)
    )
    return CustomerOrders(
        customer=customer,
        customer_name=name,
        order_count=call.db.execute(select(func.count()).where(theirs)).scalar_one(),
        recent=[OrderSummary.model_validate(row) for row in rows.mappings()],
    )


@tools.read(scope="orders:read", owner="customer")
def get_orders_in_status(call: ToolCall, status: Status, offset: Offset = 0) -> dict[str, object]:
    """The orders that have a status, latest first."""
    own = {"customer": int(call.limited_to["customer"])} if "customer" in call.limited_to else {}
    wanted = (orders.c.status == status, *(orders.c.customer == number for number in own.values()))
    rows = call.db.execute(_PLACED.where(*wanted).order_by(*_LATEST_FIRST).offset(offset).limit(PAGE)).mappings()
    count = call.db.execute(select(func.count()).where(*wanted)).scalar_one()
    return {"status": status, "order_count": count, "orders": [PlacedOrder.model_validate(row) for row in rows], **own}


@tools.read(scope="orders:read", owner="customer", missing=NO_SUCH_CUSTOMER)
def get_quote(call: ToolCall, customer: CustomerNumber, lines: WantedLines) -> Quote | None:
    """What an order would come to at today's list prices."""
    if (name := call.db.scalar(select(customers.c.name).where(customers.c.number == customer))) is None:
        return None
    quantities: dict[str, int] = {}
    for line in lines:
        quantities[line.product] = quantities.get(line.product, 0) + line.quantity
    rows = {row.code: row for row in call.db.execute(select(products).where(products.c.code.in_(quantities)))}
    quoted = []
    for code, quantity in quantities.items():
        if (row := rows.get(code)) is None:
            raise NotFound(NO_SUCH_PRODUCT.format(product=code))
        quoted.append(
            QuotedLine(product=code, name=row.name, quantity=quantity, price=row.list_price, in_stock=row.in_stock)
        )
    total = sum((line.quantity * line.price for line in quoted), Decimal(0))
    return Quote(customer=customer, customer_name=name, total=total, lines=quoted)


@tools.write(scope="orders:write", record=get_quote)
def place_order(call: ToolCall, customer: CustomerNumber, lines: WantedLines) -> Changed:
    """Place an order at list prices, and take its goods from the stock."""
    quote = get_quote(call, customer, lines)
    assert quote is not None
    number = (call.db.scalar(select(func.max(orders.c.number))) or 10000) + 1
    dates = {"ordered_on": today(), "required_by": today() + DELIVERY}
    call.db.execute(insert(orders).values(number=number, customer=customer, status=Status.IN_PROCESS, **dates))
    for position, line in enumerate(quote.lines, start=1):
        if line.quantity > line.in_stock:
            raise Conflict(f"{line.name} ({line.product}) has only {line.in_stock:,} in stock.", code="short")
        row = line.model_dump(include={"product", "quantity", "price"})
        call.db.execute(insert(order_lines).values(order_number=number, position=position, taken=True, **row))
        _add_stock(call, line.product, -line.quantity)
    holds = f"{counted(len(quote.lines), 'line')} worth {money(quote.total)}"
    message = f"Order {number} is placed for {quote.customer_name}: {holds}."
    return Changed(message=message, order=number, status=Status.IN_PROCESS)


@tools.write(scope="orders:write", record=get_order)
def cancel_order(call: ToolCall, order: OrderNumber, reason: Remark | None = None) -> Changed:
    """Cancel an order that has not shipped, and put back any goods that it took."""
    changed = set_status(call, order, (Status.IN_PROCESS, Status.ON_HOLD), Status.CANCELLED, reason)
    taken = (order_lines.c.order_number == order, order_lines.c.taken)
    for product, quantity in call.db.execute(select(order_lines.c.product, order_lines.c.quantity).where(*taken)).all():
        _add_stock(call, product, quantity)
    call.db.execute(update(order_lines).where(*taken).values(taken=False))
    return changed


@tools.write(scope="orders:write", record=get_order)
def release_hold(call: ToolCall, order: OrderNumber) -> Changed:
    """Take an order off hold."""
    return set_status(call, order, (Status.ON_HOLD,), Status.IN_PROCESS)


def _add_stock(call: ToolCall, product: str, quantity: int) -> None:
    call.db.execute(update(products).where(products.c.code == product).values(in_stock=products.c.in_stock + quantity))
