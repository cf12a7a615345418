"""How people speak of what the reads of the catalogue yield. The matcher builds plans of several steps from these."""

FIND_PRODUCT = {
    "[each.product for each in products]": ["{product} products|models line?", "{product}"],
    "min(products, key=lambda each: each.price).product": [
        "{product} cheapest product? model? one? sell?",
        "{product} costs least",
        "{product} least expensive product? model? one?",
        "{product} lowest price|priced product? model? one?",
    ],
    "max(products, key=lambda each: each.price).product": [
        "{product} dearest|priciest product? model? one? sell?",
        "{product} most|more expensive product? model? one? sell?",
        "{product} costs most",
        "{product} highest price|priced product? model? one?",
    ],
}
PRODUCT_PRICE = {
    "price": [
        "{product} price|priced|costs list? current? unit?",
        "{product} lists|sells|retails",
        "{product} msrp|come",
    ]
}
