from datetime import date
from decimal import Decimal

from pydantic import BaseModel
from sqlalchemy import func, select

from locum import ToolCall, ToolServer
from locum_agents.classic_models import lookup
from locum_agents.classic_models.arguments import NO_SUCH_CUSTOMER, NO_SUCH_ORDER, CustomerNumber, OrderNumber
from locum_agents.classic_models.data.figures import ORDER_VALUE
from locum_agents.classic_models.data.tables import customers, order_lines, orders, products

RECENT = 5

tools = ToolServer("sales-tools", "Orders and their lines.")
tools.read(scope="orders:read", owner="customer")(lookup.find_customer)


class Line(BaseModel):
    product: str
    name: str
    quantity: int


class OrderSummary(BaseModel):
    order: int
    status: str
    ordered_on: date
    value: Decimal


class Order(OrderSummary):
    customer: int
    customer_name: str
    required_by: date
    shipped_on: date | None
    lines: list[Line]


class CustomerOrders(BaseModel):
    customer: int
    customer_name: str
    order_count: int
    recent: list[OrderSummary]


_SUMMARY = select(orders.c.number.label("order"), orders.c.status, orders.c.ordered_on, ORDER_VALUE.label("value"))


@tools.read(scope="orders:read", owner="customer", missing=NO_SUCH_ORDER)
def get_order(call: ToolCall, order: OrderNumber) -> Order | None:
    """One order, with its lines."""
    query = _SUMMARY.add_columns(
        orders.c.customer, customers.c.name.label("customer_name"), orders.c.required_by, orders.c.shipped_on
    )
    row = call.db.execute(query.join_from(orders, customers).where(orders.c.number == order)).mappings().first()
    lines = call.db.execute(
        select(order_lines.c.product, products.c.name, order_lines.c.quantity)
        .join(products)
        .where(order_lines.c.order_number == order)
        .order_by(order_lines.c.position)
    )
    return Order.model_validate({**row, "lines": lines.mappings().all()}) if row else None


@tools.read(scope="orders:read", owner="customer", missing=NO_SUCH_CUSTOMER)
def recent_orders(call: ToolCall, customer: CustomerNumber) -> CustomerOrders | None:
    """A customer's latest orders."""
    if (name := call.db.scalar(select(customers.c.name).where(customers.c.number == customer))) is None:
        return None
    theirs = orders.c.customer == customer
    rows = call.db.execute(
        _SUMMARY.where(theirs).order_by(orders.c.ordered_on.desc(), orders.c.number.desc()).limit(RECENT)
    )
    return CustomerOrders(
        customer=customer,
        customer_name=name,
        order_count=call.db.execute(select(func.count()).where(theirs)).scalar_one(),
        recent=[OrderSummary.model_validate(row) for row in rows.mappings()],
    )
