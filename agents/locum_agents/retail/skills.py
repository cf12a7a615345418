"""The shop's specialist. A docstring holds the policy that a planner must know."""

from functools import partial
from typing import Annotated, Any, Generic, TypeVar

from pydantic import BaseModel, Field, TypeAdapter

from locum import Answer, Choice, Specialist, Turn
from locum_agents.retail import records
from locum_agents.retail.records import Address, Method, Offer, Order, OrderId, OrderSummary, Product, Profile, Swap

Row = TypeVar("Row")
shop = Specialist("shop", "The signed-in customer's account and orders, and the products.")
reads, writes = partial(shop.skill, scope="shop:read"), partial(shop.skill, scope="shop:write", writes=True)
Paying = Annotated[str | None, records.METHOD, Field(description="Leave it out unless the customer has said which.")]


class Listing(BaseModel, Generic[Row]):
    rows: list[Row]


class Variants(Listing[Offer]):
    available_count: int


class Line(records.Variant):
    order: OrderId
    status: records.Status
    paid_with: records.MethodId


@reads(examples=["show my account", "what is my gift card balance", "my payment methods", "what is my address"])
async def account(turn: Turn) -> Answer[Profile]:
    """The customer's name, email, default address and payment methods, with each gift card's balance."""
    own = Profile.model_validate(await turn.tools.call("get_account"))
    methods = "; ".join(f"{way}{'' if way.balance is None else f', holding ${way.balance:,}'}" for way in own.methods)
    return Answer.tell(f"{own.name} ({own.email}), {own.place}. Payment methods: {methods}.", own)


@reads(examples=["show my orders", "where is order {order}", "status of {order}", "tracking number of my order"])
async def orders(turn: Turn, order: Annotated[str | None, records.ORDER] = None) -> Answer[Listing[OrderSummary]]:
    """All the customer's orders, or one: status, total, method paid with, address, tracking and items' names."""
    says = "{0.order}, {0.status}: {0.item_names}; ${0.total:,} by {0.paid_with}; to {0.place}; tracking {0.tracking}"
    return _page(turn, Listing[OrderSummary], says, [OrderSummary(**dict(row)) for row in await _orders(turn, order)])


@reads(examples=["what have I bought", "list my items", "what is in order {order}", "show the items of {order}"])
async def items(turn: Turn, order: Annotated[str | None, records.ORDER] = None) -> Answer[Listing[Line]]:
    """Every item over all the customer's orders, or in one, with its options, price and order. One row is one unit."""
    rows = [Line(**dict(found), **dict(item)) for found in await _orders(turn, order) for item in found.items]
    return _page(turn, Listing[Line], "{0}, in {0.order} ({0.status})", rows)


@reads(examples=["what do you sell", "list your products", "do you sell {name}", "find the product {name}"])
async def products(turn: Turn, name: Annotated[str | None, records.WORDED] = None) -> Answer[Listing[Product]]:
    """The ids of the shop's products whose name holds the given text, or of all products if none does."""
    every = {row["name"]: Product(**row) for row in (await turn.tools.call("get_offers"))["offers"]}
    found = [key for key in every if (name or "").casefold().replace("-", "") in key.casefold().replace("-", "")]
    return _page(turn, Listing[Product], "{0.name} ({0.product})", [every[key] for key in sorted(found or every)])


@reads(examples=["variants of {product}", "options for {product}", "is {product} available", "prices of {product}"])
async def variants(turn: Turn, product: records.ProductId) -> Answer[Variants]:
    """A product's variants, with options and prices, and how many are available. Only those can be a new item."""
    rows = [Offer(**row) for row in (await turn.tools.call("get_offers", product=product))["offers"]]
    return _page(turn, Variants, "{0}", rows, available_count=sum(row.available for row in rows))


@writes(examples=["cancel order {order}", "cancel {order}, {reason}", "cancel my order", "call off {order}"])
async def cancel_order(turn: Turn, order: OrderId, reason: records.Reason) -> Answer:
    """Cancel a whole order whose status is `pending`, and refund it to the method that paid. Single items cannot
    be cancelled. Only the two reasons are accepted; leave the reason out if the customer gave none."""
    return await _propose(turn, "cancel_order", ["status", "paid_with"], order=order, reason=reason)


@writes(examples=["return items from {order}", "send back what came in {order}", "refund an item", "return my order"])
async def return_items(turn: Turn, order: OrderId, items: records.ItemIds, method: Paying = None) -> Answer:
    """Return items of a `delivered` order. An order gets one return or one exchange, never both, so give all its
    items in one call, once for each unit. The refund goes to the method that paid for it, or to a gift card."""
    return await _propose(turn, "return_items", ["status"], order=order, items=items, method=method)


@writes(examples=["exchange items in {order}", "swap an item of {order}", "modify items in {order}", "exchange this"])
async def swap_items(turn: Turn, order: OrderId, swaps: list[Swap], method: Paying = None) -> Answer:
    """Exchange items of a `delivered` order, or modify items of a `pending` one, each for a different, available
    variant of the same product. It works once for an order, so give all its swaps in one call, one for each unit.
    The order then cannot be cancelled, returned or paid another way. Any of the customer's methods pays or gets the
    price difference; a gift card must cover it. Items cannot be added or removed."""
    return await _propose(turn, "swap_items", ["status"], order=order, swaps=swaps, method=method)


@writes(examples=["change payment of {order}", "pay {order} with {method}", "put {order} on my card", "switch payment"])
async def change_payment(turn: Turn, order: OrderId, method: Paying = None) -> Answer:
    """Move a `pending` order's whole total to one other method, once and before any change of its items. A gift
    card must cover the total, and a payment cannot be split."""
    return await _propose(turn, "change_payment", ["status", "paid_with"], order=order, method=method)


@writes(examples=["change the address of {order}", "send {order} elsewhere", "redirect {order}", "reroute my order"])
async def change_order_address(turn: Turn, order: OrderId, address: Address) -> Answer:
    """Change where a pending order is sent, even after its items were modified. The default address stays."""
    return await _propose(turn, "change_order_address", ["address1", "zip"], order=order, address=address)


@writes(examples=["change my default address", "update my address", "set my home address", "save my new address"])
async def change_default_address(turn: Turn, address: Address) -> Answer:
    """Change the default address of the customer's account. Each existing order keeps its own address."""
    return await _propose(turn, "change_default_address", ["address1", "zip"], address=address)


async def _orders(turn: Turn, order: str | None) -> list[Order]:
    found = await (turn.tools.call("get_order", order=order) if order else turn.tools.call("get_account"))
    return [Order(**row) for row in ([found] if order else found["orders"])]


def _page(turn: Turn, facts: Any, says: str, rows: list[Any], **count: int) -> Answer[Any]:
    shown, total = rows[turn.offset :][:20], len(rows)
    while len(shown) > 1 and sum(len(f"{says.format(row)}{row.model_dump_json()}".encode()) for row in shown) > 7500:
        shown.pop()
    head = f"Found {total}" + (f", of which {count['available_count']} are available." if count else ".")
    return Answer.tell("\n- ".join([head, *map(says.format, shown)]), facts(rows=shown, **count)).paged("rows", total)


async def _propose(turn: Turn, tool: str, seen: list[str], **given: Any) -> Answer:
    """Try the write first. One that takes a payment method is tried with each, to learn which the policy allows."""
    named, given = given.get("order"), TypeAdapter(dict[str, Any]).dump_python(given, exclude_unset=True)
    record = await (turn.tools.resolve("get_order", order=named) if named else turn.tools.call("get_account"))
    given |= {"order": record["order"]} if named else {}  # The shop's own spelling, with its #.
    trial, ways = partial(turn.tools.call, "try_write", tool=tool), record["methods"] if "method" in given else []
    allowed = [Method(**way) for way in ways if (await trial(arguments=given | {"method": way["method"]}))["allowed"]]
    if ways and not given["method"]:
        if len(choices := [Choice(label=str(way), value=way.method) for way in allowed]) > 1:
            return Answer.ask(f"Which payment method for order {given['order']}?", argument="method", choices=choices)
        given["method"] = allowed[0].method if allowed else record["paid_with"]
    if not (tried := await trial(arguments=given))["allowed"]:
        instead = f" You can use your {' or '.join(map(str, allowed))}." if allowed else ""
        return Answer.no(tried["message"] + instead, reason="against_policy")
    return Answer.propose(tried["message"], tool, given, seen={field: record[field] for field in seen})
