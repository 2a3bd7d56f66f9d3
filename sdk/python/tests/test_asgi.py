import asyncio
import http.client
import json
import socket
import threading
from contextlib import closing, contextmanager

import pytest
import uvicorn
from conftest import PATIENCE, eventually, is_free, set_policy
from starlette.applications import Starlette
from starlette.background import BackgroundTask
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

import sluicemq
from sluicemq.asgi import RateLimitMiddleware, address_key, forwarded_ip, header, remote_ip


class Site:
    """A Starlette application on uvicorn."""

    def __init__(self, **options):
        self.finish_body, self.finish_background = threading.Event(), threading.Event()
        self.app = Starlette(routes=[Route("/stream", self.stream), Route("/{status:int}", self.status)])
        self.app.add_middleware(RateLimitMiddleware, **{"timeout": PATIENCE} | options)

    async def status(self, request):
        request.state.tokens = 12
        return Response(status_code=request.path_params["status"] or 1 // 0)

    async def stream(self, request):
        async def body():
            yield "first\n"
            while not self.finish_body.is_set():
                await asyncio.sleep(0.01)
            yield "last\n"

        return StreamingResponse(body(), background=BackgroundTask(self.finish_background.wait))

    def get(self, path, **headers):
        connection = http.client.HTTPConnection(*self.address, timeout=PATIENCE)
        connection.request("GET", path, headers=headers | {"Connection": "close"})
        return connection.getresponse()


@contextmanager
def serve(**options):
    site = Site(**options)
    server = uvicorn.Server(uvicorn.Config(site.app, log_config=None, lifespan="on", proxy_headers=False))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        site.address = listener.getsockname()
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield site
        finally:
            site.finish_body.set()
            site.finish_background.set()
            server.should_exit = True
            thread.join()


def test_a_refusal_is_a_429_with_headers_and_a_body(c, name):
    set_policy(c, quotas={name: {"rate": "1/100h", "per": "key"}})
    with serve(client=c, quotas=name, key=header("User"), exempt=lambda scope: scope["path"] == "/204") as site:
        granted, refused = site.get("/200", User="ann"), site.get("/200", User="ann")
        assert [site.get("/200", User="\xff").status, site.get("/204", User="ann").status] == [200, 204]
    assert (granted.status, granted.headers["RateLimit-Policy"]) == (200, f'"{name}";q=1')
    assert granted.headers["RateLimit"] == f'"{name}";r=0;t=360000'
    body = json.load(refused)
    assert (refused.status, refused.headers["Content-Type"]) == (429, "application/json")
    assert (list(body), body["code"]) == (["code", "message", "limit", "retry_after_ms"], "quota_exceeded")
    assert int(refused.headers["Retry-After"]) == -(-body["retry_after_ms"] // 1000)
    assert refused.headers["RateLimit"] == f'"{name}";r=0;t={refused.headers["Retry-After"]}'


def test_a_permit_is_held_until_the_response_ends_or_its_client_leaves(c, name):
    set_policy(c, quotas={name: {"algorithm": "concurrency", "limit": 1}})
    with serve(client=c, quotas=name) as site:
        with closing(site.get("/stream")) as response:
            assert response.readline() == b"first\n"
            assert site.get("/200").status == 429
            site.finish_body.set()
            assert response.read() == b"last\n"
        eventually(lambda: is_free(c, name))

        site.finish_body.clear()
        site.finish_background.set()
        with closing(site.get("/stream")) as response:
            assert response.readline() == b"first\n"
        eventually(lambda: is_free(c, name))


def test_a_breaker_counts_errors_and_not_the_applications_own_429(c, name):
    set_policy(c, quotas={name: {"algorithm": "breaker", "min_calls": 2, "open_for": "1h", "window": "1h"}})
    with serve(client=c, quotas=name) as site:
        assert [site.get(f"/{status}").status for status in (429, 429, 429, 502, 0)] == [429, 429, 429, 502, 500]
        eventually(lambda: not is_free(c, name))
        assert json.load(site.get("/200"))["code"] == "breaker_open"


def test_an_estimate_is_settled_when_the_response_ends(c, name):
    set_policy(c, quotas={name: {"rate": "100/1000h"}})
    with serve(client=c, quotas=name, cost=80, settle=lambda scope: scope["state"].get("tokens")) as site:
        assert site.get("/200").status == 200
    c.flush()
    assert c.try_acquire(name, 0).remaining == 88


def test_an_outage_is_a_503_and_a_mistake_a_500(c, name, new_node):
    down = new_node()
    client = sluicemq.aio.connect(down.ip, wait=False)
    with serve(client=client, quotas="api", timeout=0.05) as site:
        response = site.get("/200")
    asyncio.run(client.close())
    assert (response.status, response.headers["Retry-After"]) == (503, "1")
    assert json.load(response) == {
        "code": "unavailable",
        "message": 'quota "api" cannot be checked just now; retry shortly',
        "retry_after_ms": 1000,
    }
    with serve(client=c, quotas=name, outage="allow") as site:
        response = site.get("/200")
    assert (response.status, json.load(response)["code"]) == (500, "internal")


@pytest.mark.parametrize(
    ("extensions", "refusal"),
    [({}, "websocket.close"), ({"websocket.http.response": {}}, "websocket.http.response.start")],
)
def test_a_websocket_holds_its_permit_while_it_is_open(c, name, extensions, refusal):
    set_policy(c, quotas={name: {"algorithm": "concurrency", "limit": 1}})
    scope, sent = {"type": "websocket", "extensions": extensions}, []

    async def receive():
        return {"type": "websocket.connect"}

    async def send(event):
        sent.append(event["type"])

    async def app(scope, receive, accept):
        await accept({"type": "websocket.accept"})
        await limited(scope, receive, send)

    limited = RateLimitMiddleware(app, c, name, timeout=PATIENCE)
    asyncio.run(limited(scope, receive, send))
    assert sent[:2] == ["websocket.accept", refusal]
    assert is_free(c, name)


@pytest.mark.parametrize(
    ("address", "key"),
    [
        (" 192.0.2.7:_hidden", "192.0.2.7"),
        ("[::ffff:c000:207]:80", "192.0.2.7"),
        ("2001:DB8:0:0:ffff::2", "2001:db8::/64"),
        ("2001:db8::5%eth0", "2001:db8::/64"),
        ("[2001:db8::1]x", "[2001:db8::1]x"),
        ("192.0.2.07", "192.0.2.07"),
        ("/run/app.sock", "/run/app.sock"),
    ],
)
def test_every_spelling_of_an_address_is_one_key(address, key):
    assert address_key(address) == key


behind_proxies = forwarded_ip("10.0.0.0/8", "::ffff:198.51.100.0/120")


@pytest.mark.parametrize(
    ("key_of", "field", "lines", "key"),
    [
        (remote_ip, "X-Forwarded-For", ["192.0.2.7"], "10.0.0.1"),
        (forwarded_ip("203.0.113.5"), "X-Forwarded-For", ["192.0.2.7"], "10.0.0.1"),
        (behind_proxies, "X-Forwarded-For", ["192.0.2.9", "192.0.2.7:1 ,198.51.100.3", "10.1.1.1"], "192.0.2.7"),
        (behind_proxies, "X-Forwarded-For", ['junk", 192.0.2.7'], "192.0.2.7"),
        (behind_proxies, "X-Forwarded-For", ["192.0.2.9, unknown, 10.1.1.1"], "10.1.1.1"),
        (behind_proxies, "X-Forwarded-For", [], "10.0.0.1"),
        (header("Forwarded"), "Forwarded", ['for="192.0.2.9, For="[2001:db8::1]:5";by=x'], "2001:db8::/64"),
        (header("Forwarded"), "Forwarded", [r'for=192.0.2.7;host="a\",for=192.0.2.9;b\\"'], "192.0.2.7"),
        (header("Forwarded"), "Forwarded", ["for=192.0.2.7;for=192.0.2.9"], "10.0.0.1"),
        (header("X-Real-IP"), "X-Real-IP", ["192.0.2.9", "::ffff:192.0.2.7"], "192.0.2.7"),
        (header("X-API-Key"), "X-API-Key", ["192.0.2.7:1"], "192.0.2.7:1"),
        (header("Host"), "Host", ["Shop.example"], "shop.example"),
    ],
)
def test_the_client_is_the_last_hop_that_is_no_proxy(key_of, field, lines, key):
    headers = [(field.lower().encode(), line.encode()) for line in lines]
    assert key_of({"client": ("10.0.0.1", 99), "headers": headers}) == key
