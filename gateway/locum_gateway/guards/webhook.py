"""Ask an outside guard service about some texts."""

import asyncio
import json
import logging
from collections.abc import Sequence

from pydantic import StrictBool, ValidationError

from locum.contract.base import Frozen
from locum.estate.config.gateway import Direction, WebhookGuard
from locum.service import http
from locum.service.errors import Refusal
from locum_gateway.call import ModelCall
from locum_gateway.guards.scanner import blocked
from locum_gateway.keys import key_headers, read_key

log = logging.getLogger(__name__)

NAME = "webhook"


class _Verdict(Frozen):
    flagged: StrictBool
    texts: list[str] | None = None
    """The same texts, redacted."""


class OutsideGuard:
    def __init__(self, settings: WebhookGuard, client: http.AsyncClient) -> None:
        self.settings = settings
        self._client = client
        self._headers = key_headers(settings, read_key(settings, "The guards' webhook")) | {
            "Content-Type": "application/json"
        }

    async def screen(self, texts: Sequence[str], direction: Direction, call: ModelCall) -> Sequence[str]:
        verdict = await self._ask(texts, direction, call)
        if verdict is None or not verdict.flagged:
            return texts
        call.guards.add(NAME)
        if self.settings.action == "flag":
            return texts
        # With nothing to put in their place, flagged texts cannot be let through.
        if self.settings.action == "block" or verdict.texts is None or len(verdict.texts) != len(texts):
            raise blocked(NAME, direction)
        return verdict.texts

    async def _ask(self, texts: Sequence[str], direction: Direction, call: ModelCall) -> _Verdict | None:
        who = {"user": call.user, "agent": call.agent, "turn_id": call.turn_id, "model": call.model}
        body = json.dumps({"direction": direction, "texts": list(texts), **who})
        try:
            async with asyncio.timeout(self.settings.timeout_seconds):
                response = await self._client.post(self.settings.url, content=body, headers=self._headers)
            return _Verdict.model_validate_json(response.raise_for_status().content)
        except (TimeoutError, http.RequestError, http.HTTPStatusError, ValidationError) as error:
            log.warning("The guards' webhook gave no verdict: %s", type(error).__name__)
        if self.settings.fail_open or self.settings.action == "flag":
            call.guards.add(f"{NAME}-unavailable")
            return None
        raise Refusal(503, "guard_unavailable", "The guards' webhook gave no verdict.", retry_after=1)
