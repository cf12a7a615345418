"""Time each request for `/metrics`, and give it a span."""

import time
from contextlib import nullcontext

from opentelemetry.trace import NonRecordingSpan, SpanContext, SpanKind, use_span
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator
from prometheus_client import CollectorRegistry, Histogram
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from locum.service import tracing
from locum.service.logs import current_service, current_turn

BUCKETS = (0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 120)
PROBES = ("/healthz", "/readyz", "/metrics")

_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE")
_UNTRACED = (*PROBES, "/v1/approvals/sweep")
# So that the calls which a probe makes are not traced either.
_UNSAMPLED = NonRecordingSpan(SpanContext(1, 1, is_remote=False))
_PROPAGATOR = TraceContextTextMapPropagator()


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
        if not tracing.is_on() or scope["path"].endswith(_UNTRACED):
            with use_span(_UNSAMPLED) if tracing.is_on() else nullcontext():
                await self._timed(scope, receive, send)
            return None
        method, parent = scope["method"] if scope["method"] in _METHODS else "HTTP", Headers(scope=scope)
        attributes = {"http.request.method": method, "locum.service": self._service}
        with tracing.span(method, attributes, SpanKind.SERVER, _PROPAGATOR.extract(parent)) as span:
            try:
                status = await self._timed(scope, receive, send)
            finally:
                span.update_name(f"{method} {_route(scope)}")
                tracing.note(span, {"http.route": _route(scope), "locum.turn.id": current_turn.get()})
            span.set_attribute("http.response.status_code", status)
            return tracing.fail(span, str(status)) if status >= 500 else None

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
