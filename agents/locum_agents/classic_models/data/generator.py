"""A believable company from a seed. `scale` multiplies its customers, products and orders."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date, timedelta
from decimal import Decimal
from itertools import count, islice
from random import Random
from typing import Any

from locum_agents.classic_models.data import inventions, tables
from locum_agents.classic_models.data.tables import Company, Status

Rows = list[dict[str, Any]]

CUSTOMERS, PRODUCTS, ORDERS = 120, 110, 326
FIRST_CUSTOMER, FIRST_ORDER = 102, 10100
FIRST_DAY, DAYS = date(2024, 1, 8), 880

# What the README and the tests rely on, for any seed and scale.
KNOWN_CUSTOMER = 141
CANCELLED, HELD, SHORT, SHIPPABLE = 10248, 10401, 10424, 10425
_FIXED = {CANCELLED: Status.CANCELLED, HELD: Status.ON_HOLD, SHORT: Status.IN_PROCESS, SHIPPABLE: Status.IN_PROCESS}

_MAX_QUANTITY = 60
_CENT = Decimal("0.01")


def generate(seed: int = 1, scale: int = 1) -> Company:
    if scale < 1:
        raise ValueError("scale must be 1 or more")
    random = Random(seed)
    offices = list(_offices(random))
    employees = list(_employees(random, offices))
    customers = list(islice(_customers(random, offices, employees), CUSTOMERS * scale))
    products = list(islice(_products(random), PRODUCTS * scale))
    orders = list(_orders(random, customers, ORDERS * scale))
    lines = list(_lines(random, orders, products))
    payments = _settle_accounts(random, customers, orders, lines)
    product_lines: Rows = [
        {"name": name, "description": f"Die-cast replicas of subjects from {years[0]} to {years[1]}."}
        for name, (years, _) in inventions.PRODUCT_LINES.items()
    ]
    everything = (offices, employees, customers, product_lines, products, orders, lines, payments)
    return dict(zip(tables.COMPANY_TABLES, everything, strict=True))


def _address(random: Random) -> dict[str, Any]:
    street = f"{random.randint(1, 240)} {random.choice(inventions.STREETS)}"
    return {"address": street, "address_2": None, "state": None, "postal_code": str(random.randint(10000, 99999))}


def _offices(random: Random) -> Iterator[dict[str, Any]]:
    for code, (city, country, territory, phone) in enumerate(inventions.OFFICES, start=1):
        yield {"code": str(code), "city": city, "phone": phone, "country": country, "territory": territory} | _address(
            random
        )


def _employees(random: Random, offices: Rows) -> Iterator[dict[str, Any]]:
    """A president, then a manager and two reps for each office."""
    posts: list[tuple[str, str, int | None]] = [("President", offices[0]["code"], None)]
    for office in offices:
        manager = 1000 + len(posts)
        posts += [("Sales Manager", office["code"], 1000), *[("Sales Rep", office["code"], manager)] * 2]
    names = zip(
        random.sample(inventions.FIRST_NAMES, len(posts)), random.sample(inventions.LAST_NAMES, len(posts)), strict=True
    )
    for number, (title, office_code, boss), (first, last) in zip(count(1000), posts, names):
        yield {
            "number": number,
            "last_name": last,
            "first_name": first,
            "extension": f"x{number + 3100}",
            "email": f"{first}.{last}@classic-models.example".lower(),
            "office": office_code,
            "reports_to": boss,
            "job_title": title,
        }


def _customers(random: Random, offices: Rows, employees: Rows) -> Iterator[dict[str, Any]]:
    used: set[str] = set()
    for number in count(FIRST_CUSTOMER, 3):
        office, name = random.choice(offices), ""
        while not name or name in used:
            words = random.sample(inventions.SHOP_NAMES, 1 + (len(used) > 300) + (len(used) > 12000))
            name = f"{' '.join(words)} {random.choice(inventions.SHOP_KINDS)}"
        used.add(name)
        reps = [each for each in employees if each["office"] == office["code"] and each["job_title"] == "Sales Rep"]
        yield {
            "number": number,
            "name": name + random.choice(inventions.LEGAL_FORMS),
            "contact_last_name": random.choice(inventions.LAST_NAMES),
            "contact_first_name": random.choice(inventions.FIRST_NAMES),
            "phone": f"{office['phone'][:-2]}{random.randint(0, 99):02}",
            "city": office["city"],
            "country": office["country"],
            "rep": random.choice(reps)["number"],
        } | _address(random)


def _products(random: Random) -> Iterator[dict[str, Any]]:
    subjects = [(line, years, each) for line, (years, all_) in inventions.PRODUCT_LINES.items() for each in all_]
    used: set[str] = set()
    for index in count():
        (line, years, subject), name = subjects[index % len(subjects)], ""
        while not name or name in used:
            finish = f" {random.choice(inventions.FINISHES)}" if index > 10 * len(subjects) else ""
            series = f" Series {random.randint(2, index)}" if index > 100 * len(subjects) else ""
            name = f"{random.randint(*years)} {subject}{finish}{series}"
        used.add(name)
        scale = random.choice((72, 700) if line in ("Planes", "Ships") else (10, 12, 18, 24, 32))
        cost = Decimal(random.randint(1500, 10500)) / 100
        # One product in 22 runs low, and the first of those is lower than any order line.
        low = 8 if index == 21 else random.randint(_MAX_QUANTITY, 480)
        yield {
            "code": f"S{scale}_{1000 + 7 * index}",
            "name": name,
            "line": line,
            "scale": f"1:{scale}",
            "vendor": random.choice(inventions.VENDORS),
            "description": f"A 1:{scale} {subject}, painted by hand and mounted on a plinth.",
            "in_stock": low if index % 22 == 21 else random.randint(600, 9500),
            "buy_price": cost,
            "list_price": (cost * random.randint(150, 230) / 100).quantize(_CENT),
        }


def _orders(random: Random, customers: Rows, total: int) -> Iterator[dict[str, Any]]:
    buyers = [each["number"] for each in customers[: len(customers) * 5 // 6]]
    others = [number for number in buyers if number != KNOWN_CUSTOMER]
    for index in range(total):
        number, ordered = FIRST_ORDER + index, FIRST_DAY + timedelta(index * DAYS // total)
        required = ordered + timedelta(random.randint(6, 10))
        past = random.choices([Status.SHIPPED, Status.CANCELLED, Status.RESOLVED, Status.DISPUTED], [95, 2, 2, 1])[0]
        status = Status.IN_PROCESS if index >= total * 0.98 else Status.ON_HOLD if index % 109 == 108 else past
        status = _FIXED.get(number, status)
        late = status == Status.SHIPPED and random.random() < 0.03
        shipped = required + timedelta(random.randint(2, 20)) if late else ordered + timedelta(random.randint(1, 5))
        notes = inventions.NOTES.get("Late" if late else status)
        regular = number == SHORT or (
            index % 20 == 3 and index < 300 and status != Status.ON_HOLD and number not in _FIXED
        )
        yield {
            "number": number,
            "ordered_on": ordered,
            "required_by": required,
            "shipped_on": shipped if status in (Status.SHIPPED, Status.RESOLVED, Status.DISPUTED) else None,
            "status": status.value,
            "note": random.choice(notes) if notes else None,
            "customer": KNOWN_CUSTOMER if regular else random.choice(others),
        }


def _lines(random: Random, orders: Rows, products: Rows) -> Iterator[dict[str, Any]]:
    scarce = min(products, key=lambda each: each["in_stock"])
    plentiful = [each for each in products if each is not scarce]
    for order in orders:
        chosen = random.sample(plentiful, random.randint(2, 16)) + ([scarce] if order["number"] == SHORT else [])
        for position, product in enumerate(chosen, start=1):
            yield {
                "order_number": order["number"],
                "product": product["code"],
                "quantity": random.randint(20, _MAX_QUANTITY),
                "price": (product["list_price"] * random.randint(82, 100) / 100).quantize(_CENT),
                "position": position,
            }


def _settle_accounts(random: Random, customers: Rows, orders: Rows, lines: Rows) -> Rows:
    """Shipped orders are paid. Each limit is then set so that exactly the customers with a hold are over it."""
    values: defaultdict[int, Decimal] = defaultdict(Decimal)
    for line in lines:
        values[line["order_number"]] += line["quantity"] * line["price"]
    payments: Rows = []
    owed: defaultdict[int, Decimal] = defaultdict(Decimal)
    for order in orders:
        if order["status"] in (Status.SHIPPED, Status.RESOLVED):
            paid_on = order["shipped_on"] + timedelta(random.randint(3, 30))
            reference = f"CK{400000 + len(payments)}"
            payments.append(
                {
                    "customer": order["customer"],
                    "reference": reference,
                    "paid_on": paid_on,
                    "amount": values[order["number"]],
                }
            )
        elif order["status"] != Status.CANCELLED:
            owed[order["customer"]] += values[order["number"]]
    held = {order["customer"] for order in orders if order["status"] == Status.ON_HOLD}
    for customer in customers:
        balance = owed[customer["number"]]
        limit = balance * 4 / 5 if customer["number"] in held else balance + random.randint(20_000, 90_000)
        customer["credit_limit"] = limit // 100 * 100
    return payments
