"""Real nodes, from the binary that the environment variable SLUICE names."""

import json
import os
import random
import subprocess
import time
import uuid

import pytest

import sluicemq

PATIENCE = 60
"""Bounds waits that end at once unless something is broken."""


def eventually(check):
    deadline = time.monotonic() + PATIENCE
    while not (result := check()):
        assert time.monotonic() < deadline, "it did not happen"
        time.sleep(0.01)
    return result


class Node:
    """A `sluice serve` on a loopback address of its own, so that it can have the usual ports."""

    def __init__(self, directory, *flags):
        self.ip = f"127.{random.randint(1, 254)}.{random.randint(0, 255)}.{random.randint(1, 254)}"
        self.directory, self.flags, self.process = directory / self.ip, list(flags), None

    def start(self):
        self.directory.mkdir(exist_ok=True)
        command = [os.environ["SLUICE"], "serve", "--name", "n" + self.ip.replace(".", "-"), "--bind", self.ip]
        with open(self.directory / "log", "a") as log:
            self.process = subprocess.Popen([*command, "--data", self.directory / "data", *self.flags], stderr=log)
        return self

    def wait_ready(self, **options):
        with sluicemq.connect(self.ip, wait=False, give_up_after=PATIENCE, **options) as c:
            eventually(lambda: c.connected)
            c.request("GET", "/readyz")
        return self

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()


@pytest.fixture(scope="session")
def node(tmp_path_factory):
    """A node that all tests share, and none disturbs."""
    node = Node(tmp_path_factory.mktemp("node")).start()
    try:
        yield node.wait_ready()
    finally:
        node.kill()


@pytest.fixture
def new_node(tmp_path):
    """Makes nodes that are not started yet."""
    nodes = []

    def new(*flags):
        nodes.append(Node(tmp_path, *flags))
        return nodes[-1]

    yield new
    for node in nodes:
        node.kill()


@pytest.fixture
def c(node):
    with sluicemq.connect(node.ip) as client:
        yield client


@pytest.fixture
def name():
    """A name for a queue or a quota that no other test has."""
    return "t" + uuid.uuid4().hex[:10]


def set_policy(c, **sections):
    c.request("PATCH", "/v1/policy", json.dumps({"set": sections}))


def take(c, queue, n, **options):
    messages = []
    with c.start_consumer(queue, messages.append, max_messages=n, **options) as consumer:
        consumer.wait(PATIENCE)
    return messages


def stored(c, queue):
    """Count a queue's messages, in whatever state."""
    return len(json.loads(c.request("GET", f"/v1/queues/{queue}/messages?limit=1000")))


def fill(c, queue):
    """Leave a queue without room for 1,000 bytes, and return how many messages it has."""
    set_policy(c, queues={queue: {"store_limit": "128KiB"}})
    for size in (32 << 10, 4 << 10, 1000):
        with pytest.raises(sluicemq.FullError):
            while True:
                c.publish(queue, bytes(size), when_full="fail")
    return stored(c, queue)


def is_free(c, quota):
    try:
        c.hold(quota, wait=0).release("abandoned")
    except sluicemq.QuotaError:
        return False
    return True
