"""The operations that an OpenAPI file or an MCP server offers."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from urllib.parse import urljoin

from mcp_types import Tool

from locum.contract.base import JsonObject
from locum.contract.errors import InvalidInput
from locum.contract.schemas import inlined
from locum.contract.text import words_of
from locum.estate.checks.openapi import Api, Unsendable
from locum.estate.document import suggestion
from locum.launch.declared import as_a_result


@dataclass(frozen=True)
class Offer:
    name: str
    """Its skill's."""
    tool: str
    known_as: tuple[str, ...]
    """What its source calls it. The first is shown."""
    summary: str
    writes: bool
    arguments: JsonObject = field(default_factory=dict)
    returns: JsonObject = field(default_factory=dict)
    operation: str | None = None
    refusal: str | None = None

    def is_named(self, pattern: str) -> bool:
        return any(
            each == pattern or fnmatchcase(each.lower(), pattern.lower()) for each in (self.name, *self.known_as)
        )


def skill_name(text: str) -> str:
    name = re.sub(r"[^a-z0-9_]", "", "_".join(words_of(text))).strip("_")[:56].rstrip("_")
    return name if name[:1].isalpha() else f"the_{name}".rstrip("_")


def first_sentence(text: object) -> str:
    return " ".join(re.split(r"(?<=[.!?])\s|\n", str(text or "").strip(), maxsplit=1)[0].split())[:200].rstrip(".")


def of_an_api(api: Api, token_header: str | None) -> list[Offer]:
    """Only GET and HEAD are known to be reads."""
    offers = []
    for key, operation in api.operations.items():
        (method, _, path), given = key.partition(" "), str(operation.get("operationId") or "")
        # Some frameworks make an id of the function's name, its path and its method.
        own = given.removesuffix(re.sub(r"\W", "_", path) + f"_{method.lower()}")
        name = skill_name(own or f"{method} {re.sub(r'{[^}]*}', '', path)}")
        summary = first_sentence(operation.get("summary") or operation.get("description"))
        offer = Offer(name, name, (key, given), summary, method not in ("GET", "HEAD"), operation=key)
        try:
            known = api.described(key, token_header)
            offers.append(replace(offer, arguments=known["arguments"], returns=as_a_result(known["returns"] or {})))
        except Unsendable as why:
            offers.append(replace(offer, refusal=str(why)))
    return [replace(each, tool=each.name) for each in _distinct(offers)]


def of_an_mcp_server(tools: Sequence[Tool]) -> list[Offer]:
    """Only a tool that its server marks as read-only is taken for a read."""
    return list(
        _distinct(
            Offer(
                skill_name(each.name),
                each.name,
                (each.name,),
                first_sentence(each.description or each.title),
                not (each.annotations and each.annotations.read_only_hint and not each.annotations.destructive_hint),
                inlined(each.input_schema),
                as_a_result(inlined(each.output_schema or {})),
                refusal=None if re.fullmatch(r"[!#-\[\]-~]{1,128}", each.name) else "its name is not one word",
            )
            for each in tools
        )
    )


def _distinct(offers: Iterator[Offer] | list[Offer]) -> Iterator[Offer]:
    taken: set[str] = set()
    for offer in offers:
        name = next(
            each
            for n in range(1, len(taken) + 2)
            if (each := f"{offer.name}_{n}" if n > 1 else offer.name) not in taken
        )
        taken.add(name)
        yield replace(offer, name=name)


def picked(offers: Sequence[Offer], patterns: Sequence[str]) -> list[Offer]:
    """By name, operation, pattern or number. One that cannot be sent is an error if it is named alone."""
    found: dict[str, Offer] = {}
    for pattern in filter(None, (part.strip() for each in patterns for part in each.split(","))):
        matching = [
            each for place, each in enumerate(offers, start=1) if pattern == str(place) or each.is_named(pattern)
        ]
        if not matching:
            close = suggestion(pattern, [each.name for each in offers])
            raise InvalidInput(f"Nothing was written: there is no operation {pattern[:80]}{close or '.'}")
        if len(matching) == 1 and matching[0].refusal and "*" not in pattern:
            raise InvalidInput(
                f"Nothing was written: {matching[0].known_as[0]} cannot be used, since {matching[0].refusal}."
            )
        found |= {each.name: each for each in matching}
    return [each for each in offers if each.name in found]


def address_of(api: Api, source: str | None) -> str | None:
    """That of its first server. `source` is the URL that the file came from."""
    with suppress(LookupError, TypeError, AttributeError, ValueError):
        server = (api.spec.get("servers") or [{"url": "/"}])[0]
        url = re.sub(r"{([^}]*)}", lambda slot: str(server["variables"][slot[1]]["default"]), server["url"])
        return whole if (whole := urljoin(source or "", url)).startswith(("http://", "https://")) else None
    return None
