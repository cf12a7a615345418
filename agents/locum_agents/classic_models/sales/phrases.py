"""How people speak of what the reads of sales yield. The matcher builds plans of several steps from these."""

from locum_agents.classic_models.data.tables import Status
from locum_agents.classic_models.wording import FEW

_LATEST = "most? latest|last|newest|recent placed|put|made?"
_OLDEST = "oldest|earliest|longest"
_LARGEST = "most? largest|biggest|highest|valuable|expensive value?"
_SMALLEST = "smallest|lowest|cheapest value?"
_TOTAL = "total|combined|altogether|sum|add|tied up? value? worth? total?"
_LINE = "line|item|product|model"
_MONTHS = "January February March April May June July August September October November December"
_PLAIN = (Status.IN_PROCESS, Status.CANCELLED, Status.RESOLVED)


def _picks(orders: str, latest: str, *whose: str) -> dict[str, list[str]]:
    """From a list of orders that has the latest first."""
    sayings = {
        f"[each.order for each in {orders}]": ["orders"],
        f"{orders}[0].order": [
            f"{_LATEST} order time?",
            "most recently order|one placed?",
            "last time",
            f"{latest} one",
        ],
        f"{orders}[1].order": [
            f"second {_LATEST} order",
            f"second {latest} one",
            "order|one before last",
            "previous one|order",
            "order|ordered|one before this|that one?",
        ],
        f"{orders}[-1].order": [f"{_OLDEST} order|one", "first order"],
        f"max({orders}, key=lambda each: each.value).order": [f"{_LARGEST} order|one", "order|one worth most"],
        f"min({orders}, key=lambda each: each.value).order": [f"{_SMALLEST} order|one"],
        **{f"[each.order for each in {orders}[:{count}]]": [f"{word} {_LATEST} orders"] for count, word in FEW.items()},
        f"sum([each.value for each in {orders}])": [f"orders|everything {_TOTAL}"],
    }
    return {formula: [f"{slot} {words}" for slot in whose for words in said] for formula, said in sayings.items()}


ORDER_STATUS = {
    "customer": ["{order} customer|client|buyer|account placed|belongs|behind?", "{order} who|whoever placed|ordered"],
    "shipped_on != null": ["{order} shipped|sent|dispatched|gone|went|left out? warehouse?"],
    "shipped_on != null and shipped_on > required_by": ["{order} shipped|went|sent|delivered|arrived late out?"],
    "shipped_on != null and shipped_on <= required_by": ["{order} shipped|went|sent on time out?"],
    "status != 'Cancelled' and (shipped_on or today) > required_by": [
        "{order} late|overdue|delayed",
        "{order} past|missed due|required date?",
    ],
    "(shipped_on or today) - required_by": [
        "{order} days late|overdue shipped? went? out?",
        "{order} days past|after|beyond due|required date? shipped|went|go? out?",
    ],
    "shipped_on": ["{order} shipped|sent|dispatched|went|left out? date?"],
    "required_by": ["{order} due|required|promised|deadline delivery? date?"],
    "ordered_on": ["{order} placed|ordered date?"],
    "status in ['In Process', 'On Hold']": ["{order} open|outstanding|pending|unshipped"],
    "status == 'On Hold'": ["{order} on hold status?", "{order} held"],
    "status == 'Disputed'": ["{order} disputed status?", "{order} under|open dispute as?"],
    **{f"status == '{each}'": [f"{{order}} {each.lower()} status?"] for each in _PLAIN},
}
ORDER_READY = {
    "[each.product for each in lines]": ["{order} products|items|lines|things|models"],
    "max(lines, key=lambda each: each.quantity).product": [
        f"{{order}} {_LINE} biggest|largest|highest|most|top quantity? units? ordered? bought? by?"
    ],
    "min(lines, key=lambda each: each.quantity).product": [
        f"{{order}} {_LINE} smallest|fewest|lowest quantity? units? ordered? by?"
    ],
    **{
        f"lines[{place}].product": [f"{{order}} {word} {_LINE}"]
        for place, word in ((0, "first"), (1, "second"), (2, "third"), (-1, "last"))
    },
    "value": ["{order} value|worth|total|amount full?", "{order} add up"],
}
_ORDERS = "orders|ones|anything|something"
_HAVING = "[each.order for each in recent if each.status in {}]"
CUSTOMER_ORDERS = (
    _picks("recent", _LATEST, "{customer}")
    | {_HAVING.format([each.value]): [f"{{customer}} {each.lower()} {_ORDERS}"] for each in (*_PLAIN, Status.SHIPPED)}
    | {
        _HAVING.format(["Cancelled"]): [
            f"{{customer}} cancelled {_ORDERS}",
            "{customer} ever cancelled",
            "{customer} cancellations",
        ],
        "[each for each in recent if each.status in ['Shipped', 'Disputed', 'Resolved']][0].order": [
            f"{{customer}} {_LATEST} order received",
            f"{{customer}} {_LATEST} shipment|delivery received?",
        ],
        "order_count > 0": ["{customer} ordered|bought anything|before"],
        _HAVING.format(["In Process", "On Hold"]): [
            f"{{customer}} open|outstanding|pending|unshipped {_ORDERS}",
            f"{{customer}} waiting|yet|left ship|go out? {_ORDERS}",
            f"{{customer}} not|hasnt|havent shipped|gone yet? out? {_ORDERS}",
            "{customer} what|whats else? got|have? open|outstanding",
            "{customer}'s order",
        ],
        _HAVING.format(["On Hold"]): [
            f"{{customer}} on hold stuck? {_ORDERS}",
            f"{{customer}} held|stuck|blocked up? {_ORDERS}",
        ],
        _HAVING.format(["Disputed"]): [
            f"{{customer}} disputed {_ORDERS}",
            f"{{customer}} in|under dispute {_ORDERS}",
            "{customer} have|got one dispute|disputed",
            "{customer} disputes open?",
            "{customer}'s dispute",
            "{customer} dispute one theirs",
        ],
    }
)
CUSTOMER_ORDERS |= {
    f"[each.order for each in recent if each.ordered_on.month == {month}]": [
        f"{{customer}} {name.lower()}|{name.lower()[:3]} orders|deliveries|delivery|shipments placed?"
    ]
    for month, name in enumerate(_MONTHS.split(), start=1)
}
_HAVE_A_STATUS = ("{status}", "{status=On Hold} held")
# Among several customers' orders, "the last one" is the one at the end of the list.
ORDERS_BY_STATUS = _picks("orders", _LATEST.replace("last|", ""), *_HAVE_A_STATUS) | {
    "[each.order for each in orders]": [
        "{status} orders|everything|anything|ones",
        "{status=On Hold} held|stuck orders|ones",
        "{status=In Process} waiting to ship|shipped|go orders? out?",
        "{status=In Process} orders being? processed|processing",
        "{status=Cancelled} cancellations",
        "{status=On Hold} holds",
        "{status=Disputed} orders|everything|anything|whats in|under dispute",
        "{status=Disputed} orders customers? disputing|contested",
        "{status=Disputed} disputes open? current? unresolved? outstanding?",
    ],
    "orders[-1].order": [f"{whose} {_OLDEST} order|one" for whose in _HAVE_A_STATUS]
    + [f"{{status=Disputed}} {_OLDEST} dispute open?"],
    "min(orders, key=lambda each: each.required_by).order": [
        f"{whose} order|one due first|soonest|next|earliest" for whose in _HAVE_A_STATUS
    ],
    "unique([each.customer for each in orders])": [
        "{status} customers orders|order",
        "{status=Disputed} customers dispute|disputes orders|order? open?",
    ],
}
