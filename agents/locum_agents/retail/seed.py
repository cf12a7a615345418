"""Fill the shop from a `db.json`: its own invented one, or one in the same form, which is that of tau2-bench."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from sqlalchemy import Column, String, Table, insert, select

from locum import Conflict
from locum.contract.base import JsonObject, first_fault
from locum.contract.errors import InvalidInput
from locum.estate.document import read_text
from locum.launch.plugins import Demo
from locum.service.database import Database
from locum_agents.retail.records import Account, Offer
from locum_agents.retail.tools import accounts, offers, schema

HERE = Path(__file__).parent

origin = Table("origin", schema, Column("fingerprint", String, primary_key=True), Column("description", String))


def prepare(database: Database) -> str:
    return load(database, None)


def load(database: Database, folder: Path | None) -> str:
    """Fill an empty database, and say what it holds. One that is filled is never overwritten."""
    shop_offers, shop_accounts = read_shop((folder or HERE) / "db.json")
    fingerprint = hashlib.sha256(repr((shop_offers, shop_accounts)).encode()).hexdigest()
    with database.writing() as connection:
        schema.create_all(connection)
        if current := connection.execute(select(origin)).first():
            if folder and current.fingerprint != fingerprint:
                advice = "choose another --home" if database.path else "give the demo an empty database"
                raise Conflict(f"The shop already holds {current.description}; to load other data, {advice}.")
            return str(current.description)
        for table, key, rows in ((offers, "item", shop_offers), (accounts, "customer", shop_accounts)):
            bodies = [row.model_dump(mode="json") for row in rows]
            connection.execute(insert(table), [{key: body[key], "body": body} for body in bodies])
        description = f"the data of {folder.resolve()}" if folder else "invented data"
        connection.execute(insert(origin).values(fingerprint=fingerprint, description=description))
    return description


def customers(database: Database) -> dict[str, JsonObject]:
    with database.reading() as connection:
        names = connection.scalars(select(accounts.c.customer).order_by(accounts.c.customer))
        return {name: {"roles": ["customer"], "attributes": {"customer": name}} for name in names}


def read_shop(path: Path) -> tuple[list[Offer], list[Account]]:
    with reading(path, "the file"):
        data = json.loads(read_text(path), parse_float=Decimal)
        products, users, orders = (dict(data[part]) for part in ("products", "users", "orders"))
    found: dict[str, Offer] = {}
    for key, product in products.items():
        with reading(path, f"product {key}"):
            for variant in product["variants"].values():
                offer = Offer(**_variant(product | variant), available=variant["available"])
                found[offer.item] = offer
    placed: dict[str, list[JsonObject]] = {name: [] for name in users}
    for key, order in orders.items():
        with reading(path, f"order {key}"):
            if order["user_id"] not in placed:
                raise ValueError(f"its user {order['user_id']} is not among the users")
            placed[order["user_id"]].append(_order(order))
    shop_accounts = []
    for key, user in users.items():
        with reading(path, f"user {key}"):
            shop_accounts.append(_account(key, user, placed[key]))
    if not found or not shop_accounts:
        raise InvalidInput(f"{path} needs at least one user, and one product with a variant.")
    return list(found.values()), shop_accounts


@contextmanager
def reading(path: Path, part: str) -> Iterator[None]:
    """Name the part of a file that is not in the expected form."""
    try:
        yield
    except KeyError as error:
        raise InvalidInput(f"{path}: {part} lacks {error}; add it.") from None
    except (ValueError, TypeError, AttributeError, ArithmeticError, IndexError) as error:
        cause = first_fault(error) if isinstance(error, ValidationError) else error
        raise InvalidInput(f"{path}: {part} is not in the form of tau2-bench's retail data ({cause}).") from None


def _money(amount: Any) -> Decimal:
    return Decimal(amount).quantize(Decimal("0.01"))


def _variant(item: JsonObject) -> JsonObject:
    options = ", ".join(f"{name}: {value}" for name, value in item["options"].items())
    codes = {"item": item["item_id"], "product": item["product_id"]}
    return codes | {"name": item["name"], "options": options, "price": _money(item["price"])}


def _order(order: JsonObject) -> JsonObject:
    items, history = [_variant(item) for item in order["items"]], order["payment_history"]
    signs = {"payment": 1, "refund": -1}
    return {
        **order["address"],
        "order": order["order_id"],
        "status": order["status"],
        "total": sum(item["price"] for item in items),
        "paid_with": history[0]["payment_method_id"],
        "tracking": ", ".join(code for sent in order["fulfillments"] for code in sent["tracking_id"]) or "none",
        "item_names": ", ".join(item["name"] for item in items),
        "items": items,
        "ledger": [
            {row["payment_method_id"]: signs[row["transaction_type"]] * _money(row["amount"])} for row in history
        ],
    }


def _account(customer: str, user: JsonObject, orders: list[JsonObject]) -> Account:
    methods = [
        way | {"method": way["id"], "kind": way["source"]} | ({"balance": _money(way["balance"])} if gift else {})
        for way in user["payment_methods"].values()
        for gift in [way["source"] == "gift_card"]
    ]
    name = f"{user['name']['first_name']} {user['name']['last_name']}"
    own = {"customer": customer, "name": name, "email": user["email"], "methods": methods, "orders": orders}
    return Account.model_validate(user["address"] | own)


DEMO = Demo(
    estate=HERE / "locum.yaml",
    evals=HERE / "evals.yaml",
    question="show my orders",
    database="shop",
    load=load,
    users=customers,
)
