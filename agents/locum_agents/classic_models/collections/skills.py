from locum import Answer, Specialist, Turn
from locum_agents.classic_models.arguments import CustomerName
from locum_agents.classic_models.collections import examples
from locum_agents.classic_models.collections.tools import Account, OverLimit
from locum_agents.classic_models.naming import identify
from locum_agents.classic_models.wording import counted, listed, money

collections = Specialist("collections", "Credit: what customers owe, against their limits.")


@collections.skill(scope="credit:read", examples=examples.CREDIT_STANDING)
async def credit_standing(turn: Turn, customer: CustomerName) -> Answer[Account]:
    """Whether a customer is within its credit limit, and what it owes."""
    if isinstance(number := await identify(turn, "customer", customer), Answer):
        return number
    account = Account.model_validate(await turn.tools.call("get_account", customer=number))
    room = account.credit_limit - account.balance
    if room < 0:
        return Answer.no(f"{_owes(account)}: {money(-room)} over.", account, reason="over_limit")
    return Answer.yes(f"{_owes(account)}: within it, with {money(room)} left.", account)


@collections.skill(scope="credit:read", examples=examples.WHO_IS_OVER_LIMIT)
async def who_is_over_limit(turn: Turn) -> Answer[OverLimit]:
    """Which customers owe more than their credit limit."""
    over = OverLimit.model_validate(await turn.tools.call("get_over_limit"))
    if not over.customers:
        return Answer.tell("No customer is over its credit limit.", over)
    verb = "is" if over.customer_count == 1 else "are"
    heading = f"{counted(over.customer_count, 'customer')} {verb} over the limit:"
    return Answer.tell(listed(heading, map(_owes, over.customers), over.customer_count), over)


def _owes(account: Account) -> str:
    return (
        f"{account.customer_name} ({account.customer}) has a balance of {money(account.balance)} "
        f"against a limit of {money(account.credit_limit)}"
    )
