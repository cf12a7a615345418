"""Long messages of many shapes, for the demo estate. Each function gives one of about so many characters."""

from collections.abc import Callable
from itertools import count, product

_SYLLABLES = ("ba", "ko", "mi", "ru", "ten", "vel", "zor", "qui", "dax", "pol", "nef", "gu", "hil")
_NAMES = ["".join(parts) for parts in product(_SYLLABLES, repeat=3)]


def _shape(piece: Callable[[int], str], opening: str = "", ending: str = "") -> Callable[[int], str]:
    def message(characters: int) -> str:
        text = opening
        for place in count():
            if len(text) + len(piece(place)) + len(ending) > characters:
                break
            text += piece(place)
        return text.rstrip(", ") + ending

    return message


def _name(place: int) -> str:
    return _NAMES[place % len(_NAMES)]


SHAPES: dict[str, Callable[[int], str]] = {
    "pasted rows": _shape(lambda n: f"{10100 + n}\t2004-03-{n % 28 + 1:02}\t{_name(n).title()} Ltd\t{n * 37}.50\n"),
    "rows and a question": _shape(lambda n: f"S18_{1000 + n},{n + 1},{n}.25\n", ending="\ncan we ship order 10248?"),
    "an order of codes": _shape(lambda n: f"{n % 90 + 2} S18_{1000 + n}, ", "place an order for customer 141: "),
    "an order of names": _shape(
        lambda n: f"{n % 90 + 2} x {_name(n).title()} and ", "order for customer 141: ", " 2 Ford"
    ),
    "counted things": _shape(lambda n: f"{n + 2} of S18_{1000 + n}, ", "do we have "),
    "many clauses": _shape(lambda n: f"who handles customer {103 + n} and what is the status of {10100 + n}? "),
    "many changes": _shape(lambda n: f"cancel order {10100 + n}. "),
    "many codes": _shape(lambda n: f"{10100 + n}, ", "what is the status of orders "),
    "many numbers": _shape(lambda n: f"{n} ", "record a payment of "),
    "spelt numbers": _shape(lambda _: "twenty two hundred ", "reorder "),
    "many dates": _shape(lambda n: f"{n % 28 + 1} May 20{n % 30:02}, ", "record a payment of 5 from customer 141 on "),
    "many names": _shape(lambda n: f"{_name(n).title()}, ", "who handles "),
    "names among words": _shape(lambda n: f"{_name(n)} is the one that ", "who handles "),
    "one long name": _shape(lambda n: f"{_name(n)} ", "what is the price of "),
    "one huge word": _shape(lambda _: "ab", "who handles "),
    "one huge number": _shape(lambda _: "1.", "reorder "),
    "one huge path": _shape(lambda _: "a-b.c/", "look up "),
    "many ifs": _shape(lambda n: f"if {10100 + n} has shipped cancel it, "),
    "many phrases": _shape(lambda _: "the latest order of the customer of ", "can we ship ", " order 10248?"),
    "quotations": _shape(lambda n: f'"{_name(n)} said so" ', "who handles "),
    "open quotes": _shape(lambda _: "'a \u201cb ", "who handles "),
    "marks": _shape(lambda _: ", . ; - ", "can we ship order 10248"),
    "spaces": _shape(lambda _: " ", "cancel order 10248 if it is late", " x"),
    "prose": _shape(lambda _: "They rang again this morning and were not happy about it. ", ending=" Where is 10248?"),
    "a long reason": _shape(lambda _: "the boxes were late and wet, ", "cancel order 10425 because "),
    "a correction": _shape(lambda n: f"{n + 2} of S18_{1000 + n}, ", "no, make that "),
    "a reply": _shape(lambda _: "the second one ", "no, "),
}
"""The last two are meant to follow a proposal and a question, and any of the others may."""
