from locum import Answer, Specialist, Turn
from locum_agents.classic_models.arguments import OrderNumber, ProductName, Quantity, identify
from locum_agents.classic_models.supply import examples, phrases
from locum_agents.classic_models.supply.tools import Cover, LowStock, Stock
from locum_agents.classic_models.wording import counted, listed

LOW = 500

supply = Specialist("supply", "Stock: what the warehouse can supply.")


@supply.skill(
    scope="stock:read",
    examples=examples.CAN_FULFIL,
    verdicts={"yes": "Stock covers it", "no": "Short of stock"},
    phrases=phrases.CAN_FULFIL,
)
async def can_fulfil(turn: Turn, order: OrderNumber) -> Answer[Cover]:
    """Whether the stock covers every line of an order."""
    cover = Cover.model_validate(await turn.tools.call("get_cover", order=order, offset=turn.offset))
    if not cover.line_count:
        return Answer.unknown(f"Order {order} has no lines.", cover, reason="no_lines")
    if cover.short:
        short = "; ".join(
            f"{n.name} ({n.product}) needs {n.needed:,}, with {n.in_stock:,} in stock" for n in cover.short
        )
        lines = counted(cover.line_count, "line")
        message = f"Order {order} is short on {cover.short_count} of {lines}: {short}."
        return Answer[Cover].no(message, cover, reason="short").paged("short", cover.short_count)
    if cover.line_count == 1:
        return Answer.yes(f"The one line of order {order} is in stock.", cover)
    return Answer.yes(f"All {cover.line_count} lines of order {order} are in stock.", cover)


@supply.skill(
    scope="stock:read",
    examples=examples.IN_STOCK,
    verdicts={"yes": "In stock", "no": "Short of stock"},
    phrases=phrases.IN_STOCK,
)
async def in_stock(turn: Turn, product: ProductName, quantity: Quantity | None = None) -> Answer[Stock]:
    """Whether a product is in stock, and how many there are."""
    if isinstance(code := await identify(turn, "product", product), Answer):
        return code
    stock = Stock.model_validate(await turn.tools.call("get_stock", product=code))
    has = f"{stock.name} ({stock.product}) has {stock.in_stock:,} in stock"
    if stock.in_stock >= (quantity or 1):
        return Answer.yes(f"{has}, enough for {quantity:,}." if quantity else f"{has}.", stock)
    lack = f", {quantity - stock.in_stock:,} short of {quantity:,}" if quantity else ""
    return Answer.no(f"{has}{lack}.", stock, reason="short")


@supply.skill(scope="stock:read", examples=examples.LOW_STOCK, phrases=phrases.LOW_STOCK)
async def low_stock(turn: Turn, below: Quantity = LOW) -> Answer[LowStock]:
    """Which products are running low, the lowest first. `below` is the level of stock that counts as low."""
    low = LowStock.model_validate(await turn.tools.call("get_low_stock", below=below, offset=turn.offset))
    if not low.products:
        return Answer.tell(f"No product has fewer than {below:,} in stock.", low)
    lines = [f"{each.name} ({each.product}): {each.in_stock:,}" for each in low.products]
    heading = f"Stock is under {below:,} for {counted(low.product_count, 'product')}:"
    return (
        Answer[LowStock]
        .tell(listed(heading, lines, low.product_count, turn.offset), low)
        .paged("products", low.product_count)
    )


@supply.skill(scope="stock:write", examples=examples.REORDER, writes=True)
async def reorder(turn: Turn, product: ProductName, quantity: Quantity) -> Answer[Stock]:
    """Buy more of a product from its vendor."""
    if isinstance(code := await identify(turn, "product", product), Answer):
        return code
    stock = Stock.model_validate(await turn.tools.call("get_stock", product=code))
    return Answer.propose(
        f"Reorder {quantity:,} of {stock.name} ({code}), which has {stock.in_stock:,} in stock.",
        "reorder",
        {"product": code, "quantity": quantity},
        seen={"in_stock": stock.in_stock},
    )
