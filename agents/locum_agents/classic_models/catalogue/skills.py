from locum import Answer, Specialist, Turn
from locum_agents.classic_models.arguments import ProductName
from locum_agents.classic_models.catalogue import examples
from locum_agents.classic_models.catalogue.tools import Matches, Product
from locum_agents.classic_models.naming import identify
from locum_agents.classic_models.wording import counted, listed, money

catalogue = Specialist("catalogue", "Products: what we sell and what it costs.")


@catalogue.skill(scope="catalogue:read", examples=examples.FIND_PRODUCT)
async def find_product(turn: Turn, product: ProductName) -> Answer[Matches]:
    """Which products in the catalogue fit some words."""
    found = Matches.model_validate(await turn.tools.call("search_products", words=product))
    if not found.products:
        return Answer.no(f'The catalogue has nothing that matches "{product}".', found, reason="not_found")
    lines = [f"{each.name} ({each.product}), {each.scale}, {money(each.price)}" for each in found.products]
    heading = f'The catalogue has {counted(found.match_count, "product")} for "{product}":'
    return Answer.yes(listed(heading, lines, found.match_count), found)


@catalogue.skill(scope="catalogue:read", examples=examples.PRODUCT_PRICE)
async def product_price(turn: Turn, product: ProductName) -> Answer[Product]:
    """The list price of one product."""
    if isinstance(code := await identify(turn, "product", product), Answer):
        return code
    found = Product.model_validate(await turn.tools.call("get_product", product=code))
    return Answer.tell(f"{found.name} ({found.product}) lists at {money(found.price)}.", found)
