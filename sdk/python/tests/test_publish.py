import asyncio
import pickle
import queue
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta, timezone

import pytest
from conftest import PATIENCE, fill, set_policy, stored, take

import sluicemq


def test_a_message_arrives_with_its_fields(c, name):
    due = datetime.now(timezone.utc) + timedelta(milliseconds=100)
    receipt = c.publish(name, "héllo", key="k\udcff", headers={"a": "b"}, priority=0, at=due, ttl=600, dedup_id="d")
    assert c.publish(name, b"", dedup_id="d") == (receipt.id, True)
    (m,) = take(c, name, 1)
    assert datetime.now(timezone.utc) >= due
    assert (m.id, m.queue, m.text, m.key, m.headers, m.priority) == (
        receipt.id,
        name,
        "héllo",
        "k\udcff",
        {"a": "b"},
        0,
    )
    assert m.expires - m.published == timedelta(minutes=10)


@pytest.mark.parametrize(
    ("body", "options", "error"),
    [
        ({"a": 1}, {}, TypeError),
        (5, {}, TypeError),
        (b"", {"key": 5}, TypeError),
        (b"", {"key": "\ud800"}, sluicemq.BadRequestError),
        (b"", {"headers": {"n": 1}}, TypeError),
        (b"", {"headers": {str(n): "" for n in range(1025)}}, sluicemq.TooLargeError),
        (b"", {"priority": 10}, sluicemq.BadRequestError),
        (b"", {"delay": -1}, sluicemq.BadRequestError),
        (b"", {"delay": float("nan")}, sluicemq.BadRequestError),
        (b"", {"at": datetime.fromisoformat("2100-01-01")}, sluicemq.BadRequestError),
        (b"", {"at": datetime(2100, 1, 1, tzinfo=timezone.utc), "ttl": 1}, sluicemq.BadRequestError),
        (b"", {"ttl": 0}, sluicemq.BadRequestError),
        (b"", {"ttl": timedelta(0)}, sluicemq.BadRequestError),
        (b"", {"when_full": "drop"}, sluicemq.BadRequestError),
        (b"", {"dealy": 1}, TypeError),
        pytest.param(bytes(5 << 20), {}, sluicemq.TooLargeError, id="large"),
    ],
)
def test_a_bad_message_is_refused_at_the_call(c, name, body, options, error):
    c.publish(name, b"")
    with pytest.raises(error):
        c.publish_async(name, body, **options)


def test_pipelined_publishes_keep_their_order_and_copy_their_bodies(c, name):
    def publish(thread):
        buffer, confirms = bytearray(1000), []
        for n in range(1000):
            buffer[:4] = n.to_bytes(4, "big")
            confirms.append(c.publish_async(name, buffer, headers={"thread": thread}))
        return [confirm.result().id for confirm in confirms]

    with ThreadPoolExecutor() as pool:
        assert all(ids == sorted(set(ids)) for ids in pool.map(publish, "abc"))
    messages = take(c, name, 3000)
    for thread in "abc":
        assert [int.from_bytes(m.body[:4], "big") for m in messages if m.headers["thread"] == thread] == [*range(1000)]


def test_a_full_queue_bounds_what_a_pipelining_caller_buffers(c, name):
    kept = fill(c, name)
    confirms = []
    with pytest.raises((sluicemq.FullError, sluicemq.TimedOutError)):
        for _ in range(1000):
            confirms.append(c.publish_async(name, bytes(64 << 10), timeout=0.3))
    assert len(confirms) < 100
    set_policy(c, queues={name: {"store_limit": "100MiB"}})
    assert stored(c, name) >= kept
    errors = [confirm.exception() for confirm in confirms]
    assert stored(c, name) == kept + errors.count(None)
    if any(errors):  # It was posted before the window was seen to be full, and its timeout passed too.
        with pytest.raises(sluicemq.SluiceError):
            c.flush()


def test_a_refusal_that_nobody_waited_for_is_told(node, name):
    errors, done = queue.SimpleQueue(), queue.SimpleQueue()
    with sluicemq.connect(node.ip, on_error=errors.put) as c:
        fill(c, name)
        c.publish_async(name, bytes(1000), when_full="fail").add_done_callback(done.put)
        error = done.get(timeout=PATIENCE).exception()
        copy = pickle.loads(pickle.dumps(error))
        assert (type(copy), copy.code, copy.limit) == (sluicemq.FullError, "queue_full", name)
        with pytest.raises(sluicemq.FullError):
            c.flush()
        c.flush()

        assert c.publish("not..a name>", b"", non_persistent=True).id == 0
        assert errors.get(timeout=PATIENCE).code == "bad_request"
        with pytest.raises(sluicemq.BadRequestError):
            c.close()


def test_cancelling_a_task_withdraws_its_publish(node, c, name):
    kept = fill(c, name)

    async def main():
        blocked = asyncio.Queue()
        async with sluicemq.aio.connect(node.ip, on_blocked=lambda *cause: blocked.put_nowait(cause)) as client:
            task = asyncio.create_task(client.publish(name, bytes(1000)))
            to, cause = await blocked.get()
            assert (to, cause.code) == (name, "queue_full")
            task.cancel()
            await asyncio.wait([task])
            await client.flush()
            set_policy(c, queues={name: {"store_limit": "1MiB"}})
            confirms = [await client.publish_async(name, b"") for _ in range(2)]
            assert len(set(await asyncio.gather(*confirms))) == 2

    asyncio.run(main())
    assert stored(c, name) == kept + 2


def test_a_transaction_takes_effect_whole_or_not_at_all(c, name):
    with pytest.raises(KeyError), c.transaction() as tx:
        tx.publish(name, "rolled back")
        raise KeyError
    c.publish(name, "order")

    def ship(message):
        with c.transaction() as tx:
            tx.publish(name + ".a", message.body)
            tx.publish(name + ".b", message.body, key="k")
            tx.ack(message)
        raise RuntimeError("too late to matter")

    c.consume(name, ship, max_messages=1)
    assert [take(c, name + end, 1)[0].text for end in (".a", ".b")] == ["order", "order"]
    assert stored(c, name) == 0


def test_a_transaction_cannot_be_used_after_its_block(node, c, name):
    c.publish(name, b"")
    (message,) = take(c, name, 1)
    with c.transaction() as committed:
        committed.publish(name, b"")
    with pytest.raises(KeyError), c.transaction() as rolled_back:
        raise KeyError

    async def main():
        async with sluicemq.aio.connect(node.ip) as client, client.transaction() as tx:
            pass
        for use in (tx.commit, tx.__aenter__):
            with pytest.raises(RuntimeError, match="block has ended"):
                await use()
        return tx

    for tx in (committed, rolled_back, asyncio.run(main())):
        with pytest.raises(RuntimeError, match="block has ended"):
            tx.publish(name, b"")
        with pytest.raises(RuntimeError, match="block has ended"):
            tx.ack(message)
    for use in (committed.commit, committed.__enter__):
        with pytest.raises(RuntimeError, match="block has ended"):
            use()
