from locum import Answer, Specialist, Turn
from locum_agents.classic_models.arguments import Amount, ProductName, ProductWords, identify
from locum_agents.classic_models.catalogue import examples, phrases
from locum_agents.classic_models.catalogue.tools import Matches, Product
from locum_agents.classic_models.wording import against_the_words, cents, counted, listed, money

catalogue = Specialist("catalogue", "Products: what we sell and what it costs.")


@catalogue.skill(
    scope="catalogue:read",
    examples=examples.FIND_PRODUCT,
    verdicts={"yes": "Found", "no": "Not found"},
    phrases=phrases.FIND_PRODUCT,
)
async def find_product(turn: Turn, product: ProductWords) -> Answer[Matches]:
    """Which products in the catalogue fit some words."""
    found = Matches.model_validate(await turn.tools.call("search_products", words=product, offset=turn.offset))
    if not found.products:
        return Answer.no(f'The catalogue has nothing that matches "{product}".', found, reason="not_found")
    lines = [f"{each.name} ({each.product}), {each.scale}, {money(each.price)}" for each in found.products]
    heading = f'The catalogue has {counted(found.match_count, "product")} for "{product}":'
    return (
        Answer[Matches]
        .yes(listed(heading, lines, found.match_count, turn.offset), found)
        .paged("products", found.match_count)
    )


@catalogue.skill(scope="catalogue:read", examples=examples.PRODUCT_PRICE, phrases=phrases.PRODUCT_PRICE)
async def product_price(turn: Turn, product: ProductName) -> Answer[Product]:
    """The list price of one product."""
    if isinstance(code := await identify(turn, "product", product), Answer):
        return code
    found = Product.model_validate(await turn.tools.call("get_product", product=code))
    return Answer.tell(f"{found.name} ({found.product}) lists at {money(found.price)}.", found)


@catalogue.skill(scope="catalogue:write", examples=examples.CHANGE_PRICE, writes=True)
async def change_price(turn: Turn, product: ProductName, price: Amount) -> Answer[Product]:
    """Change a product's list price."""
    if isinstance(code := await identify(turn, "product", product), Answer):
        return code
    found = Product.model_validate(await turn.tools.call("get_product", product=code))
    if found.price == price:
        return Answer.no(f"{found.name} ({code}) already lists at {money(price)}.", found, reason="unchanged")
    return Answer.propose(
        f"Change the list price of {found.name} ({code}) from {money(found.price)} to {money(price)}.",
        "change_price",
        {"product": code, "price": cents(price)},
        seen={"price": found.price},
        warnings=against_the_words(turn.text, found.price, price),
    )
