"""Send this process's spans over OTLP, if the standard variables name an endpoint."""

import logging
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from socket import socket

from locum.contract.errors import InvalidEstate
from locum.launch.apps import build_app, now_or_later
from locum.launch.layout import Layout, listen
from locum.launch.servers import Listener, Servers
from locum.service.database import Database

log = logging.getLogger(__name__)


def export_traces(service: str) -> None:
    endpoint = os.environ.get("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") or os.environ.get("OTEL_EXPORTER_OTLP_ENDPOINT")
    if not endpoint or os.environ.get("OTEL_TRACES_EXPORTER") == "none":
        return
    if os.environ.get("OTEL_EXPORTER_OTLP_PROTOCOL", "http/protobuf") != "http/protobuf":
        raise InvalidEstate("Traces are sent as http/protobuf; set OTEL_EXPORTER_OTLP_PROTOCOL to that.")
    # The SDK takes a while to import, and most processes do not need it.
    from opentelemetry import trace
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    from locum.service.app import VERSION

    class Discreet(BatchSpanProcessor):
        def on_end(self, span: ReadableSpan) -> None:
            """Libraries put an exception's text in events and in the status, and that can hold a record's."""
            kept = ("name", "context", "parent", "resource", "attributes", "links", "kind", "start_time", "end_time")
            parts = {name: getattr(span, name) for name in (*kept, "instrumentation_scope")}
            super().on_end(ReadableSpan(**parts, status=trace.Status(span.status.status_code)))

    named = {"service.name": os.environ.get("OTEL_SERVICE_NAME") or service, "service.version": VERSION}
    provider = TracerProvider(resource=Resource.create(named))
    provider.add_span_processor(Discreet(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)


@contextmanager
def serving(
    layout: Layout,
    sockets: Mapping[str, socket],
    *,
    certificate: Path | None = None,
    drain_seconds: float | None = None,
) -> Iterator[Callable[[], None]]:
    """Yields a check, which raises if a service has stopped."""
    with ExitStack() as stack:
        listeners = {}
        for name, each in sockets.items():
            setup, location = layout.setup(name, alone=len(sockets) == 1), layout.database_of(name)
            database = stack.enter_context(closing(Database(location))) if location else None
            if database:
                log.info("%s keeps its state in %s", name, database.name)
            app = now_or_later(name, database, partial(build_app, layout.file, setup, database))
            listeners[name] = Listener(app, each, layout.addresses[name].prefix, certificate)
        yield stack.enter_context(Servers(listeners, drain_seconds)).check


@contextmanager
def run_together(layout: Layout, *, publish: bool = True) -> Iterator[Callable[[], None]]:
    with ExitStack() as stack:
        sockets = {name: stack.enter_context(listen(name, port)) for name, port in layout.ports.items()}
        check = stack.enter_context(serving(layout, sockets))
        if publish:
            layout.home.publish(layout.record(dict.fromkeys(sockets, os.getpid())))
        yield check
