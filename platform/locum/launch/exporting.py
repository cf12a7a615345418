"""Send this process's spans over OTLP, if the standard variables name an endpoint."""

import os

from locum.contract.errors import InvalidEstate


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
