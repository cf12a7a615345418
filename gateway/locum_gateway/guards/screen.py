"""All of an estate's guards, in one direction: the detectors, then size, then the webhook."""

import asyncio
from collections.abc import Iterator, Sequence
from typing import Any

from locum.estate.config.gateway import Direction, Guards
from locum_gateway.call import ModelCall
from locum_gateway.guards.scanner import Scanner, blocked
from locum_gateway.guards.webhook import OutsideGuard

LARGE = 100_000
"""Characters beyond which a scan moves to a thread, so that other calls go on."""

Place = tuple[Any, Any]

# Names that the protocol matches on, and media, which is no text.
_NOT_TEXT = frozenset({"role", "type", "id", "tool_call_id", "model", "finish_reason", "file_data", "format"})
_MEDIA = frozenset({"image_url", "input_audio", "audio"})


def places_of_text(value: object) -> Iterator[Place]:
    """The holder and the key of every text in a request or a message, in fields that are not known too."""
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, item in items:
        if isinstance(item, str):
            if item and key not in _NOT_TEXT:
                yield value, key
        elif key not in _MEDIA:
            yield from places_of_text(item)


class Screen:
    def __init__(self, guards: Guards, direction: Direction, webhook: OutsideGuard | None) -> None:
        size = guards.size
        self.direction = direction
        self.scanner = Scanner.of(guards, direction)
        self.size = size if size and size.action != "off" and direction in size.applies_to else None
        self.webhook = webhook if webhook and direction in webhook.settings.applies_to else None

    async def apply(self, places: Sequence[Place], call: ModelCall) -> bool:
        """Guard the texts where they stand. True if they were cut short."""
        texts = [holder[key] for holder, key in places]
        size = sum(map(len, texts))
        cleaned: Sequence[str]
        cleaned = await asyncio.to_thread(self._cleaned, texts, call) if size > LARGE else self._cleaned(texts, call)
        room = self.size.characters if self.size else size
        if cut := size > room and self.oversized(call):
            cleaned = self._shortened(cleaned, room)
        if self.webhook and texts:
            cleaned = await self.webhook.screen(cleaned, self.direction, call)
        for (holder, key), text in zip(places, cleaned, strict=True):
            holder[key] = text
        return cut

    def oversized(self, call: ModelCall) -> bool:
        """Note that the size guard matched. True if the text is to be cut."""
        call.guards.add("size")
        if self.size and self.size.action == "block":
            raise blocked("size", self.direction)
        return self.size is not None and self.size.action == "redact"

    def _cleaned(self, texts: list[str], call: ModelCall) -> list[str]:
        return [self.scanner.clean(text, call.guards) for text in texts]

    @staticmethod
    def _shortened(texts: Sequence[str], room: int) -> list[str]:
        """Cut the longest, so that a short instruction survives a long document."""
        for left, size in zip(range(len(texts), 0, -1), sorted(map(len, texts)), strict=True):
            if size * left > room:
                return [text[: room // left] for text in texts]
            room -= size
        return list(texts)
