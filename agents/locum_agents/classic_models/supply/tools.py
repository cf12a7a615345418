from pydantic import BaseModel
from sqlalchemy import func, select, update

from locum import ToolCall, ToolServer
from locum_agents.classic_models import lookup
from locum_agents.classic_models.arguments import (
    NO_SUCH_ORDER,
    NO_SUCH_PRODUCT,
    PAGE,
    Offset,
    OrderNumber,
    ProductCode,
    ProductName,
    Quantity,
)
from locum_agents.classic_models.data.tables import order_lines, orders, products

MAX_LISTED = 10

tools = ToolServer("supply-tools", "Stock levels.")
tools.read(scope="stock:read", shared=True)(lookup.find_product)


class Stock(BaseModel):
    product: ProductCode
    name: str
    in_stock: int


class Need(Stock):
    needed: int


class Cover(BaseModel):
    order: int
    customer: int
    line_count: int
    short_count: int
    short: list[Need]


class LowStock(BaseModel):
    below: int
    product_count: int
    products: list[Stock]


_STOCK = select(products.c.code.label("product"), products.c.name, products.c.in_stock)


@tools.read(scope="stock:read", shared=True, missing=NO_SUCH_PRODUCT)
def get_stock(call: ToolCall, product: ProductName) -> Stock | None:
    """How many of one product are on the shelf."""
    row = call.db.execute(_STOCK.where(products.c.code == product)).mappings().first()
    return Stock.model_validate(row) if row else None


@tools.read(scope="stock:read", owner="customer", missing=NO_SUCH_ORDER)
def get_cover(call: ToolCall, order: OrderNumber, offset: Offset = 0) -> Cover | None:
    """The lines of an order that the stock does not cover."""
    if (customer := call.db.scalar(select(orders.c.customer).where(orders.c.number == order))) is None:
        return None
    query = _STOCK.add_columns(order_lines.c.quantity.label("needed"), order_lines.c.taken).join_from(
        order_lines, products
    )
    rows = call.db.execute(query.where(order_lines.c.order_number == order).order_by(order_lines.c.position)).all()
    short = [Need.model_validate(row._mapping) for row in rows if not row.taken and row.needed > row.in_stock]
    return Cover(
        order=order,
        customer=customer,
        line_count=len(rows),
        short_count=len(short),
        short=short[offset : offset + MAX_LISTED],
    )


@tools.read(scope="stock:read", shared=True)
def get_low_stock(call: ToolCall, below: Quantity, offset: Offset = 0) -> LowStock:
    """The products with the least stock, under a level."""
    low = products.c.in_stock < below
    lowest = _STOCK.where(low).order_by(products.c.in_stock, products.c.code)
    rows = call.db.execute(lowest.offset(offset).limit(PAGE if offset else MAX_LISTED))
    return LowStock(
        below=below,
        product_count=call.db.execute(select(func.count()).where(low)).scalar_one(),
        products=[Stock.model_validate(row) for row in rows.mappings()],
    )


@tools.write(scope="stock:write", record=get_stock)
def reorder(call: ToolCall, product: ProductName, quantity: Quantity) -> dict[str, object]:
    """Buy more of a product. The demo's vendors deliver at once."""
    call.db.execute(update(products).where(products.c.code == product).values(in_stock=products.c.in_stock + quantity))
    now = get_stock(call, product)
    assert now is not None
    return {"message": f"{quantity:,} of {now.name} ({product}) are reordered, making {now.in_stock:,}.", **dict(now)}
