"""The shop's data and its policy. An account is one document, which holds its orders."""

from decimal import Decimal
from typing import Any

from sqlalchemy import JSON, Column, MetaData, String, Table, select, update

from locum import Conflict, NotFound, ToolCall, ToolServer
from locum_agents.retail.records import Account, Address, ItemIds, Order, Reason, Swap, Variant

tools, schema = ToolServer("shop-tools"), MetaData()
accounts = Table("accounts", schema, Column("customer", String, primary_key=True), Column("body", JSON))
offers = Table("offers", schema, Column("item", String, primary_key=True), Column("body", JSON))
ALLOWED = {
    "pending": "it can only be cancelled, or have its items, address or payment method changed",
    "pending (item modified)": "only its address can still be changed",
    "delivered": "its items can only be returned or exchanged",
}


class Trial(ToolCall):
    """A call of a write tool that saves nothing, so that a proposal meets the same policy as its write."""


@tools.read(scope="shop:read", owner="customer")
def get_account(call: ToolCall) -> Account:
    if body := call.db.scalar(select(accounts.c.body).filter_by(customer=call.limited_to.get("customer"))):
        return Account.model_validate(body)
    raise NotFound("You have no account with the shop; sign in as one of its customers.")


@tools.read(scope="shop:read", owner="customer")
def get_order(call: ToolCall, order: str) -> dict[str, Any]:
    account, found = _open(call, order)
    return found.model_dump() | account.model_dump(include={"customer", "methods"})


@tools.read(scope="shop:read", shared=True)
def get_offers(call: ToolCall, product: str | None = None) -> dict[str, list[Any]]:
    wanted = [offers.c.body["product"].as_string() == product] if product else []
    return {"offers": list(call.db.scalars(select(offers.c.body).where(*wanted).order_by(offers.c.item)))}


@tools.read(scope="shop:read", owner="customer")
def try_write(call: ToolCall, tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
    write, trial = tools.tools[tool], Trial(call.user, owner := call.limited_to, call.db)
    try:
        return {**owner, "allowed": True, "message": write.function(trial, **dict(write.arguments(**arguments)))}
    except Conflict as refusal:
        return {**owner, "allowed": False, "message": refusal.message}


@tools.write(scope="shop:write", record=get_order)
def cancel_order(call: ToolCall, order: str, reason: Reason) -> str:
    account, found = _open(call, order, "pending")
    found.status, found.request = "cancelled", {"reason": reason}
    refund = _charge(account, found, found.paid_with, -found.total)
    return _save(call, account, f"Cancel order {order} ({found.item_names}) as {reason}. {refund}")


@tools.write(scope="shop:write", record=get_order)
def return_items(call: ToolCall, order: str, items: ItemIds, method: str) -> str:
    account, found = _open(call, order, "delivered")
    returned = _take(found, items)
    refund = _charge(account, found, method, -sum((item.price for item in returned), Decimal(0)), now=False)
    if method != found.paid_with and not method.startswith("gift_card"):
        raise Conflict("A refund goes to the method that paid for the order, or to a gift card.")
    found.status, found.request = "return requested", {"items": items, "method": method}
    return _save(call, account, f"Return from order {order}: {'; '.join(map(str, returned))}. {refund}")


@tools.write(scope="shop:write", record=get_order)
def swap_items(call: ToolCall, order: str, swaps: list[Swap], method: str) -> str:
    account, found = _open(call, order, "pending", "delivered")
    old, new = _take(found, [swap.item for swap in swaps]), []
    for item, swap in zip(old, swaps, strict=True):
        offer = call.db.scalar(select(offers.c.body).filter_by(item=swap.new_item))
        if not offer or not offer["available"] or offer["product"] != item.product or swap.new_item == item.item:
            raise Conflict(f"{item} can become only another available {item.name}, and {swap.new_item} is not one.")
        new.append(Variant.model_validate(offer))
    difference = sum(item.price for item in new) - sum((item.price for item in old), Decimal(0))
    paid = _charge(account, found, method, difference, now=(pending := found.status == "pending"))
    if pending:
        for item in old:
            found.items.remove(item)
        found.status, found.items, found.total = "pending (item modified)", found.items + new, found.total + difference
    else:
        codes = {"items": [item.item for item in old], "new_items": [item.item for item in new]}
        found.status, found.request = "exchange requested", {**codes, "method": method}
    words = f"{'Change' if pending else 'Exchange'} in order {order}: {'; '.join(map('{} for {}'.format, old, new))}."
    return _save(call, account, f"{words} {paid} An order's items can be swapped only once.")


@tools.write(scope="shop:write", record=get_order)
def change_payment(call: ToolCall, order: str, method: str) -> str:
    account, found = _open(call, order, "pending")
    if method == found.paid_with or len(found.ledger) > 1:
        raise Conflict(f"Order {order} is paid with {found.paid_with}. That can change once, to another method.")
    moved = f"{_charge(account, found, method, found.total)} {_charge(account, found, found.paid_with, -found.total)}"
    found.paid_with = method
    return _save(call, account, f"Change how order {order} ({found.item_names}) is paid. {moved}")


@tools.write(scope="shop:write", record=get_order)
def change_order_address(call: ToolCall, order: str, address: Address) -> str:
    account, found = _open(call, order, "pending", "pending (item modified)")
    account.orders[account.orders.index(found)] = found.model_copy(update=dict(address))
    return _save(call, account, f"Send order {order} ({found.item_names}) to {address.place}.")


@tools.write(scope="shop:write", record=get_account)
def change_default_address(call: ToolCall, address: Address) -> str:
    return _save(call, get_account(call).model_copy(update=dict(address)), f"Make {address.place} the default address.")


def _open(call: ToolCall, order: str, *statuses: str) -> tuple[Account, Order]:
    account = get_account(call)
    if (found := next((found for found in account.orders if found.order in (order, f"#{order}")), None)) is None:
        raise NotFound(f"You have no order {order}.")
    if statuses and found.status not in statuses:
        raise Conflict(f"Order {order} is {found.status}, so {ALLOWED.get(found.status, 'it cannot be changed')}.")
    return account, found


def _take(order: Order, items: list[str]) -> list[Variant]:
    held = [line.item for line in order.items]
    if not items or any(items.count(item) > held.count(item) for item in items):
        raise Conflict(f"Choose among what {order.order} holds: {'; '.join(map(str, order.items))}.")
    return [order.items[held.index(item)] for item in items]


def _charge(account: Account, order: Order, method: str, amount: Decimal, *, now: bool = True) -> str:
    if (paying := next((own for own in account.methods if own.method == method), None)) is None:
        raise Conflict(f"{method} is not one of your payment methods.")
    if paying.balance is not None and paying.balance < amount:
        raise Conflict(f"Your {paying} holds ${paying.balance:,}, which is less than ${amount:,}.")
    if now:
        order.ledger.append({method: amount})
        paying.balance = None if paying.balance is None else paying.balance - amount
    when = "once the items are back" if not now else "in 5 to 7 business days" if paying.balance is None else "at once"
    return f"${amount:,} is charged to your {paying}." if amount >= 0 else f"${-amount:,} goes to your {paying} {when}."


def _save(call: ToolCall, account: Account, message: str) -> str:
    if isinstance(call, Trial):
        return message
    call.db.execute(update(accounts).filter_by(customer=account.customer).values(body=account.model_dump(mode="json")))
    return f"Done: {message}"
