"""What no real node does: answers that would cost memory, a tiny max_requests, shedding and lasting nonsense."""

import socketserver
import threading
import tracemalloc
from contextlib import contextmanager, suppress

import msgpack
import pytest
from conftest import PATIENCE

import sluicemq
from sluicemq import _wire

WELCOME = {"op": "welcome", "version": 1, "heartbeat_ms": 5000, "window": 1 << 20}


@contextmanager
def mock(answer, **welcome):
    """Serve connections with a function from a frame to the frames that follow it."""

    class Peer(socketserver.StreamRequestHandler):
        def handle(self):
            with suppress(OSError):
                while length := self.rfile.read(4):
                    frame = msgpack.unpackb(self.rfile.read(int.from_bytes(length, "big")))
                    for reply in [WELCOME | welcome] if frame["op"] == "hello" else answer(frame):
                        payload = msgpack.packb(reply)
                        self.wfile.write(len(payload).to_bytes(4, "big") + payload)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Peer) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


@pytest.mark.parametrize("field", ["headers", "later"])
@pytest.mark.parametrize(
    "value",
    [
        pytest.param(b"\xdc\x40\x00" * 500 + bytes(20_000), id="nested claims"),
        pytest.param(b"\xdc\x40\x00" + (b"\xdc\x00\x10" + b"\x80" * 16) * 0x4000, id="many containers"),
        pytest.param(b"\xdd\x7f\xff\xff\xff", id="huge array"),
    ],
)
def test_a_frame_costs_about_its_own_size(field, value):
    payload = b"\x82" + b"".join(map(msgpack.packb, ("op", "deliver", field))) + value
    tracemalloc.start()
    with suppress(_wire.MalformedError):
        assert _wire.decode(payload) == {"op": "deliver"}
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2 * len(payload) + (256 << 10)


def test_other_spellings_of_a_value_are_read():
    frame = {b"op": b"deliver", "tag": 7.0, "body": "text", "key": b"\xff", "headers": {b"a": b"\xfe"}, "to": None}
    read = {"op": "deliver", "tag": 7, "body": b"text", "key": "\udcff", "headers": {"a": "\udcfe"}}
    assert _wire.decode(msgpack.packb(frame)) == read


def test_a_node_that_always_answers_nonsense_hangs_no_call():
    with mock(lambda frame: [{"op": "reply", "id": "nonsense"}] if frame["op"] != "cancel" else []) as address:
        for call in (lambda c: c.publish("q", b""), lambda c: c.acquire("q"), lambda c: c.request("GET", "/")):
            with sluicemq.connect(address, wait=False, give_up_after=0.3) as c, pytest.raises(sluicemq.SluiceError):
                call(c)


def test_max_requests_is_kept():
    unanswered, most = [], []

    def answer(frame):
        if frame["op"] == "publish":
            unanswered.append({"op": "reply", "id": frame["id"], "message_id": 1})
            most.append(len(unanswered))
        if frame["op"] != "ping":
            return []
        replies, unanswered[:] = [{"op": "pong"}, *unanswered], []
        return replies

    with mock(answer, max_requests=4, heartbeat_ms=100) as address, sluicemq.connect(address) as c:
        for n in range(9):
            c.publish_async(f"q{n}", b"")
    assert len(most) >= 9 and max(most) <= 4


def test_publishes_that_are_shed_are_sent_again_in_order():
    accepted, shed = [], set()

    def answer(frame):
        if frame["op"] != "publish":
            return [{"op": "pong"}]
        if frame["seq"] != len(accepted) + 1 or (frame["seq"] % 7 == 0 and frame["seq"] not in shed):
            shed.add(len(accepted) + 1)
            return [{"op": "reply", "id": frame["id"], "code": "overloaded", "retry_after_ms": 1}]
        accepted.append(frame["body"][0])
        return [{"op": "reply", "id": frame["id"], "message_id": frame["seq"]}]

    with mock(answer) as address, sluicemq.connect(address) as c:
        confirms = [c.publish_async("q", bytes([n])) for n in range(1, 31)]
        assert [confirm.result(PATIENCE).id for confirm in confirms] == accepted == [*range(1, 31)]
    assert shed
