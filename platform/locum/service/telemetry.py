"""Spans, by OpenTelemetry's conventions for generative AI, and the timing of each request for `/metrics`."""

import json
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.trace import INVALID_SPAN, NonRecordingSpan, Span, SpanContext, SpanKind, StatusCode, use_span
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator
from prometheus_client import CollectorRegistry, Histogram
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from locum.contract.errors import LocumError
from locum.service.logs import current_service, current_turn, without_tokens

CONTENT_VARIABLE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"

Attributes = Mapping[str, str | int | float | bool | None]

_tracer = trace.get_tracer("locum")
BUCKETS = (0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 120)
PROBES = ("/healthz", "/readyz", "/metrics")

_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE")
_UNTRACED = (*PROBES, "/v1/approvals/sweep")
# So that the calls which a probe makes are not traced either.
_UNSAMPLED = NonRecordingSpan(SpanContext(1, 1, is_remote=False))
_PROPAGATOR = TraceContextTextMapPropagator()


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


class Observed:
    """A label is a route's pattern and never a path, so that no request can add a series."""

    def __init__(self, app: ASGIApp, registry: CollectorRegistry, service: str) -> None:
        self._app = app
        self._service = service
        self._seconds = Histogram(
            "locum_http_request_seconds",
            "Time to serve a request.",
            ["service", "route", "status"],
            registry=registry,
            buckets=BUCKETS,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        current_service.set(self._service)
        current_turn.set(None)
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        if not is_on() or scope["path"].endswith(_UNTRACED):
            with use_span(_UNSAMPLED) if is_on() else nullcontext():
                await self._timed(scope, receive, send)
            return None
        method, parent = scope["method"] if scope["method"] in _METHODS else "HTTP", Headers(scope=scope)
        attributes = {"http.request.method": method, "locum.service": self._service}
        with span(method, attributes, SpanKind.SERVER, _PROPAGATOR.extract(parent)) as served:
            try:
                status = await self._timed(scope, receive, send)
            finally:
                served.update_name(f"{method} {_route(scope)}")
                note(served, {"http.route": _route(scope), "locum.turn.id": current_turn.get()})
            served.set_attribute("http.response.status_code", status)
            return fail(served, str(status)) if status >= 500 else None

    async def _timed(self, scope: Scope, receive: Receive, send: Send) -> int:
        status, started = 500, time.perf_counter()

        async def noting_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, noting_status)
        finally:
            self._seconds.labels(self._service, _route(scope), str(status)).observe(time.perf_counter() - started)
        return status


def _route(scope: Scope) -> str:
    plain = (each for each in scope["app"].routes if getattr(each, "endpoint", None) is scope.get("endpoint", scope))
    return str(getattr(scope.get("route") or next(plain, None), "path", "other"))
