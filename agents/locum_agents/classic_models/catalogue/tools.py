from decimal import Decimal

from pydantic import BaseModel
from sqlalchemy import select, update

from locum import ToolCall, ToolServer, match_name
from locum_agents.classic_models import lookup
from locum_agents.classic_models.arguments import NO_SUCH_PRODUCT, PAGE, Amount, Offset, ProductCode, ProductName
from locum_agents.classic_models.data.tables import products
from locum_agents.classic_models.wording import money

_ALSO_CALLED = {"Motorcycles": "bikes motorbikes", "Ships": "boats", "Planes": "aircraft"}
MAX_RESULTS = 10

tools = ToolServer("catalogue-tools", "Products and list prices. What the company pays for them stays here.")
tools.read(scope="catalogue:read", shared=True)(lookup.find_product)


class Product(BaseModel):
    product: ProductCode
    name: str
    line: str
    scale: str
    price: Decimal


class Matches(BaseModel):
    match_count: int
    products: list[Product]


_PRODUCTS = select(
    products.c.code.label("product"),
    products.c.name,
    products.c.line,
    products.c.scale,
    products.c.list_price.label("price"),
)


@tools.read(scope="catalogue:read", shared=True, missing=NO_SUCH_PRODUCT)
def get_product(call: ToolCall, product: ProductName) -> Product | None:
    """One product, by its code."""
    row = call.db.execute(_PRODUCTS.where(products.c.code == product)).mappings().first()
    return Product.model_validate(row) if row else None


@tools.read(scope="catalogue:read", shared=True)
def search_products(call: ToolCall, words: ProductName, offset: Offset = 0) -> Matches:
    """The products whose code, name, line or scale fits some words."""
    rows = {row.product: row for row in call.db.execute(_PRODUCTS)}
    described = {
        code: f"{row.name} {row.line} {_ALSO_CALLED.get(row.line, '')} {row.scale} {code}" for code, row in rows.items()
    }
    codes = match_name(words, described, minor=lookup.MINOR_IN_PRODUCTS | {"model", "scale"}).keys
    found = [
        Product.model_validate(rows[code]._mapping)
        for code in codes[offset : offset + (PAGE if offset else MAX_RESULTS)]
    ]
    return Matches(match_count=len(codes), products=found)


@tools.write(scope="catalogue:write", record=get_product)
def change_price(call: ToolCall, product: ProductName, price: Amount) -> dict[str, object]:
    """Set a product's list price."""
    call.db.execute(update(products).where(products.c.code == product).values(list_price=price))
    now = get_product(call, product)
    assert now is not None
    return {"message": f"{now.name} ({product}) now lists at {money(now.price)}.", **dict(now)}
