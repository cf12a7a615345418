from locum import Answer, Specialist, Turn
from locum_agents.classic_models.arguments import Amount, CustomerName, Limit, PaidOn, Reference, identify
from locum_agents.classic_models.collections import examples, phrases
from locum_agents.classic_models.collections.tools import Account, OverLimit
from locum_agents.classic_models.wording import against_the_words, cents, counted, listed, money

collections = Specialist("collections", "Credit: what customers owe, against their limits.")


@collections.skill(
    scope="credit:read",
    examples=examples.CREDIT_STANDING,
    verdicts={"yes": "Within limit", "no": "Over limit"},
    phrases=phrases.CREDIT_STANDING,
)
async def credit_standing(turn: Turn, customer: CustomerName) -> Answer[Account]:
    """Whether a customer is within its credit limit, and what it owes."""
    if isinstance(number := await identify(turn, "customer", customer), Answer):
        return number
    account = Account.model_validate(await turn.tools.call("get_account", customer=number))
    room = account.credit_limit - account.balance
    if room < 0:
        return Answer.no(f"{_owes(account)}: {money(-room)} over.", account, reason="over_limit")
    return Answer.yes(f"{_owes(account)}: within it, with {money(room)} left.", account)


@collections.skill(scope="credit:read", examples=examples.WHO_IS_OVER_LIMIT, phrases=phrases.WHO_IS_OVER_LIMIT)
async def who_is_over_limit(turn: Turn) -> Answer[OverLimit]:
    """Which customers owe more than their credit limit."""
    over = OverLimit.model_validate(await turn.tools.call("get_over_limit", offset=turn.offset))
    if not over.customers:
        return Answer.tell("No customer is over its credit limit.", over)
    verb = "is" if over.customer_count == 1 else "are"
    heading = f"{counted(over.customer_count, 'customer')} {verb} over the limit:"
    message = listed(heading, map(_owes, over.customers), over.customer_count, turn.offset)
    return Answer[OverLimit].tell(message, over).paged("customers", over.customer_count)


@collections.skill(scope="credit:write", examples=examples.RECORD_PAYMENT, writes=True)
async def record_payment(
    turn: Turn,
    customer: CustomerName,
    amount: Amount,
    reference: Reference | None = None,
    paid_on: PaidOn | None = None,
) -> Answer[Account]:
    """Record a payment from a customer. It is dated today, unless another day is given."""
    if paid_on and paid_on > turn.today:
        return Answer.no(f"{paid_on} is still to come, so a payment on that day cannot be recorded.", reason="future")
    if isinstance(number := await identify(turn, "customer", customer), Answer):
        return number
    account = Account.model_validate(await turn.tools.call("get_account", customer=number))
    when = (f" on {paid_on}" if paid_on else "") + (f", with reference {reference}" if reference else "")
    given = {name: value for name, value in (("reference", reference), ("paid_on", paid_on)) if value}
    return Answer.propose(
        f"Record a payment of {money(amount)} from {account.customer_name} ({number}){when}. "
        f"That takes its balance from {money(account.balance)} to {money(account.balance - amount)}, "
        f"against a limit of {money(account.credit_limit)}.",
        "record_payment",
        {"customer": account.customer, "amount": cents(amount), **given},
        seen={"customer_name": account.customer_name},
    )


@collections.skill(scope="credit:write", examples=examples.SET_CREDIT_LIMIT, writes=True)
async def set_credit_limit(turn: Turn, customer: CustomerName, limit: Limit) -> Answer[Account]:
    """Set a customer's credit limit."""
    if isinstance(number := await identify(turn, "customer", customer), Answer):
        return number
    account = Account.model_validate(await turn.tools.call("get_account", customer=number))
    who = f"{account.customer_name} ({number})"
    if account.credit_limit == limit:
        return Answer.no(f"{who} already has a limit of {money(limit)}.", account, reason="unchanged")
    below = f"The new limit is {money(account.balance - limit)} below what {account.customer_name} owes."
    return Answer.propose(
        f"Change the credit limit of {who} from {money(account.credit_limit)} to {money(limit)}. "
        f"Its balance is {money(account.balance)}.",
        "set_credit_limit",
        {"customer": account.customer, "limit": cents(limit)},
        seen={"credit_limit": account.credit_limit},
        warnings=[*against_the_words(turn.text, account.credit_limit, limit), *[below] * (limit < account.balance)],
    )


def _owes(account: Account) -> str:
    return (
        f"{account.customer_name} ({account.customer}) has a balance of {money(account.balance)} "
        f"against a limit of {money(account.credit_limit)}"
    )
