"""Spans, metrics and logs. All of it is free until OTEL_EXPORTER_OTLP_ENDPOINT names a collector, or a port is scraped.

A part's trace id is its inspection's id, and each frame's root span has the start of the frame's id. So any event
leads to its trace, however long it waited in an outbox.
"""

import contextlib
import json
import logging
import os
import re
import threading
import time
from collections.abc import Iterator
from contextvars import ContextVar
from datetime import UTC, datetime

from opentelemetry import metrics, trace
from opentelemetry.context import Context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from sightgate.errors import SightgateError
from sightgate.v1 import events_pb2 as pb

_FLUSH_SECONDS = 1.0
_BUCKETS = [0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60]
_IDS = re.compile(r"([0-9a-f]{32})-([0-9a-f]{16})")

_tracer, _meter = trace.get_tracer("sightgate"), metrics.get_meter("sightgate")
_propagator = TraceContextTextMapPropagator()
_root_ids: ContextVar[tuple[int, int] | None] = ContextVar("root_ids", default=None)

frames_accepted = _meter.create_counter("sightgate.frames.accepted")
frames_dropped = _meter.create_counter("sightgate.frames.dropped")
spool_bytes = _meter.create_gauge("sightgate.spool.size", "By")
decisions = _meter.create_counter("sightgate.decisions")
dead_letters = _meter.create_counter("sightgate.dead_letters")
consumer_lag = _meter.create_gauge("sightgate.consumer.lag")
outbox_depth = _meter.create_gauge("sightgate.outbox.depth")
output_backlog = _meter.create_gauge("sightgate.output.backlog")
stage_seconds = _meter.create_histogram("sightgate.stage.duration", "s", explicit_bucket_boundaries_advisory=_BUCKETS)
decision_seconds = _meter.create_histogram(
    "sightgate.decision.latency", "s", explicit_bucket_boundaries_advisory=_BUCKETS
)


def traceparent(frame: pb.Frame) -> dict[str, str]:
    """The header that leads to the frame's root span."""
    ids = f"{frame.inspection}-{frame.id[:16]}"
    return {"traceparent": f"00-{ids}-01"} if _IDS.fullmatch(ids) else {}


def trace_headers() -> dict[str, str]:
    """The header that leads to the current span."""
    headers: dict[str, str] = {}
    _propagator.inject(headers)
    return headers


@contextlib.contextmanager
def stage(name: str, frame: pb.Frame, started: float | None = None) -> Iterator[None]:
    """A span in the frame's trace, and the stage's duration. Ingest's is the root."""
    started = started or time.time()
    parent, ids = _propagator.extract(traceparent(frame), Context()), None
    if name == "ingest":
        root, parent = trace.get_current_span(parent).get_span_context(), Context()
        ids = (root.trace_id, root.span_id) if root.is_valid else None
    attributes = {"sightgate.line": frame.line, "sightgate.part": frame.part, "sightgate.view": frame.view}
    token = _root_ids.set(ids)
    span = _tracer.start_span(name, parent, attributes=attributes, start_time=int(started * 1e9))
    _root_ids.reset(token)
    with trace.use_span(span, end_on_exit=True):
        yield
    stage_seconds.record(time.time() - started, {"stage": name})


@contextlib.contextmanager
def exporting(service: str, scraped_at: tuple[str, int] | None = None) -> Iterator[bool]:
    """Over OTLP/HTTP, from background threads with bounded queues, and for Prometheus. Yields whether either is on."""
    has_collector = bool(os.environ.get("OTEL_EXPORTER_OTLP_ENDPOINT"))
    if not (has_collector or scraped_at):
        yield False
        return
    from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.exporter.prometheus import PrometheusMetricReader
    from opentelemetry.sdk.metrics import MeterProvider
    from opentelemetry.sdk.metrics.export import MetricReader, PeriodicExportingMetricReader
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor
    from opentelemetry.sdk.trace.id_generator import RandomIdGenerator
    from prometheus_client import start_http_server

    class FrameIds(RandomIdGenerator):
        def generate_trace_id(self) -> int:
            return ids[0] if (ids := _root_ids.get()) else super().generate_trace_id()

        def generate_span_id(self) -> int:
            return ids[1] if (ids := _root_ids.get()) else super().generate_span_id()

    resource = Resource.create({"service.name": service, "service.instance.id": os.urandom(6).hex()})
    spans = TracerProvider(resource=resource, id_generator=FrameIds(), shutdown_on_exit=False)
    readers: list[MetricReader] = []
    if scraped_at:
        host, port = scraped_at
        try:
            start_http_server(port, host)
        except OSError as error:
            raise SightgateError(
                f"Cannot listen on {host}:{port}: {error.strerror}. Give another --metrics-port."
            ) from error
        readers.append(PrometheusMetricReader(scope_info_enabled=False))
    if has_collector:
        spans.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        trace.set_tracer_provider(spans)
        readers.append(PeriodicExportingMetricReader(OTLPMetricExporter()))
    figures = MeterProvider(readers, resource, shutdown_on_exit=False)
    metrics.set_meter_provider(figures)
    try:
        yield True
    finally:
        # A collector that is gone must not hold up the exit.
        flushes = [threading.Thread(target=provider.shutdown, daemon=True) for provider in (spans, figures)]
        for flush in flushes:
            flush.start()
        for flush in flushes:
            flush.join(_FLUSH_SECONDS)


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        context = trace.get_current_span().get_span_context()
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(),
            "level": record.levelname,
            "logger": record.name,
            "message": record.getMessage(),
            "trace_id": f"{context.trace_id:032x}" if context.is_valid else getattr(record, "trace_id", None),
            "exception": self.formatException(record.exc_info) if record.exc_info else None,
        }
        return json.dumps({name: value for name, value in line.items() if value})
