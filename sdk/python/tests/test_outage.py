"""What switches a guard to its outage choice, and what must not."""

import asyncio
import json
import signal
import socketserver
import threading
import time

import pytest
from conftest import PATIENCE, eventually, set_policy
from test_wire import mock

import sluicemq
from sluicemq import _watchdog


def lenient(c, quota="api", **options):
    return sluicemq.rate_limited(c, quota, outage="allow", fallback=lambda refusal: refusal.code, **options)


def ran():
    return "ran"


def logged(caplog, words):
    return [record.getMessage() for record in caplog.records if words in record.getMessage()]


@pytest.mark.parametrize("servers", ["{0}:7401", "{0}:61613,{0}:61616", "sluices://{0}", "sluices://{0}:7401"])
def test_a_wrong_port_or_scheme_is_a_mistake(node, servers):
    with sluicemq.connect(servers.format(node.ip), wait=False) as c:
        for _ in range(2):
            with pytest.raises(sluicemq.BadRequestError, match=node.ip):
                lenient(c, timeout=PATIENCE)(ran)()


def test_it_is_an_outage_while_an_address_may_yet_be_right(node, new_node, caplog):
    with sluicemq.connect([f"{node.ip}:7401", new_node().ip], wait=False) as c:
        eventually(lambda: lenient(c, timeout=0.1)(ran)() == "ran" and logged(caplog, "connection refused"))
    assert logged(caplog, "an HTTP port")


@pytest.mark.parametrize("scheme", ["sluice", "sluices"])
def test_a_proxy_that_hangs_up_is_an_outage(scheme):
    with socketserver.TCPServer(("127.0.0.1", 0), socketserver.BaseRequestHandler) as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.01,)).start()
        try:
            with sluicemq.connect(f"{scheme}://127.0.0.1:{proxy.server_address[1]}", wait=False) as c:
                assert lenient(c, timeout=0.2)(ran)() == "ran"
        finally:
            proxy.shutdown()


def test_a_closed_client_is_a_mistake_even_in_an_outage(node, new_node):
    with sluicemq.connect(node.ip) as up, sluicemq.connect(new_node().ip, wait=False) as down:
        calls = [lenient(c, timeout=0.05)(ran) for c in (up, down)]
        assert calls[1]() == "ran"
    for call in calls:
        with pytest.raises(sluicemq.ClosedError):
            call()


def test_a_login_that_ends_while_connected_is_a_mistake(new_node, tmp_path):
    (tmp_path / "password").write_text("a long password")
    login = {"user": "admin", "password": "a long password"}
    node = new_node("--admin-password-file", tmp_path / "password").start().wait_ready(**login)
    with sluicemq.connect(node.ip, **login) as admin:
        set_policy(admin, quotas={"api": {"rate": "1000/s"}})

        def set_password(password):
            admin.request("PUT", "/v1/users/ann", json.dumps({"password": password, "rights": {"acquire": ["api"]}}))

        def is_refused():
            try:
                call()
            except sluicemq.UnauthenticatedError:
                return True

        set_password("the first password")
        # The other address cannot be reached, which must not hide the refusal.
        with sluicemq.connect([node.ip, new_node().ip], user="ann", password="the first password") as c:
            call = lenient(c, timeout=PATIENCE)(ran)
            set_password("the second password")
            eventually(is_refused)
            set_password("the first password")
            eventually(lambda: not is_refused())
            admin.request("DELETE", "/v1/users/ann")
            eventually(is_refused)


def test_a_burst_and_a_starved_thread_are_no_outage(c, name):
    set_policy(c, quotas={name: {"rate": "1/1000h"}})
    c.acquire(name)

    @lenient(c, name)
    async def call():
        return "ran"

    async def main():
        return await asyncio.gather(*(call() for _ in range(5000)))

    assert set(asyncio.run(main())) <= {"quota_exceeded", "overloaded"}

    async def starved():
        """The client's thread stalls for longer than the timeout, just when it has begun the call."""
        reactor, both_posted = c._core.reactor, threading.Event()
        reactor.post(both_posted.wait)
        task = asyncio.create_task(call())
        await asyncio.sleep(0)
        reactor.post(reactor.loop.call_soon, time.sleep, 2.1)
        both_posted.set()
        return await task

    assert asyncio.run(starved()) == "quota_exceeded"


@pytest.mark.parametrize(
    ("others", "result"), [({"status": 200}, "overloaded"), ({"status": 503}, "ran"), ({"code": "unavailable"}, "ran")]
)
@pytest.mark.parametrize("full", [False, True])
def test_only_the_clusters_answers_put_off_an_outage(monkeypatch, others, result, full):
    monkeypatch.setattr(_watchdog, "_BUSY_TIMEOUTS", 1.5 if result == "overloaded" else 1000)
    monkeypatch.setattr(_watchdog, "_BUSY_LEAST", 0)

    def answer(frame):
        if frame["op"] == "request" or (frame["op"] == "ping" and not full):
            return [{"op": "reply", "id": frame.get("id", 0), **others}]
        return [{"op": "pong"}]

    # Two waiting requests leave this link no room for a third.
    with mock(answer, max_requests=3, heartbeat_ms=50) as address:
        c = sluicemq.connect(address)
        for queue in "ab" if full else "":
            c.publish_async(queue, b"")
        try:
            assert lenient(c, timeout=0.6 if result == "overloaded" else 0.3)(ran)() == result
        finally:
            c._core.hurry()
            c._close().exception()


def test_a_frozen_node_is_an_outage_and_a_lost_permit_is_logged_once(new_node, caplog):
    node = new_node().start().wait_ready()
    with sluicemq.connect(node.ip) as c:
        set_policy(c, quotas={"api": {"algorithm": "concurrency", "limit": 2}})

        @lenient(c, timeout=PATIENCE)
        def rows():
            yield from "ab"

        running = [rows(), rows()]
        assert [next(call) for call in running] == ["a", "a"]
        node.process.send_signal(signal.SIGSTOP)
        assert lenient(c, timeout=0.1)(ran)() == "ran"
        assert node.ip in logged(caplog, "cannot be reached")[0]
        node.kill()
        eventually(lambda: logged(caplog, "lost its permit"))
        assert [next(call) for call in running] == ["b", "b"]
    assert len(logged(caplog, "lost its permit")) == 1
