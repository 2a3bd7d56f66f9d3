import asyncio

import pytest
from conftest import PATIENCE, eventually, is_free, set_policy

import sluicemq


def test_a_refusal_has_its_limit_its_wait_and_its_grant(c, name):
    set_policy(c, quotas={name: {"rate": "5/100h"}})
    grant = c.acquire(name, 5)
    assert (grant.quota, grant.limit, grant.remaining) == (name, 5, 0)
    for options in ({"wait": 0}, {"wait": 0.05}):
        with pytest.raises(sluicemq.QuotaExceededError) as caught:
            c.acquire(name, **options)
        assert (caught.value.limit, caught.value.grant.limit) == (name, 5)
        assert caught.value.retry_after == pytest.approx(20 * 3600, abs=PATIENCE)
    with pytest.raises(sluicemq.OverBurstError):
        c.try_acquire(name, 6)


def test_each_quota_may_have_its_own_key_and_cost(c, name):
    ip, user = name + "-ip", name + "-user"
    set_policy(c, quotas={quota: {"rate": "10/100h", "per": "key"} for quota in (ip, user)})
    c.acquire([ip, user], {user: 7}, key={ip: "a", user: "ann"})
    assert [c.try_acquire(ip, 0, key="a").remaining, c.try_acquire(user, 0, key="ann").remaining] == [9, 3]
    with pytest.raises(sluicemq.BadRequestError, match="name it there too"):
        c.acquire(ip, {user: 1})
    for ask in (c.acquire, c.try_acquire, c.hold, lambda *quotas, key: sluicemq.rate_limited(c, *quotas, key=key)):
        with pytest.raises(sluicemq.BadRequestError, match=f"leave out quota '{user}'"):
            ask([ip, user], key={ip: "a"})
    c.acquire([ip, user], key={ip: "a", user: ""})


def test_a_reservation_is_settled_once(c, name):
    set_policy(c, quotas={name: {"rate": "100/1000h"}})
    with c.hold(name, 80, reserve=True) as permit:
        permit.settle(10)
        permit.settle(50)
    with c.hold(name, 5, reserve=True) as permit:
        pass
    with pytest.raises(sluicemq.LeaseExpiredError):
        permit.settle(0)
    assert c.try_acquire(name, 0).remaining == 85


def test_a_breaker_learns_of_exceptions_and_not_of_interruptions(c, name):
    set_policy(c, quotas={name: {"algorithm": "breaker", "min_calls": 2, "open_for": "1h"}})
    for error in (KeyboardInterrupt, KeyboardInterrupt, OSError, OSError):
        with pytest.raises(error), c.hold(name):
            raise error
        c.flush()
    with pytest.raises(sluicemq.BreakerOpenError):
        c.hold(name, wait=0)


def test_a_call_is_not_refused_for_the_permit_that_it_has_just_released(c, name):
    set_policy(c, quotas={name: {"algorithm": "concurrency", "limit": 1, "per": "key"}})
    for _ in range(50):
        with c.hold(name, key="k", wait=0) as permit:
            assert permit.grant.remaining == 0


def test_a_permit_that_comes_after_its_caller_left_is_given_back(node, c, name):
    set_policy(c, quotas={name: {"algorithm": "concurrency", "limit": 1}})

    async def main():
        async with sluicemq.aio.connect(node.ip) as client:

            async def hold():
                async with client.hold(name):
                    await asyncio.Event().wait()

            for granted in (True, False):
                blocker = None if granted else await client.hold(name)
                task = asyncio.create_task(hold())
                await asyncio.sleep(0)
                if granted:  # The loop is held up, so the task cannot take what has come for it.
                    eventually(lambda: not is_free(c, name))
                else:
                    blocker.release()
                task.cancel()
                await asyncio.wait([task])
                (await client.hold(name, wait=PATIENCE)).release()
                await client.flush()

    asyncio.run(main())


def test_only_a_permit_that_is_held_is_lost(node, c, name):
    set_policy(c, quotas={name: {"algorithm": "concurrency", "limit": 2}})
    told = []
    with sluicemq.connect(node.ip) as client:
        held, released = client.hold(name), client.hold(name)
        held.on_lost(lambda: told.append(True))
        released.release()
        assert not held.wait_lost(0.01)
    assert held.wait_lost(PATIENCE) and held.lost and not released.lost
    eventually(lambda: told)


@pytest.mark.parametrize("quota", [{"algorithm": "concurrency", "limit": 1}, {"algorithm": "breaker", "min_calls": 1}])
def test_acquire_gives_a_permit_back_and_points_to_hold(node, c, name, quota):
    set_policy(c, quotas={name: quota})

    async def main():
        async with sluicemq.aio.connect(node.ip) as client:
            await client.try_acquire(name)

    for ask in (c.acquire, c.try_acquire, lambda _: asyncio.run(main())):
        with pytest.raises(sluicemq.BadRequestError, match="use hold"):
            ask(name)
        c.flush()
    assert is_free(c, name)


def test_an_awaited_permit_has_a_block_too(node, c, name):
    set_policy(c, quotas={name: {"algorithm": "concurrency", "limit": 1}})

    async def main():
        async with sluicemq.aio.connect(node.ip) as client:
            async with await client.hold(name):
                assert not is_free(c, name)
            await client.flush()
            assert is_free(c, name)

    asyncio.run(main())
