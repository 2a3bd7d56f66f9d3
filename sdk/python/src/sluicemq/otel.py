"""Spans for publishes and handlers. It needs the extra `otel`.

client = sluicemq.connect(servers, tracing=sluicemq.otel.OpenTelemetry())
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from . import trace as carrier
from ._message import Message, Snooze
from .errors import SluiceError
from .trace import EndSpan, TraceContext, Tracing, _context_in, _Scope, current_trace, inject

__all__ = ["OpenTelemetry"]

_w3c = TraceContextTextMapPropagator()
_shared: ContextVar[TraceContext | None] = ContextVar("sluicemq.otel", default=None)
"""The carried context that OpenTelemetry knows of too, and which so yields to the spans that are opened inside it."""


@contextmanager
def _share(context: TraceContext | None) -> Iterator[None]:
    token = _shared.set(context)
    try:
        with _Scope(context):
            yield
    finally:
        _shared.reset(token)


@contextmanager
def _enter(context: TraceContext | None) -> Iterator[None]:
    with trace.use_span(trace.get_current_span(_parent(context))) if context else nullcontext(), _share(context):
        yield


carrier._enter = _enter


class OpenTelemetry(Tracing):
    """Makes a publish the span `send QUEUE`, and each run of a handler its child `process SOURCE`."""

    def __init__(self, tracer_provider: trace.TracerProvider | None = None) -> None:
        self._tracer = trace.get_tracer("sluicemq", tracer_provider=tracer_provider)

    def send(self, queue: str, headers: dict[str, str]) -> EndSpan:
        carried = current_trace()
        parent = _parent(carried) if carried and carried is not _shared.get() else None
        span = self._tracer.start_span(f"send {queue}", parent, trace.SpanKind.PRODUCER, _attributes("send", queue))
        inject(_context_of(span) or carried, headers)

        def end(message_id: int | None, error: BaseException | None) -> None:
            if message_id:
                span.set_attribute("messaging.message.id", str(message_id))
            if error:
                _fail(span, error)
            span.end()

        return end

    @contextmanager
    def process(self, source: str, message: Message) -> Iterator[None]:
        carried = _context_in(message.headers)
        attributes = _attributes("process", source) | {"messaging.message.id": str(message.id)}
        with (
            self._tracer.start_as_current_span(
                f"process {source}",
                _parent(carried),
                trace.SpanKind.CONSUMER,
                attributes,
                record_exception=False,
                set_status_on_exception=False,
            ) as span,
            _share(_context_of(span) or carried),
        ):
            try:
                yield
            except Exception as error:
                if not isinstance(error, Snooze):
                    _fail(span, error)
                raise


def _attributes(operation: str, queue: str) -> dict[str, str]:
    return {
        "messaging.system": "sluice",
        "messaging.operation.name": operation,
        "messaging.operation.type": operation,
        "messaging.destination.name": queue,
    }


def _parent(carried: TraceContext | None) -> Context:
    return _w3c.extract({name: value for name, value in carried._asdict().items() if value} if carried else {})


def _context_of(span: trace.Span) -> TraceContext | None:
    headers: dict[str, str] = {}
    _w3c.inject(headers, trace.set_span_in_context(span))
    return _context_in(headers)


def _fail(span: trace.Span, error: BaseException) -> None:
    span.record_exception(error)
    span.set_attribute("error.type", error.code if isinstance(error, SluiceError) else type(error).__qualname__)
    span.set_status(trace.StatusCode.ERROR, str(error))
