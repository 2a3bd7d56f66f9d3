import asyncio

import pytest
from conftest import set_policy, take
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import NoOpTracerProvider, SpanKind, StatusCode

import sluicemq
from sluicemq.otel import OpenTelemetry

TRACE = "0af7651916cd43dd8448eb211c80319c"
PARENT = f"00-{TRACE}-b7ad6b7169203331-01"


@pytest.mark.parametrize(
    ("parent", "state", "current"),
    [
        (PARENT, "a=b", (PARENT, "a=b")),
        (PARENT, "a=" + "é" * 256, (PARENT, "")),
        ("01" + PARENT[2:] + "-later", None, ("01" + PARENT[2:] + "-later", "")),
        (PARENT + "-later", "a=b", None),
        (PARENT + "\n", "a=b", None),
        ("ff" + PARENT[2:], "a=b", None),
        (PARENT.replace(TRACE, "0" * 32), "a=b", None),
        (PARENT.upper(), "a=b", None),
    ],
)
def test_only_a_valid_context_is_passed_on(parent, state, current):
    with sluicemq.trace.extract({"traceparent": parent, "tracestate": state}):
        assert sluicemq.current_trace() == current
    assert sluicemq.current_trace() is None
    if current == (parent, state or ""):
        with sluicemq.use_trace(parent, state):
            assert sluicemq.current_trace() == current
    else:
        with pytest.raises(sluicemq.BadRequestError, match="extract"):
            sluicemq.use_trace(parent, state)


@pytest.mark.parametrize("options", [{}, {"tracing": OpenTelemetry(NoOpTracerProvider())}])
def test_a_handler_passes_on_the_context_of_its_own_message(node, c, name, options):
    async def main():
        async with sluicemq.aio.connect(node.ip, **options) as client:
            with sluicemq.use_trace(PARENT, "a=b"):
                await client.publish(name, "traced")
            await client.publish(name, "plain")
            await client.consume(name, lambda m: client.publish(name + ".out", m.body), max_messages=2)

    asyncio.run(main())
    assert [m.headers for m in take(c, name + ".out", 2)] == [{"traceparent": PARENT, "tracestate": "a=b"}, {}]


def test_spans_form_one_trace(node, c, name):
    set_policy(c, queues={name: {"backoff": "1ms"}})
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    errors = [sluicemq.Snooze(0.001), OSError("down")]

    def handle(message):
        if errors:
            raise errors.pop(0)
        with provider.get_tracer("shop").start_as_current_span("work"), client.transaction() as tx:
            tx.publish(name + ".out", b"")

    with sluicemq.connect(node.ip, tracing=OpenTelemetry(provider)) as client:
        with sluicemq.use_trace(PARENT):
            confirm = client.publish_async(name, b"")
        client.consume(name, handle, max_messages=1)
        with pytest.raises(sluicemq.BadRequestError):
            client.publish("not..valid", b"")

    spans = sorted(exporter.get_finished_spans(), key=lambda span: span.start_time)
    send, snoozed, failed, done, work, send_on, refused = spans
    assert (send.name, send.kind, f"{send.context.trace_id:032x}") == (f"send {name}", SpanKind.PRODUCER, TRACE)
    assert send.attributes["messaging.message.id"] == str(confirm.result().id)
    assert (done.name, done.kind) == (f"process {name}", SpanKind.CONSUMER)
    assert done.attributes["messaging.system"] == "sluice"
    for child, parent in ((snoozed, send), (failed, send), (done, send), (work, done), (send_on, work)):
        assert child.parent.span_id == parent.context.span_id
    assert [span for span in spans if span.status.status_code == StatusCode.ERROR] == [failed, refused]
    assert f"{send_on.context.span_id:016x}" in take(c, name + ".out", 1)[0].headers["traceparent"]


def test_the_innermost_context_is_the_parent_and_a_handler_is_named_for_its_source(node, name):
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    span = provider.get_tracer("shop").start_as_current_span
    with sluicemq.connect(node.ip, tracing=OpenTelemetry(provider)) as c:
        with sluicemq.use_trace(PARENT), span("inner"):
            c.publish(name + ".a", b"")
        with span("outer"), sluicemq.use_trace(PARENT):
            c.publish(name + ".b", b"")
        take(c, name + ".>", 1)
    spans = {span.name: span for span in exporter.get_finished_spans()}
    assert spans[f"send {name}.a"].parent.span_id == spans["inner"].context.span_id
    for child in ("inner", f"send {name}.b"):
        assert f"{TRACE}-{spans[child].parent.span_id:016x}" in PARENT
    assert f"process {name}.>" in spans
