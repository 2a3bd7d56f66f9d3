"""Signals, forks and exits, each in a program of its own."""

import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from conftest import PATIENCE, fill, set_policy, stored, take

import sluicemq


@pytest.fixture
def program(node, name):
    processes = []

    def start(source):
        prelude = (
            "import os, signal, sys, threading, time, sluicemq\n"
            "signal.signal(signal.SIGINT, signal.default_int_handler)\n"  # A shell's background job ignores it.
            f"servers, name = {node.ip!r}, {name!r}\n"
        )
        command = [sys.executable, "-u", "-c", prelude + textwrap.dedent(source)]
        environment = os.environ | {"PYTHONPATH": str(Path(sluicemq.__file__).parents[1])}
        pipe = subprocess.PIPE
        processes.append(subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=environment))
        return processes[-1]

    yield start
    for process in processes:
        with process:
            process.kill()


def output_of(process):
    output, _ = process.communicate(timeout=PATIENCE)
    assert process.returncode == 0
    return output.split()


def test_exit_without_close_flushes(program, c, name):
    source = """
        c = sluicemq.connect(servers)
        c.start_consumer(name + ".idle", print)
        for n in range(500):
            c.publish_async(name, b"")
    """
    output_of(program(source))
    assert stored(c, name) == 500


def test_ctrl_c_lets_the_running_handler_finish(program, c, name):
    for body in "abc":
        c.publish(name, body)
    process = program("""
        def handle(message):
            print(message.text)
            interrupted.wait()
            time.sleep(0.2)

        def interrupt(*_):
            interrupted.set()
            raise KeyboardInterrupt

        interrupted = threading.Event()
        signal.signal(signal.SIGINT, interrupt)
        with sluicemq.connect(servers) as c:
            try:
                c.consume(name, handle)
            except KeyboardInterrupt:
                print("interrupted")
    """)
    assert process.stdout.readline() == "a\n"
    process.send_signal(signal.SIGINT)
    assert output_of(process) == ["interrupted"]
    assert stored(c, name) == 2


def test_ctrl_c_withdraws_a_blocked_publish(program, c, name):
    kept = fill(c, name)
    process = program("""
        with sluicemq.connect(servers, on_blocked=lambda *_: print("blocked")) as c:
            try:
                c.publish(name, bytes(1000))
            except KeyboardInterrupt:
                c.flush()
                print("withdrawn")
                input()
                c.publish(name, b"")
    """)
    assert process.stdout.readline() == "blocked\n"
    process.send_signal(signal.SIGINT)
    assert "withdrawn\n" in iter(process.stdout.readline, "")
    set_policy(c, queues={name: {"store_limit": "1MiB"}})
    process.communicate("\n", timeout=PATIENCE)
    assert stored(c, name) == kept + 1


def test_a_forked_child_works_and_leaves_its_parent_alone(program, c, name):
    set_policy(c, quotas={name: {"algorithm": "concurrency", "limit": 1}})
    source = """
        import gc
        c = sluicemq.connect(servers)
        permit = c.hold(name)
        consumer = c.start_consumer(name + ".idle", print)
        c.publish(name, "before")
        if os.fork() == 0:
            c.publish(name, "child")
            permit.release()
            try:
                consumer.wait()
            except sluicemq.ClosedError as error:
                print("fork" in str(error))
            c.close()
            del c, permit, consumer
            gc.collect()
            sys.exit()
        assert os.wait()[1] == 0
        c.publish(name, "after")
        try:
            c.hold(name, wait=0)
        except sluicemq.QuotaExceededError:
            print(permit.lost)
    """
    assert output_of(program(source)) == ["True", "False"]
    assert [m.text for m in take(c, name, 3)] == ["before", "child", "after"]


def test_a_consumer_outlives_the_main_thread(program, c, name):
    process = program("""
        def run():
            threading.main_thread().join()
            consumer.wait()

        c = sluicemq.connect(servers)
        consumer = c.start_consumer(name, lambda m: print(m.text), max_messages=2)
        c.publish(name, "first")
        input()
        threading.Thread(target=run).start()
    """)
    assert process.stdout.readline() == "first\n"
    process.stdin.write("\n")
    process.stdin.flush()
    c.publish(name, "second", delay=0.2)
    assert output_of(process) == ["second"]


@pytest.mark.parametrize("then", ["time.sleep(600)", "pass"])
@pytest.mark.parametrize("face", ["blocking", "aio"])
def test_one_ctrl_c_ends_a_block_whose_publish_is_blocked(program, c, name, face, then):
    fill(c, name)
    source = f"""
        import asyncio
        sluicemq._core._CLOSE_TIMEOUT = 600
        def tell():
            while not ({then != "pass"} or c._core.closing):
                time.sleep(0.01)
            print("blocked")
        options = dict(on_blocked=lambda *_: threading.Thread(target=tell).start())

        def blocking():
            global c
            with sluicemq.connect(servers, **options) as c:
                c.publish_async(name, bytes(1000))
                {then}

        async def main():
            global c
            async with sluicemq.aio.connect(servers, **options) as c:
                await c.publish_async(name, bytes(1000))
                {then.replace("time.", "await asyncio.")}

        try:
            blocking() if {face == "blocking"} else asyncio.run(main())
        except KeyboardInterrupt:
            print("interrupted")
    """
    process = program(source)
    assert process.stdout.readline() == "blocked\n"
    process.send_signal(signal.SIGINT)
    assert output_of(process)[-1] == "interrupted"
