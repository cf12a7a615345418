"""How people speak of what the reads of supply yield. The matcher builds plans of several steps from these."""

from locum_agents.classic_models.wording import FEW

CAN_FULFIL = {
    "verdict == 'yes'": [
        "{order} stock covers|covered|enough|there|fine|ok|available|have|got|fill|fulfil everything? enough?",
        "{order} in stock",
        "{order} can|could|cant|cannot fill|filled|fulfil|fulfilled|fulfill|cover|supply current? stock?",
    ],
    "verdict == 'no'": ["{order} short stock?"],
    "[each.product for each in short]": ["{order} short whatever|anything|everything|products|items|lines"],
}
IN_STOCK = {
    "in_stock": [
        "{product} stock|inventory level? left? units?",
        "{product} have|got|left|shelf|cover|supply|sitting|holding units? left? stock? hand? shelf? warehouse? many?"
        " can|cant?",
        "{product} enough|sufficient stock? units?",
    ],
    "in_stock > 0": ["{product} in stock", "{product} available"],
    "in_stock == 0": ["{product} out stock|sold"],
    "in_stock < 500": ["{product} low running? stock?"],
}
LOW_STOCK = {
    "[each.product for each in products]": [
        "products|items|models|everything|anything|whatever low running? stock|inventory? warehouse?",
        "products|items|models|everything|anything|whatever below|under|fewer|less than? {below} units? stock? left?",
        "low stock list|report",
    ],
    **{
        f"[each.product for each in products[:{count}]]": [
            f"{word} products|items|models|things lowest|least|shortest|fewest stock? stocked?"
        ]
        for count, word in FEW.items()
    },
    "products[0].product": [
        "product|item|model|thing|one|whatever|whichever lowest|least|fewest|shortest whichever? stock? stocked?",
        "worst one",
    ],
}
