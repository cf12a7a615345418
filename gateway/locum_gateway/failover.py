"""Try an alias's upstreams in their order, until one gives a first token. After that there is no second chance."""

import asyncio
import logging
import random
from collections.abc import Callable, Sequence

from locum.contract.base import JsonObject
from locum.service.errors import Refusal
from locum_gateway.upstream import Stream, Unusable, UpstreamClient, UpstreamFault

log = logging.getLogger(__name__)

MAX_WAIT_SECONDS = 10
"""A longer `Retry-After` is honoured by leaving the upstream alone, and going on to the next."""


async def first_answer(
    upstreams: Sequence[UpstreamClient], body: JsonObject, cap: int | None, trying: Callable[[UpstreamClient], None]
) -> tuple[UpstreamClient, JsonObject | Stream]:
    last: UpstreamFault | None = None
    unusable = 0
    for upstream in upstreams:
        for tries_left in range(upstream.settings.retries, -1, -1):
            if not upstream.breaker.admits():
                break
            trying(upstream)
            try:
                answer = await upstream.attempt(body, cap)
            except Unusable as fault:
                log.warning("%s: %s", upstream.name, fault.message)
                last, unusable = fault, unusable + 1
                upstream.breaker.succeeded()
                break
            except UpstreamFault as fault:
                log.warning("%s: %s", upstream.name, fault.message)
                last = fault
            except Refusal:
                upstream.breaker.succeeded()  # It works. The request is at fault, and would be anywhere.
                raise
            else:
                upstream.breaker.succeeded()
                return upstream, answer
            upstream.breaker.failed()
            backoff = random.uniform(0.1, 0.2) * 2 ** (upstream.settings.retries - tries_left)
            wait = min(backoff, MAX_WAIT_SECONDS) if last.retry_after is None else last.retry_after
            if not (last.again and tries_left) or wait > MAX_WAIT_SECONDS:
                upstream.breaker.rest(last.retry_after or 0)
                break
            await asyncio.sleep(wait)
    if last:
        last.retry_after = last.retry_after or (1 if last.status == 429 else None)
        last.lasting = unusable == len(upstreams)
        raise last
    wait = min(upstream.breaker.wait for upstream in upstreams)
    raise Refusal(
        503, "upstream_resting", "Every upstream of this model has been failing, and is resting.", retry_after=wait
    )


async def warm(upstream: UpstreamClient) -> None:
    """Have a local server load its model now, so that the first person does not wait for that."""
    try:
        await upstream.attempt({"messages": [{"role": "user", "content": "Hi"}]}, 1)
    except Refusal as error:
        log.warning("%s could not be warmed: %s", upstream.name, error.message)
