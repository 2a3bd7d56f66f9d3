"""The threads of a client.

All protocol state belongs to one thread, which runs an event loop of its own and never a user's code. Other threads
only post to it. So a handler that blocks cannot hold up heartbeats, KeyboardInterrupt cannot strike in the middle of a
change, and a signal handler or a finalizer may call the client.
"""

from __future__ import annotations

import asyncio
import logging
import os
import queue
import socket
import threading
from collections import deque
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Literal, ParamSpec, TypeVar

from .errors import ClosedError

P = ParamSpec("P")
T = TypeVar("T")

log = logging.getLogger("sluicemq")

_MAX_NOTICES = 1024
"""The calls of on_blocked and on_error that may wait behind a slow one. Further ones are dropped."""
_CALLBACK_IDLE = 1.0

_AddressInfo = (
    tuple[Literal[socket.AddressFamily.AF_INET], socket.SocketKind, int, str, tuple[str, int]]
    | tuple[
        Literal[socket.AddressFamily.AF_INET6],
        socket.SocketKind,
        int,
        str,
        tuple[str, int, int, int] | tuple[int, bytes],
    ]
)


class Mailbox:
    """Runs functions on an event loop, in order, with one wake-up for all that are posted close together."""

    _local = threading.local()

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop = loop
        self._posted: deque[Callable[[], object]] = deque()
        self._awake = False

    @classmethod
    def of_running_loop(cls) -> Mailbox:
        loop = asyncio.get_running_loop()
        mailbox: Mailbox | None = getattr(cls._local, "mailbox", None)
        if mailbox is None or mailbox.loop is not loop:
            mailbox = cls._local.mailbox = cls(loop)
        return mailbox

    def post(self, function: Callable[P, object], *args: P.args, **kwargs: P.kwargs) -> None:
        self._posted.append(partial(function, *args, **kwargs))
        if not self._awake:
            try:
                self._awake = True
                self.loop.call_soon_threadsafe(self._drain)
            except RuntimeError:  # The loop is closed, so nobody is left to tell.
                self._awake = False
                self._posted.clear()
            except BaseException:  # It was interrupted, and other threads may already count on this wake-up.
                self.loop.call_soon_threadsafe(self._drain)
                raise

    def _drain(self) -> None:
        self._awake = False
        try:
            for _ in range(len(self._posted)):
                self._posted.popleft()()
        except BaseException:
            self.loop.call_soon(self._drain)
            raise


class Callbacks:
    """Runs users' callbacks one at a time, on a thread that lives only while there are some."""

    def __init__(self) -> None:
        self._calls: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()
        self._serving = threading.Lock()
        self._notices: deque[Callable[[], object]] = deque()
        self.mailbox: Mailbox | None = None
        """Is set to have notices run on an asyncio client's loop."""

    def notify(self, function: Callable[P, object], *args: P.args, **kwargs: P.kwargs) -> None:
        if len(self._notices) >= _MAX_NOTICES:
            return
        self._notices.append(partial(function, *args, **kwargs))
        if self.mailbox is None or self.mailbox.loop.is_closed():
            self.run(self._give_notices)
        else:
            self.mailbox.post(self._give_notices)

    def _give_notices(self) -> None:
        with suppress(IndexError):
            while True:
                _call(self._notices.popleft())

    def run(self, function: Callable[P, object], *args: P.args, **kwargs: P.kwargs) -> None:
        self._calls.put(partial(function, *args, **kwargs))
        if self._serving.acquire(blocking=False):
            try:
                threading.Thread(target=self._serve, name="sluicemq-callbacks", daemon=True).start()
            except RuntimeError:  # No thread can be started, as at exit. The next callback tries again.
                self._serving.release()

    def backlog(self) -> int:
        """Count the calls that wait, and one for a thread that may be in the middle of another."""
        return self._calls.qsize() + self._serving.locked()

    def _serve(self) -> None:
        while True:
            try:
                _call(self._calls.get(timeout=_CALLBACK_IDLE))
            except queue.Empty:
                self._serving.release()
                if self._calls.empty() or not self._serving.acquire(blocking=False):
                    return


def _call(callback: Callable[[], object]) -> None:
    try:
        callback()
    except (Exception, SystemExit):
        log.exception("a callback failed")


class _Loop(asyncio.SelectorEventLoop):
    async def getaddrinfo(
        self,
        host: bytes | str | None,
        port: bytes | str | int | None,
        *,
        family: int = 0,
        type: int = 0,
        proto: int = 0,
        flags: int = 0,
    ) -> list[_AddressInfo]:
        """Look up on a daemon thread. The default executor refuses all work once the main thread has ended."""
        found: Future[list[_AddressInfo]] = Future()
        found.set_running_or_notify_cancel()

        def look_up() -> None:
            try:
                found.set_result(list(socket.getaddrinfo(host, port, family, type, proto, flags)))
            except (OSError, UnicodeError) as error:
                found.set_exception(error)

        threading.Thread(target=look_up, name="sluicemq-resolver", daemon=True).start()
        return await asyncio.wrap_future(found)


class Reactor:
    """The thread that owns a client's state."""

    def __init__(self) -> None:
        self.loop = _Loop()
        self.callbacks = Callbacks()
        self.sockets: set[socket.socket] = set()
        self.forked = False
        self._stopped = False
        self._mailbox = Mailbox(self.loop)
        self._unstarted: dict[Callable[[], object], Callable[[ClosedError], object]] = {}
        self._tasks: set[asyncio.Task[object]] = set()
        self.thread = threading.Thread(target=self._run, name="sluicemq", daemon=True)
        self.thread.start()

    def post(self, function: Callable[P, object], *args: P.args, **kwargs: P.kwargs) -> None:
        """Run a function on the thread, from any other. Once that has ended, do nothing."""
        if not self._stopped:
            self._mailbox.post(function, *args, **kwargs)

    def ask(self, start: Callable[[], object], refuse: Callable[[ClosedError], object]) -> None:
        """Like `post`, for work that somebody waits for: if `start` will never run, `refuse` does."""
        self._unstarted[start] = refuse
        self.post(self._start, start)
        if self._stopped and self._unstarted.pop(start, None) is not None:
            refuse(self.refusal())

    def _start(self, start: Callable[[], object]) -> None:
        if not self._stopped and self._unstarted.pop(start, None) is not None:
            start()

    def spawn(self, work: Coroutine[object, None, T]) -> asyncio.Task[T]:
        task = self.loop.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def refusal(self) -> ClosedError:
        if self.forked:
            return ClosedError("this was begun before a fork, and belongs to the parent process; begin it again here")
        return ClosedError("the client is closed; connect a new one")

    def stop(self) -> None:
        self._stopped = True
        self.loop.stop()

    def _run(self) -> None:
        self.loop.run_forever()
        while tasks := asyncio.all_tasks(self.loop):
            for task in tasks:
                task.cancel()
            self.loop.run_until_complete(asyncio.wait(tasks))
        self.loop.run_until_complete(asyncio.sleep(0))  # Transports close their sockets one turn later.
        self.loop.close()
        with suppress(KeyError):
            while True:
                self._unstarted.popitem()[1](self.refusal())

    def disown(self) -> None:
        """In a forked child, let go of the parent's connections without a word on them."""
        self.forked = self._stopped = True
        self.callbacks = Callbacks()
        null = os.open(os.devnull, os.O_RDWR)
        for connection in self.sockets:
            if connection.fileno() >= 0:  # Its number stays taken, as the object still believes that it owns it.
                os.dup2(null, connection.fileno(), inheritable=False)
        os.close(null)
