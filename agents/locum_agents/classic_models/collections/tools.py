from decimal import Decimal
from secrets import token_hex

from pydantic import BaseModel
from sqlalchemy import insert, select, update

from locum import Conflict, ToolCall, ToolServer
from locum_agents.classic_models import lookup
from locum_agents.classic_models.arguments import (
    NO_SUCH_CUSTOMER,
    PAGE,
    Amount,
    CustomerNumber,
    Limit,
    Offset,
    PaidOn,
    Reference,
)
from locum_agents.classic_models.data.changes import today
from locum_agents.classic_models.data.figures import BALANCE
from locum_agents.classic_models.data.tables import customers, payments
from locum_agents.classic_models.wording import money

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
def get_over_limit(call: ToolCall, offset: Offset = 0) -> OverLimit:
    """The customers who owe more than their limit, the furthest over first."""
    rows = call.db.execute(_ACCOUNTS.where(customers.c.credit_limit < BALANCE)).mappings()
    over = sorted(map(Account.model_validate, rows), key=lambda each: each.credit_limit - each.balance)
    return OverLimit(customer_count=len(over), customers=over[offset : offset + PAGE])


@tools.write(scope="credit:write", record=get_account)
def record_payment(
    call: ToolCall,
    customer: CustomerNumber,
    amount: Amount,
    reference: Reference | None = None,
    paid_on: PaidOn | None = None,
) -> dict[str, object]:
    """Record a payment that a customer has made."""
    key = {"customer": customer, "reference": reference or f"P-{token_hex(6).upper()}"}
    if call.db.execute(select(payments).filter_by(**key)).first():
        raise Conflict(f"Payment {reference} of customer {customer} is already recorded.", code="duplicate")
    call.db.execute(insert(payments).values(paid_on=paid_on or today(), amount=amount, **key))
    now = _account(call, customer)
    recorded = f"A payment of {money(amount)} from {now.customer_name} is recorded"
    return {"message": f"{recorded}, leaving a balance of {money(now.balance)}.", **dict(now)}


@tools.write(scope="credit:write", record=get_account)
def set_credit_limit(call: ToolCall, customer: CustomerNumber, limit: Limit) -> dict[str, object]:
    """Set a customer's credit limit."""
    call.db.execute(update(customers).where(customers.c.number == customer).values(credit_limit=limit))
    now = _account(call, customer)
    return {"message": f"The credit limit of {now.customer_name} is now {money(now.credit_limit)}.", **dict(now)}


def _account(call: ToolCall, customer: int) -> Account:
    return Account.model_validate(call.db.execute(_ACCOUNTS.where(customers.c.number == customer)).mappings().one())
