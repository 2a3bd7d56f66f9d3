"""An answer that is still to come, which a thread or a task can wait for."""

from __future__ import annotations

import asyncio
import copy
import threading
from collections.abc import Callable, Generator
from contextlib import suppress
from typing import Generic, TypeVar

from . import _check
from ._reactor import Mailbox, Reactor
from .errors import SluiceError

T = TypeVar("T")


class Confirm(Generic[T]):
    """A future. Block on it with `result()`, or `await` it. Giving up the wait does not withdraw the request."""

    # It takes no lock, so neither KeyboardInterrupt nor a fork can leave one held.
    __slots__ = ("_done", "_error", "_reactor", "_value", "_watchers")
    _value: T

    def __init__(self, reactor: Reactor) -> None:
        self._reactor = reactor
        self._done = False
        self._error: BaseException | None = None
        self._watchers: list[Callable[[], object]] = []

    def done(self) -> bool:
        """Tell whether the answer has come."""
        self._notice_fork()
        return self._done

    def result(self, timeout: _check.Duration | None = None) -> T:
        """Wait for the answer, and return it or raise its error. After `timeout`, raise TimeoutError."""
        error = self.exception(timeout)
        if isinstance(error, SluiceError):  # One error may be many calls', and each needs its own traceback.
            raise copy.copy(error)
        if error is not None:
            raise error
        return self._value

    def exception(self, timeout: _check.Duration | None = None) -> BaseException | None:
        """Wait for the answer, and return its error if it is one."""
        if not self._done and not self._block(_check.timeout(timeout)):
            raise TimeoutError("the answer has not come yet; the request goes on")
        return self._error

    def add_done_callback(self, callback: Callable[[Confirm[T]], object]) -> None:
        """Call a function with this future once it is done: on the running event loop, or else on a client thread."""
        _check.plain_function("the callback", callback)
        try:
            mailbox = Mailbox.of_running_loop()
        except RuntimeError:
            self._watch(lambda: self._reactor.callbacks.run(callback, self))
        else:
            self._watch(lambda: mailbox.post(mailbox.loop.call_soon, callback, self))

    def __await__(self) -> Generator[object, None, T]:
        if not self._done:
            yield from self._arrival().__await__()
        return self.result()

    def _block(self, timeout: float | None = None) -> bool:
        gate = threading.Lock()
        gate.acquire()
        self._watch(gate.release)
        try:
            return gate.acquire(timeout=-1 if timeout is None else min(timeout, threading.TIMEOUT_MAX))
        finally:
            self._unwatch(gate.release)

    async def _arrival(self) -> None:
        mailbox = Mailbox.of_running_loop()
        arrived: asyncio.Future[None] = mailbox.loop.create_future()

        def wake() -> None:
            mailbox.post(resolve, arrived, None)

        self._watch(wake)
        try:
            await arrived
        finally:
            self._unwatch(wake)

    def _notice_fork(self) -> None:
        if self._reactor.forked:
            self._fail(self._reactor.refusal())

    def _watch(self, watcher: Callable[[], object]) -> None:
        self._notice_fork()
        self._watchers.append(watcher)
        if self._done:
            self._announce()

    def _unwatch(self, watcher: Callable[[], object]) -> None:
        if not self._done:
            with suppress(ValueError):
                self._watchers.remove(watcher)

    def _succeed(self, value: T) -> None:
        if not self._done:
            self._value, self._done = value, True
            self._announce()

    def _fail(self, error: BaseException) -> None:
        if not self._done:
            self._error, self._done = error, True
            self._announce()

    def _announce(self) -> None:
        # Two threads may be here at once, and a pop gives each watcher to one of them.
        while self._watchers:
            try:
                watcher = self._watchers.pop(0)
            except IndexError:
                return
            watcher()


def resolve(future: asyncio.Future[T], value: T) -> None:
    """Complete a future, unless its waiter has left."""
    if not future.done():
        future.set_result(value)


def conclude(confirm: Confirm[None], error: BaseException | None) -> None:
    if error is None:
        confirm._succeed(None)
    else:
        confirm._fail(error)
