import asyncio
import inspect
from contextlib import asynccontextmanager, contextmanager
from functools import cache

import pytest
from conftest import PATIENCE, eventually, is_free, set_policy

import sluicemq
from sluicemq import LocalConcurrency, LocalRate, rate_limited


@pytest.fixture
def single(c, name):
    """A decorator that admits one call at a time."""
    set_policy(c, quotas={name: {"algorithm": "concurrency", "limit": 1}})
    return lambda **options: rate_limited(c, name, timeout=PATIENCE, **options)


def test_a_method_is_limited_by_its_arguments_and_falls_back(c, name):
    set_policy(c, quotas={name: {"rate": "10/100h", "per": "key"}})

    class Shop:
        def busy(self, user, pages, refusal):
            return refusal.code

        @rate_limited(
            c,
            name,
            key=lambda self, user, pages: user,
            cost=lambda self, user, pages: pages,
            fallback=busy,
            timeout=PATIENCE,
        )
        def report(self, user, pages):
            return "report"

    calls = [(7, 8), (7, 3), ("7", 2), ("x" * 5000, 10), ("\ud800", 10), ("bob", 11)]
    assert [Shop().report(user, pages=pages) for user, pages in calls] == [
        *("report", "quota_exceeded", "report", "report", "report", "over_burst")
    ]


def test_an_async_function_holds_its_permit_and_others_may_wait(single):
    running = []

    @single(wait=PATIENCE)
    async def work():
        running.append(None)
        await asyncio.sleep(0.01)
        most = len(running)
        running.pop()
        return most

    async def main():
        return await asyncio.gather(*(work() for _ in range(5)))

    assert inspect.iscoroutinefunction(work)
    assert asyncio.run(main()) == [1] * 5


def test_a_generator_holds_its_permit_until_it_ends(single, c, name):
    @single(fallback=lambda refusal: ["busy"])
    def rows():
        yield (yield 1)

    first = rows()
    assert next(first) == 1
    assert list(rows()) == ["busy"]
    assert first.send("sent") == "sent"
    del first
    assert is_free(c, name)


def test_an_async_generator_holds_its_permit_until_it_ends(single, c, name):
    @single(fallback=lambda refusal: ["busy"])
    async def rows():
        try:
            yield (yield 1)
        except KeyError:
            yield "caught"

    async def main():
        first = rows()
        assert await anext(first) == 1
        assert [row async for row in rows()] == ["busy"]
        assert await first.asend("sent") == "sent"
        assert await first.athrow(KeyError()) == "caught"
        await first.aclose()
        assert [row async for row in rows()] == [1, None]

    asyncio.run(main())
    assert is_free(c, name)


def test_slips_are_refused_early(single, c):
    async def asynchronous(refusal=None):
        pass

    with pytest.raises(TypeError, match="refusal"):
        single(fallback=lambda: None)
    with pytest.raises(TypeError, match="plain fallback"):
        single(fallback=asynchronous)(lambda: None)
    with pytest.raises(TypeError, match="plain function"):
        single(key=asynchronous)
    with pytest.raises(sluicemq.BadRequestError, match="outage"):
        single(outage="alow")
    with pytest.raises(sluicemq.BadRequestError, match="name it there too"):
        single(cost={"other": 1})
    with pytest.raises(TypeError, match="without its permit"):
        single()(lambda: asynchronous())()


def test_a_misspelt_quota_is_no_outage(c, name, caplog):
    guarded = rate_limited(c, name, outage="allow", fallback=lambda refusal: None, timeout=PATIENCE)(lambda: None)
    for _ in range(2):
        with pytest.raises(sluicemq.NotFoundError):
            guarded()
    assert sum(name in record.getMessage() for record in caplog.records) == 1


def test_each_choice_for_an_outage_applies_until_the_cluster_is_back(new_node):
    node = new_node()
    with sluicemq.connect(node.ip, wait=False) as c:

        def guarded(**options):
            @rate_limited(c, "api", key=lambda key, then=None: key, fallback=refused, timeout=0.05, **options)
            def call(key, then=lambda: "ran"):
                return then()

            return call

        def refused(*_, refusal):
            return refusal.code

        assert guarded()("a") == "unavailable"
        allow, rate = guarded(outage="allow"), guarded(outage=LocalRate(2, per=3600))
        assert allow("a") == "ran"
        assert [rate(key) for key in "aaab"] == ["ran", "ran", "quota_exceeded", "ran"]
        assert [rate(n) for n in range(10_001)].count("ran") == 10_000
        one = guarded(outage=LocalConcurrency(1))
        assert one("a", lambda: (one("a"), one("b"))) == ("quota_exceeded", "ran")
        assert one("a") == "ran"

        node.start()

        def is_back():
            try:
                allow("a")
            except sluicemq.NotFoundError:
                return True

        eventually(is_back)


def test_it_goes_below_contextmanager_and_is_refused_above(single, c, name):
    def block():
        yield

    async def async_block():
        yield

    for made in (contextmanager(block), asynccontextmanager(async_block), cache(contextmanager(block))):
        with pytest.raises(TypeError, match="below contextmanager"):
            single()(made)

    async def main():
        async with asynccontextmanager(single()(async_block))():
            assert not is_free(c, name)

    asyncio.run(main())
    with contextmanager(single()(block))():
        assert not is_free(c, name)
    assert is_free(c, name)


def test_an_estimate_is_settled_by_the_result(c, name):
    pool = name + "-pool"
    set_policy(c, quotas={name: {"rate": "100/1000h"}, pool: {"algorithm": "concurrency", "limit": 1}})
    limited = rate_limited(c, [name, pool], cost={name: 20}, settle=lambda used: used, timeout=PATIENCE)

    async def chat(used):
        return used

    def left():
        c.flush()
        assert is_free(c, pool)
        return c.try_acquire(name, 0).remaining

    plain = limited(lambda used: used)
    assert (plain({name: 3}), left()) == ({name: 3}, 97)
    assert (asyncio.run(limited(chat)({name: 27})), left()) == ({name: 27}, 70)
    assert (plain(None), left()) == (None, 50)
    with pytest.raises(TypeError):
        plain("junk")
    assert left() == 30
    with pytest.raises(TypeError, match="generator"):
        limited(lambda: (yield))
