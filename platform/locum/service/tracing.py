"""Spans, by OpenTelemetry's conventions for generative AI. Until an exporter is set up, they cost next to nothing."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.trace import INVALID_SPAN, Span, SpanKind, StatusCode

from locum.contract.errors import LocumError
from locum.service.redaction import without_tokens

CONTENT_VARIABLE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"

Attributes = Mapping[str, str | int | float | bool | None]

_tracer = trace.get_tracer("locum")


def is_on() -> bool:
    return not isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider)


@contextmanager
def span(
    name: str, attributes: Attributes, kind: SpanKind = SpanKind.INTERNAL, parent: Context | None = None
) -> Iterator[Span]:
    """A failure is recorded by its code, and never by its text."""
    if not is_on():
        yield INVALID_SPAN
        return
    with _tracer.start_as_current_span(
        name, parent, kind, _given(attributes), record_exception=False, set_status_on_exception=False
    ) as current:
        try:
            yield current
        except Exception as error:
            fail(current, error.code if isinstance(error, LocumError) else type(error).__name__)
            raise


def operation(name: str, target: str, attributes: Attributes) -> tuple[str, Attributes]:
    """The name and attributes of a span for one of the conventions' operations."""
    return f"{name} {target}", {"gen_ai.operation.name": name, "gen_ai.provider.name": "locum", **attributes}


def note(current: Span, attributes: Attributes) -> None:
    if current.is_recording():
        current.set_attributes(_given(attributes))


def fail(current: Span, code: str) -> None:
    current.set_attribute("error.type", code)
    current.set_status(StatusCode.ERROR)


def wants_content(current: Span) -> bool:
    return current.is_recording() and os.environ.get(CONTENT_VARIABLE, "").lower() in ("true", "span_only")


def note_messages(current: Span, asked: list[tuple[str, str]], answered: list[str]) -> None:
    """`asked` holds each message's role and text. Nothing is recorded unless the operator has opted in."""
    if wants_content(current):
        replies = [_message("assistant", text) | {"finish_reason": "stop"} for text in answered]
        current.set_attribute("gen_ai.input.messages", json.dumps([_message(*each) for each in asked]))
        current.set_attribute("gen_ai.output.messages", json.dumps(replies))


def _message(role: str, text: str) -> dict[str, object]:
    return {"role": role, "parts": [{"type": "text", "content": without_tokens(text)}]}


def _given(attributes: Attributes) -> dict[str, str | int | float | bool]:
    return {name: value for name, value in attributes.items() if value is not None}
