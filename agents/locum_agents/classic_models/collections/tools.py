from decimal import Decimal

from pydantic import BaseModel
from sqlalchemy import select

from locum import ToolCall, ToolServer
from locum_agents.classic_models import lookup
from locum_agents.classic_models.arguments import NO_SUCH_CUSTOMER, CustomerNumber
from locum_agents.classic_models.data.figures import BALANCE
from locum_agents.classic_models.data.tables import customers

MAX_LISTED = 20

tools = ToolServer("collections-tools", "Balances and credit limits.")
tools.read(scope="credit:read", owner="customer")(lookup.find_customer)


class Account(BaseModel):
    customer: int
    customer_name: str
    balance: Decimal
    credit_limit: Decimal


class OverLimit(BaseModel):
    customer_count: int
    customers: list[Account]


_ACCOUNTS = select(
    customers.c.number.label("customer"),
    customers.c.name.label("customer_name"),
    BALANCE.label("balance"),
    customers.c.credit_limit,
)


@tools.read(scope="credit:read", owner="customer", missing=NO_SUCH_CUSTOMER)
def get_account(call: ToolCall, customer: CustomerNumber) -> Account | None:
    """A customer's balance and credit limit."""
    row = call.db.execute(_ACCOUNTS.where(customers.c.number == customer)).mappings().first()
    return Account.model_validate(row) if row else None


@tools.read(scope="credit:read")
def get_over_limit(call: ToolCall) -> OverLimit:
    """The customers who owe more than their limit, the furthest over first."""
    rows = call.db.execute(_ACCOUNTS.where(customers.c.credit_limit < BALANCE)).mappings()
    over = sorted(map(Account.model_validate, rows), key=lambda each: each.credit_limit - each.balance)
    return OverLimit(customer_count=len(over), customers=over[:MAX_LISTED])
