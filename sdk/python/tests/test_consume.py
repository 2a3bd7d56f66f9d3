import asyncio
import contextvars
import queue
import sys
import threading
import time

import pytest
from conftest import PATIENCE, set_policy, stored, take

import sluicemq


def publish(c, name, n):
    for i in range(n):
        c.publish_async(name, str(i))
    c.flush()


def test_a_range_grows_to_its_top_and_starts_no_more_than_are_wanted(c, name):
    publish(c, name, 20)
    together, seen = threading.Barrier(8, timeout=PATIENCE), []

    def handle(message):
        seen.append(message.text)
        together.wait()

    c.consume(name, handle, concurrency=(1, 8), max_messages=16)
    assert len(set(seen)) == len(seen) == 16
    assert stored(c, name) == 4


def test_a_handler_that_burns_cpu_keeps_its_lease(c, name):
    set_policy(c, queues={name: {"ack_timeout": "2s"}})
    publish(c, name, 1)
    attempts = []

    def burn(message):
        attempts.append(message.attempt)
        end = time.monotonic() + 2.5
        while time.monotonic() < end:
            pass

    c.consume(name, burn, max_messages=1)
    assert (attempts, stored(c, name)) == ([1], 0)


def test_what_a_handler_raises_or_returns_chooses_the_verdict(c, name):
    set_policy(c, queues={name: {"backoff": "1ms"}})
    publish(c, name, 1)
    attempts = []

    def handle(message):
        attempts.append(message.attempt)
        match len(attempts):
            case 1:
                return sluicemq.Snooze(0.001)
            case 2:
                raise sluicemq.SnoozeKey(0.001)
            case 3:
                raise ValueError("\ud800" * 5000)
        raise sluicemq.Hopeless from KeyError("shop")

    with c.start_consumer(name, handle):
        (dead,) = take(c, name + ".dead", 1)
    assert (attempts, dead.origin, dead.reason) == ([1, 1, 1, 2], name, "KeyError: 'shop'")


def test_manual_acks(c, name):
    publish(c, name, 4)
    held = queue.SimpleQueue()
    with c.start_consumer(name, held.put, manual_ack=True):
        first, second, third, fourth = (held.get(timeout=PATIENCE) for _ in range(4))
        second.ack_through().result()
        with pytest.raises(sluicemq.LeaseExpiredError):
            first.ack().result()
        third.nack().result()
        again = held.get(timeout=PATIENCE)
        assert (again.id, again.attempt) == (third.id, 1)
        again.ack().result()
    with pytest.raises(sluicemq.LeaseExpiredError):
        fourth.ack().result()
    assert stored(c, name) == 1


def test_topics_and_durable_subscriptions(c, name):
    with c.start_consumer(name + ".>", print, durable="audit") as consumer:
        consumer.wait_ready()
    live = []
    with c.start_consumer(name + ".*", live.append, topic=True, max_messages=1) as consumer:
        consumer.wait_ready()
        c.publish(name + ".eu", "news", topic=True)
        consumer.wait(PATIENCE)
    assert [(m.text, m.topic) for m in live + take(c, name + ".>", 1, durable="audit")] == [("news", True)] * 2
    c.unsubscribe(name + ".>", "audit")
    with pytest.raises(sluicemq.NotFoundError):
        c.unsubscribe(name + ".>", "audit")


def test_a_refused_consumer_raises(c):
    with pytest.raises(sluicemq.BadRequestError):
        c.consume("not..a name", print)
    with pytest.raises(sluicemq.BadRequestError, match="lower first"):
        c.consume("q", print, concurrency=(2, 1))


def test_work_that_never_ran_is_not_acked(node, c, name):
    publish(c, name, 1)

    async def asynchronous(message):
        pytest.fail("it ran")

    def generator(message):
        yield

    for handler in (asynchronous, lambda m: asynchronous(m), generator):
        with pytest.raises(TypeError, match="sluicemq.aio"):
            c.consume(name, handler)

    async def main():
        async with sluicemq.aio.connect(node.ip) as client:
            await client.consume(name, lambda _: None)

    with pytest.raises(TypeError, match="async function"):
        asyncio.run(main())
    assert take(c, name, 1)[0].attempt == 1


def test_exit_in_a_handler_ends_consume(c, name):
    publish(c, name, 1)
    with pytest.raises(SystemExit):
        c.consume(name, lambda _: sys.exit(3))
    assert stored(c, name) == 1


def test_a_stuck_handler_holds_up_a_stop_only_for_the_grace(c, name):
    publish(c, name, 1)
    started, unstick = threading.Event(), threading.Event()
    with c.start_consumer(name, lambda _: (started.set(), unstick.wait()), shutdown_grace=0.05):
        assert started.wait(PATIENCE)
    assert take(c, name, 1)[0].attempt == 1
    unstick.set()


def test_each_handler_starts_from_the_context_of_consume(c, name):
    variable, seen = contextvars.ContextVar("variable"), []
    variable.set("outer")
    publish(c, name, 2)
    c.consume(name, lambda _: (seen.append(variable.get()), variable.set("inner")), max_messages=2)
    assert seen == ["outer", "outer"]


@pytest.mark.parametrize("cancels", [1, 2])
def test_one_cancellation_lets_a_handler_finish_and_two_do_not(node, c, name, cancels):
    publish(c, name, 3)

    async def main():
        started, finish = asyncio.Event(), asyncio.Event()

        async def handle(message):
            started.set()
            await finish.wait()
            await client.publish(name + ".out", message.body)

        async with sluicemq.aio.connect(node.ip) as client:
            task = asyncio.create_task(client.consume(name, handle))
            await started.wait()
            for _ in range(cancels):
                task.cancel()
                await client.flush()
            if cancels == 1:
                finish.set()
            with pytest.raises(asyncio.CancelledError):
                await task
        assert len(asyncio.all_tasks()) == 1

    asyncio.run(main())
    assert stored(c, name) == 1 + cancels
    assert {m.attempt for m in take(c, name, 1 + cancels)} == {1}


def test_a_cancellation_inside_a_handler_is_its_failure(node, c, name):
    set_policy(c, queues={name: {"backoff": "1ms"}})
    publish(c, name, 1)
    attempts = []

    async def handle(message):
        attempts.append(message.attempt)
        if message.attempt == 1:
            raise asyncio.CancelledError

    async def main():
        async with sluicemq.aio.connect(node.ip) as client:
            await client.consume(name, handle, max_messages=1)

    asyncio.run(main())
    assert attempts == [1, 2]


def test_a_loop_that_ends_hands_its_messages_back(node, c, name):
    publish(c, name, 1)
    client = sluicemq.aio.connect(node.ip, wait=False)

    async def main():
        started = asyncio.Event()

        async def handle(message):
            started.set()
            await asyncio.Event().wait()

        client.start_consumer(name, handle)
        await started.wait()

    asyncio.run(main())
    assert take(c, name, 1)[0].attempt == 1
    asyncio.run(client.close())
