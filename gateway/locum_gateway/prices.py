"""What an upstream charges: the price in `locum.yaml`, or else its provider's list price. It is settled at start."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import TYPE_CHECKING

from locum.estate.config.gateway import Price, Upstream

if TYPE_CHECKING:
    from genai_prices.types import ModelPrice, TieredPrices

_RENTED_MACHINES = ("modal",)
"""Providers at whose addresses anyone serves their own model, and pays by the second."""


@dataclass(frozen=True)
class Tariff:
    base: Price
    tiers: tuple[tuple[int, Price], ...] = ()
    """In rising order: the price of a whole call whose input has more tokens than the number."""

    def cost(self, input_tokens: int, output_tokens: int, cached: int = 0) -> int:
        """In billionths."""
        price = self.base
        for start, dearer in self.tiers:
            price = dearer if input_tokens > start else price
        cached = min(cached, input_tokens) if price.cached_input is not None else 0
        millionths = (
            (input_tokens - cached) * price.input + cached * (price.cached_input or 0) + output_tokens * price.output
        )
        return math.ceil(millionths * 1000)


def tariff_of(upstream: Upstream, now: datetime | None = None) -> Tariff | None:
    if upstream.price:
        return Tariff(upstream.price)
    # No provider serves plain HTTP, so a local model is spared the loading of the list.
    return _listed(upstream, now or datetime.now(UTC)) if upstream.url.startswith("https://") else None


def _listed(upstream: Upstream, now: datetime) -> Tariff | None:
    """The provider is told by the URL alone: the same name costs something else on another's machines."""
    from genai_prices.data_snapshot import get_snapshot

    try:
        provider, model = get_snapshot().find_provider_model(
            upstream.model.removeprefix("models/"), None, None, upstream.url + "/"
        )
    except LookupError:
        return None
    if provider.id in _RENTED_MACHINES:
        return None
    # Where the price depends on the time of day, the dearest counts.
    midnight = now.replace(hour=0, minute=0, second=0, microsecond=0)
    tariffs = [_tariff(model.get_prices(midnight + timedelta(hours=hour))) for hour in range(24)]
    return max(filter(None, tariffs), key=lambda tariff: tariff.base.output, default=None)


def _tariff(listed: "ModelPrice") -> Tariff | None:
    rates = {"input": listed.input_mtok, "output": listed.output_mtok, "cached_input": listed.cache_read_mtok}
    if not any(vars(listed).values()):  # This is how the list says that a model is free.
        return Tariff(Price(input=Decimal(0), output=Decimal(0)))
    if rates["input"] is None or rates["output"] is None:
        return None

    def price(tokens: int) -> Price:
        return Price.model_validate({name: _rate(rate, tokens) for name, rate in rates.items()})

    starts = sorted({tier.start for rate in rates.values() for tier in getattr(rate, "tiers", ())})
    return Tariff(price(0), tuple((start, price(start + 1)) for start in starts))


def _rate(rate: "Decimal | TieredPrices | None", tokens: int) -> Decimal | None:
    if rate is None or isinstance(rate, Decimal):
        return rate
    return next((tier.price for tier in reversed(rate.tiers) if tokens > tier.start), rate.base)
