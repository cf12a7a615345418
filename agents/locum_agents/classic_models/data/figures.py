"""Sums that several tool servers need, as columns to select."""

from sqlalchemy import func, select, type_coerce

from locum_agents.classic_models.data.tables import Money, Status, customers, order_lines, orders, payments

_LINES_TOTAL = func.coalesce(func.sum(order_lines.c.quantity * order_lines.c.price), 0)

ORDER_VALUE = type_coerce(
    select(_LINES_TOTAL).where(order_lines.c.order_number == orders.c.number).correlate(orders).scalar_subquery(), Money
)

_ORDERED = (
    select(_LINES_TOTAL)
    .select_from(orders.join(order_lines))
    .where(orders.c.customer == customers.c.number, orders.c.status != Status.CANCELLED)
)
_PAID = select(func.coalesce(func.sum(payments.c.amount), 0)).where(payments.c.customer == customers.c.number)

BALANCE = type_coerce(
    _ORDERED.correlate(customers).scalar_subquery() - _PAID.correlate(customers).scalar_subquery(), Money
)
"""A customer's orders that are not cancelled, less its payments."""
