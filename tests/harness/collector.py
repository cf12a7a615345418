"""A receiver of traces over OTLP."""

from contextlib import contextmanager
from dataclasses import dataclass

from fastapi import FastAPI, Request
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from harness.servers import served


@dataclass
class Span:
    service: str
    name: str
    trace: str
    id: str
    parent: str
    attributes: dict
    whole: str


def values(attributes):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in attributes}


@contextmanager
def collector():
    """Yields the variables that send spans here, and the list that they arrive in."""
    app, spans = FastAPI(), []

    @app.post("/v1/traces")
    async def receive(request: Request):
        for sent in ExportTraceServiceRequest.FromString(await request.body()).resource_spans:
            service = values(sent.resource.attributes)["service.name"]
            for span in (span for scope in sent.scope_spans for span in scope.spans):
                ids = (each.hex() for each in (span.trace_id, span.span_id, span.parent_span_id))
                spans.append(Span(service, span.name, *ids, values(span.attributes), str(span)))

    with served(lambda _url: app) as url:
        yield {"OTEL_EXPORTER_OTLP_ENDPOINT": url, "OTEL_BSP_SCHEDULE_DELAY": "1000"}, spans
