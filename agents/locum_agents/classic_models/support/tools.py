from datetime import date

from pydantic import BaseModel
from sqlalchemy import select

from locum import ToolCall, ToolServer
from locum_agents.classic_models import lookup
from locum_agents.classic_models.arguments import NO_SUCH_CUSTOMER, NO_SUCH_ORDER, CustomerNumber, OrderNumber, Remark
from locum_agents.classic_models.data.changes import Changed, set_status
from locum_agents.classic_models.data.tables import Status, customers, employees, offices, orders

tools = ToolServer("support-tools", "Notes on orders, and who looks after each customer.")
tools.read(scope="support:read", owner="customer")(lookup.find_customer)


class Case(BaseModel):
    order: int
    customer: int
    status: str
    required_by: date
    shipped_on: date | None
    note: str | None


class Contact(BaseModel):
    customer: int
    customer_name: str
    rep: str | None
    email: str | None
    extension: str | None
    office: str | None
    office_phone: str | None


@tools.read(scope="support:read", owner="customer", missing=NO_SUCH_ORDER)
def get_case(call: ToolCall, order: OrderNumber) -> Case | None:
    """An order's dates, and the note that staff left on it."""
    query = select(orders, orders.c.number.label("order")).where(orders.c.number == order)
    row = call.db.execute(query).mappings().first()
    return Case.model_validate(row) if row else None


@tools.read(scope="support:read", owner="customer", missing=NO_SUCH_CUSTOMER)
def get_contact(call: ToolCall, customer: CustomerNumber) -> Contact | None:
    """A customer's sales rep, and that rep's office."""
    query = (
        select(
            customers.c.number.label("customer"),
            customers.c.name.label("customer_name"),
            (employees.c.first_name + " " + employees.c.last_name).label("rep"),
            employees.c.email,
            employees.c.extension,
            offices.c.city.label("office"),
            offices.c.phone.label("office_phone"),
        )
        .select_from(customers.outerjoin(employees).outerjoin(offices))
        .where(customers.c.number == customer)
    )
    row = call.db.execute(query).mappings().first()
    return Contact.model_validate(row) if row else None


@tools.write(scope="support:write", record=get_case)
def open_dispute(call: ToolCall, order: OrderNumber, reason: Remark | None = None) -> Changed:
    """Mark a shipped order as disputed."""
    return set_status(call, order, (Status.SHIPPED, Status.RESOLVED), Status.DISPUTED, reason)


@tools.write(scope="support:write", record=get_case)
def resolve_dispute(call: ToolCall, order: OrderNumber, resolution: Remark | None = None) -> Changed:
    """Mark a disputed order as resolved."""
    return set_status(call, order, (Status.DISPUTED,), Status.RESOLVED, resolution)
