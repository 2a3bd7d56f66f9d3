"""STOMP scenarios. Arguments: HOST:PORT twice, the second for queues that refuse when full."""

import json
import queue
import socket
import sys
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import stomp

PATIENCE, QUIET = 30, 0.4
SCENARIOS = []


def scenario(function):
    SCENARIOS.append(function)
    return function


class Client(stomp.ConnectionListener):
    def __init__(self, version=stomp.Connection12, headers=None, server=sys.argv[1], **options):
        host, port = server.rsplit(":", 1)
        self.messages, self.answers = queue.Queue(), queue.Queue()
        self.beats, self.receipts = 0, count()
        self.conn = version([(host, int(port))], auto_decode=False, auto_content_length=False, **options)
        self.conn.set_listener("", self)
        self.conn.connect(wait=True, headers=headers)

    def on_message(self, frame):
        self.messages.put(frame)

    def on_receipt(self, frame):
        self.answers.put(frame)

    on_error = on_receipt

    def on_heartbeat(self):
        self.beats += 1

    def ask(self, command, headers, body=""):
        receipt = str(next(self.receipts))
        self.conn.send_frame(command, {**headers, "receipt": receipt}, body)
        return receipt

    def answer(self, command, headers, body=""):
        receipt = self.ask(command, headers, body)
        frame = self.answers.get(timeout=PATIENCE)
        assert frame.headers.get("receipt-id") == receipt, frame
        return frame

    def do(self, command, headers, body=""):
        frame = self.answer(command, headers, body)
        assert frame.cmd == "RECEIPT", frame.headers

    def send(self, destination, *bodies, **headers):
        for body in bodies:
            self.do("SEND", {"destination": destination, **headers}, body)

    def subscribe(self, destination, **headers):
        self.do("SUBSCRIBE", {"destination": destination, "id": "s", **headers})
        return self

    def next(self):
        return self.messages.get(timeout=PATIENCE)

    def expect(self, *bodies):
        frames = [self.next() for _ in bodies]
        assert [f.body for f in frames] == [b.encode() for b in bodies], [f.body for f in frames]
        return [f.headers for f in frames]

    def expect_nothing(self):
        time.sleep(QUIET)
        assert self.messages.empty(), self.messages.get()

    def leave(self):
        self.do("DISCONNECT", {})


def acks_cumulatively(name, version, ack):
    client = Client(version).subscribe(f"/queue/{name}", ack="client")
    client.send(f"/queue/{name}", "a", "b", "c")
    client.do("ACK", ack(client.expect("a", "b", "c")[1]))
    client.leave()
    other = Client(version).subscribe(f"/queue/{name}")
    assert other.expect("c")[0]["redelivered"] == "true"
    other.expect_nothing()


@scenario
def version_1_0_acks_by_message_id(name):
    acks_cumulatively(name, stomp.Connection10, lambda h: {"message-id": h["message-id"]})


@scenario
def version_1_1_acks_by_subscription(name):
    acks_cumulatively(name, stomp.Connection11, lambda h: {"message-id": h["message-id"], "subscription": "s"})


@scenario
def version_1_2_acks_by_ack_id(name):
    acks_cumulatively(name, stomp.Connection12, lambda h: {"id": h["ack"]})


@scenario
def auto_ack_is_final(name):
    client = Client().subscribe(f"/queue/{name}")
    client.send(f"/queue/{name}", "a", "b")
    client.expect("a", "b")
    client.leave()
    Client().subscribe(f"/queue/{name}").expect_nothing()


@scenario
def an_individual_ack_leaves_the_others(name):
    client = Client().subscribe(f"/queue/{name}", ack="client-individual")
    client.send(f"/queue/{name}", "a", "b")
    client.do("ACK", {"id": client.expect("a", "b")[1]["ack"]})
    client.do("UNSUBSCRIBE", {"id": "s"})
    client.subscribe(f"/queue/{name}").expect("a")
    client.expect_nothing()


@scenario
def nack_dead_letters_at_once(name):
    client = Client().subscribe(f"/queue/{name}", ack="client-individual")
    client.send(f"/queue/{name}", "bad", persistent="true", case=name)
    client.do("NACK", {"id": client.expect("bad")[0]["ack"]})
    dead = Client().subscribe("/queue/ActiveMQ.DLQ", selector=f"case = '{name}'").expect("bad")[0]
    assert dead["original-destination"] == f"/queue/{name}", dead


@scenario
def sends_appear_only_on_commit(name):
    client = Client().subscribe(f"/queue/{name}")
    for transaction in "kept", "undone":
        client.do("BEGIN", {"transaction": transaction})
        client.send(f"/queue/{name}", transaction, transaction=transaction)
    client.do("ABORT", {"transaction": "undone"})
    client.expect_nothing()
    client.do("COMMIT", {"transaction": "kept"})
    client.expect("kept")
    client.expect_nothing()


@scenario
def an_ack_in_a_transaction_counts_only_on_commit(name):
    client = Client().subscribe(f"/queue/{name}", ack="client-individual")
    client.send(f"/queue/{name}", "committed", "aborted")
    for headers, end in zip(client.expect("committed", "aborted"), ("COMMIT", "ABORT")):
        client.do("BEGIN", {"transaction": "t"})
        client.do("ACK", {"id": headers["ack"], "transaction": "t"})
        client.do(end, {"transaction": "t"})
    client.leave()
    Client().subscribe(f"/queue/{name}").expect("aborted")


@scenario
def headers_are_escaped_and_kept(name):
    sent = {"odd": "a:b\nc\\d é", "correlation-id": "c1", "type": "order", "priority": "7",
            "persistent": "true", "reply-to": "/topic/answers", "expires": str(int(time.time() + 600) * 1000)}
    client = Client().subscribe(f"/queue/{name}")
    client.send(f"/queue/{name}", "a", **sent)
    got = client.expect("a")[0]
    assert {key: got.get(key) for key in sent} == sent, got
    assert (got["destination"], got["subscription"]) == (f"/queue/{name}", "s"), got
    assert "content-length" not in got and "receipt" not in got, got


@scenario
def binary_bodies_arrive_whole(name):
    body = bytes(range(256)) * 400
    client = Client().subscribe(f"/queue/{name}")
    client.send(f"/queue/{name}", body, **{"content-length": len(body)})
    assert client.next().body == body


@scenario
def heart_beats_flow_both_ways(name):
    client = Client(heartbeats=(1000, 1000), heart_beat_receive_scale=20)
    deadline = time.time() + PATIENCE
    while client.beats < 4:
        assert time.time() < deadline, client.beats
        time.sleep(0.1)
    client.send(f"/queue/{name}", "still here")


@scenario
def prefetch_size_bounds_the_unacked(name):
    client = Client().subscribe(f"/queue/{name}", ack="client", **{"activemq.prefetchSize": 2})
    client.send(f"/queue/{name}", "a", "b", "c")
    first = client.expect("a", "b")[0]
    client.expect_nothing()
    client.do("ACK", {"id": first["ack"]})
    client.expect("c")


@scenario
def selectors_read_headers_as_numbers(name):
    client = Client().subscribe(f"/topic/{name}.*", selector="total > 9")
    client.send(f"/topic/{name}.eu", "small", total="2")
    client.send(f"/topic/{name}.eu", "large", total="10")
    assert client.expect("large")[0]["destination"] == f"/topic/{name}.eu"


@scenario
def a_composite_reaches_each_member(name):
    subscriber = Client().subscribe(f"/topic/{name}")
    subscriber.send(f"/queue/{name},/topic/{name}", "both")
    subscriber.expect("both")
    Client().subscribe(f"/queue/{name}").expect("both")


@scenario
def a_durable_subscription_lasts_until_unsubscribed(name):
    durable = {"activemq.subscriptionName": "audit"}
    client = Client(headers={"client-id": name}).subscribe(f"/topic/{name}", **durable)
    client.do("UNSUBSCRIBE", {"id": "s"})
    client.send(f"/topic/{name}", "while away", persistent="true")
    client.subscribe(f"/topic/{name}", **durable).expect("while away")
    client.do("UNSUBSCRIBE", {"id": "s"})
    client.send(f"/topic/{name}", "dropped", persistent="true")
    client.do("UNSUBSCRIBE", {"id": "s", **durable})
    client.subscribe(f"/topic/{name}", **durable).expect_nothing()


@scenario
def a_reply_comes_back_on_a_temporary_queue(name):
    client, server = Client().subscribe("/temp-queue/replies"), Client().subscribe(f"/queue/{name}")
    client.send(f"/queue/{name}", "question", **{"reply-to": "/temp-queue/replies"})
    reply_to = server.expect("question")[0]["reply-to"]
    assert reply_to.startswith("/remote-temp-queue/"), reply_to
    server.send(reply_to, "answer")
    assert client.expect("answer")[0]["destination"] == "/temp-queue/replies"


@scenario
def a_browser_ends_with_a_marker(name):
    client = Client()
    client.send(f"/queue/{name}", "a", "b")
    assert client.subscribe(f"/queue/{name}", browser="true").expect("a", "b", "")[2]["browser"] == "end"
    Client().subscribe(f"/queue/{name}").expect("a", "b")


@scenario
def a_scheduled_message_waits(name):
    client, start = Client().subscribe(f"/queue/{name}"), time.time()
    client.send(f"/queue/{name}", "later", AMQ_SCHEDULED_DELAY="1500", persistent="true")
    client.expect("later")
    assert time.time() - start >= 1.4


@scenario
def a_full_queue_answers_with_an_error_and_stays_connected(name):
    client = Client(server=sys.argv[2])
    answers = [client.answer("SEND", {"destination": f"/queue/fail.{name}"}, "x" * 4096).cmd for _ in range(20)]
    assert (answers[0], answers[-1]) == ("RECEIPT", "ERROR"), answers
    client.send(f"/queue/{name}", "elsewhere")


@scenario
def a_full_queue_withholds_the_receipt(name):
    client = Client()
    for _ in range(20):
        client.ask("SEND", {"destination": f"/queue/block.{name}"}, "x" * 4096)
    elsewhere, confirmed = client.ask("SEND", {"destination": f"/queue/{name}"}), set()
    while elsewhere not in confirmed:
        confirmed.add(client.answers.get(timeout=PATIENCE).headers["receipt-id"])
    time.sleep(QUIET)
    assert len(confirmed) + client.answers.qsize() < 21
    Client().subscribe(f"/queue/block.{name}").expect(*["x" * 4096] * 20)
    for _ in range(21 - len(confirmed)):
        assert client.answers.get(timeout=PATIENCE).cmd == "RECEIPT"


@scenario
def mistakes_are_answered_with_errors(name):
    client = Client()
    for command, headers in [
        ("SEND", {}),
        ("SEND", {"destination": f"/queue/{name}", "transaction": "never begun"}),
        ("COMMIT", {"transaction": "never begun"}),
        ("ACK", {"id": "never sent"}),
        ("UNSUBSCRIBE", {"id": "never made"}),
        ("SUBSCRIBE", {"destination": f"/queue/{name}", "id": "s", "selector": "a = = 1"}),
    ]:
        assert client.answer(command, headers).cmd == "ERROR", (command, headers)


@scenario
def a_careless_client_is_understood(name):
    host, port = sys.argv[1].rsplit(":", 1)
    with socket.create_connection((host, int(port)), PATIENCE) as raw:
        def exchange(frames):
            raw.sendall(frames.encode())
            answer = b""
            while not answer.endswith(b"\0\n"):
                answer += raw.recv(1) or b"closed\0\n"
            return answer.decode().split("\n")

        assert "response-id:7" in exchange("CONNECT\naccept-version:1.1\nrequest-id:7\n\n\0")
        assert "RECEIPT" in exchange(f"\0\0\nSEND\ndestination:/queue/{name}?a=b\nno colon\nreceipt:1\n\nbody\0")
        assert "no colon:" in exchange(f"SUB\ndestination:/queue/{name}\nid:s\nack: client\n\n\0")


@scenario
def a_message_that_has_expired_is_a_dead_letter(name):
    client = Client().subscribe(f"/queue/{name}")
    client.send(f"/queue/{name}", "late", expires=int(time.time() - 1) * 1000, persistent="true", case=name)
    Client().subscribe("/queue/ActiveMQ.DLQ", selector=f"case = '{name}'").expect("late")
    client.expect_nothing()


@scenario
def jms_names_set_the_same_headers(name):
    client = Client().subscribe(f"/queue/{name}")
    client.send(f"/queue/{name}", "a", JMSType="t", JMSPriority="7", JMSDeliveryMode="PERSISTENT", timestamp="1234",
                **{"correlation-id": ""})
    got = client.expect("a")[0]
    want = {"type": "t", "priority": "7", "persistent": "true", "timestamp": "1234", "correlation-id": ""}
    assert {key: got.get(key) for key in want} == want, got


@scenario
def a_durable_subscription_in_use_stays(name):
    durable = {"activemq.subscriptionName": "audit"}
    client = Client(headers={"client-id": name}).subscribe(f"/topic/{name}", **durable)
    assert client.answer("UNSUBSCRIBE", {"id": "s", **durable}).cmd == "ERROR"
    client.send(f"/topic/{name}", "still here")
    client.expect("still here")


@scenario
def a_consumer_of_higher_priority_is_served_first(name):
    low = Client().subscribe(f"/queue/{name}", ack="client")
    high = Client().subscribe(f"/queue/{name}", ack="client", **{"activemq.priority": 5})
    for body in "a", "b", "c":
        # ActiveMQ gives a subscription its prefetch after the receipt, so another connection's send could come first.
        high.send(f"/queue/{name}", body)
        high.do("ACK", {"id": high.expect(body)[0]["ack"]})
    low.expect_nothing()


@scenario
def selectors_have_the_same_results(name):
    matching = [
        "region + '-' + count = 'eu-12'", "count + 1 = 121", "/* why */ rush = TRUE", "region = FALSE", "NOT rush",
        "'eu' <> missing", "missing = absent", "count > 1 = TRUE", "region + 2.0 = 'eu2.0'", "JMSPriority / 0 > 1",
        "REGEX('^e', region)", "REPLACE(region, '(e)u', '$1$1') = 'ee'", "INLIST(SPLIT('us,eu', ','), region)",
        "'a!b' LIKE 'a!b' ESCAPE '!'",
    ]
    others = [
        "rush", "missing <> 'eu'", "region NOT BETWEEN 1 AND 2", "JMSPriority NOT IN ('1')",
        "INLIST(MAKELIST(12), count)", "INLIST(SPLIT('a,,', ','), '')",
    ]
    client = Client()
    for selector in matching + others:
        client.subscribe(f"/topic/{name}", id=selector, selector=selector)
    client.send(f"/topic/{name}", "a", region="eu", count="12", rush="True")
    assert {headers["subscription"] for headers in client.expect(*["a"] * len(matching))} == set(matching)
    client.expect_nothing()
    for selector in "a = NULL", "a + 1", "UPPER(a) = 'A'", "hyphenated_properties:a-b = 1":
        headers = {"destination": f"/topic/{name}", "id": selector, "selector": selector}
        assert client.answer("SUBSCRIBE", headers).cmd == "ERROR", selector


@scenario
def a_map_keeps_its_types_in_json(name):
    entries = [{"string": ["text", "é"]}, {"string": ["digits", 12]}, {"string": "long", "long": 2**62},
               {"string": "double", "double": 1.5}, {"string": "flag", "boolean": True}]
    client = Client().subscribe(f"/queue/{name}", transformation="jms-json")
    client.send(f"/queue/{name}", json.dumps({"map": {"entry": entries}}), transformation="jms-map-json")
    frame = client.next()
    assert frame.headers["transformation"] == "jms-map-json", frame
    assert sorted(json.loads(frame.body)["map"]["entry"], key=str) == sorted(entries, key=str), frame


@scenario
def a_failed_transformation_leaves_text_and_the_reason(name):
    client = Client().subscribe(f"/queue/{name}")
    for transformation in "jms-map-json", "jms-object-json", "jms-json":
        client.send(f"/queue/{name}", '{"order":1}', transformation=transformation)
        assert client.expect('{"order":1}')[0]["transformation-error"]


def outcome(function):
    try:
        function(function.__name__)
    except Exception:
        return traceback.format_exc().replace("\n", " ")
    return "ok"


if __name__ == "__main__":
    with ThreadPoolExecutor(4) as pool:
        for function, result in zip(SCENARIOS, pool.map(outcome, SCENARIOS)):
            print(function.__name__, result, sep="\t", flush=True)
