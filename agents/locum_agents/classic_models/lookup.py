"""The tools that turn a typed name into a record's key. Several tool servers offer them."""

import re
from typing import Any

from pydantic import BaseModel
from sqlalchemy import Column, Connection, Select, func, select

from locum import ToolCall, match_name
from locum.tools.names import MINOR_WORDS
from locum_agents.classic_models.data.tables import customers, products

MAX_CANDIDATES = 8
Names = dict[int | str, str]

_CUSTOMER_NUMBER = re.compile(r"(?:(?:customer|account|client|cust|acct|number|no)\.? *)*#?([0-9]{1,9})", re.I)
_PRODUCT_CODE = re.compile(r"\bS(\d{2,3})[_ -](\d{4,6})\b", re.I)
MINOR_IN_PRODUCTS = (MINOR_WORDS - {"a", "s", "limited"}) | {"replica", "replicas", "models"}


class Candidate(BaseModel):
    key: str
    name: str


class Found(BaseModel):
    candidates: list[Candidate]
    total: int
    sure: bool


class FoundCustomers(Found):
    customer: int | None
    """Whose records were searched, when the user is limited to their own."""


def find_customer(call: ToolCall, words: str, context: str = "") -> FoundCustomers:
    """The customers whose name or number fits some words."""
    query = select(customers.c.number, customers.c.name)
    own = int(call.limited_to["customer"]) if "customer" in call.limited_to else None
    if own is not None:
        query = query.where(customers.c.number == own)
    if number := _CUSTOMER_NUMBER.fullmatch(words.strip()):
        names = _names(call.db, query.where(customers.c.number == int(number[1])))
        return FoundCustomers(**dict(_found(names, list(names), sure=bool(names))), customer=own)
    names = _worth_matching(call.db, query, customers.c.name, words)
    match = match_name(words, names, context=context)
    return FoundCustomers(**dict(_found(names, list(match.keys), sure=match.sure)), customer=own)


def find_product(call: ToolCall, words: str, context: str = "") -> Found:
    """The products whose name or code fits some words."""
    query = select(products.c.code, products.c.name)
    code = _PRODUCT_CODE.search(words)
    exact = f"S{code[1]}_{code[2]}" if code else words.strip().upper()
    names = _names(call.db, query.where(products.c.code == exact))
    if names or code:
        return _found(names, list(names), sure=bool(names))
    names = _worth_matching(call.db, query, products.c.name, words)
    match = match_name(words, names, context=context, minor=MINOR_IN_PRODUCTS)
    return _found(names, list(match.keys), sure=match.sure)


def _worth_matching(db: Connection, query: Select[Any, Any], name: Column[str], words: str) -> Names:
    """The name that was typed in full, or else all of them."""
    exact = _names(db, query.where(func.lower(name) == func.lower(words)))
    return exact if len(exact) == 1 else _names(db, query)


def _names(db: Connection, query: Select[Any, Any]) -> Names:
    return dict(db.execute(query).all())


def _found(names: Names, keys: list[int | str], *, sure: bool) -> Found:
    candidates = [Candidate(key=str(key), name=names[key]) for key in keys[:MAX_CANDIDATES]]
    return Found(candidates=candidates, total=len(keys), sure=sure)
