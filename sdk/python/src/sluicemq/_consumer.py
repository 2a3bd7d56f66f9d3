"""One call of consume. It outlives connections: on each it has a subscription.

A face supplies the workers, which are threads or tasks. Each is started with one message, and then takes more from
a queue that it shares with the reactor, so a busy consumer costs no wake-up for a message. A pop is atomic: a message
goes either to a worker or back to the node, and one that is recalled has never run.
"""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, TypedDict

from . import _check
from ._confirm import Confirm, conclude
from ._message import DONE, RELEASED, Hopeless, Message, Outcome, Snooze
from ._reactor import log
from ._subscription import Subscription
from ._wire import Fields
from .errors import BadRequestError, ClosedError, LeaseExpiredError

if TYPE_CHECKING:
    from ._core import Core

_MAX_INT = (1 << 31) - 1


class ConsumeOptions(TypedDict, total=False):
    """The keywords of `consume` and `start_consumer`."""

    concurrency: int | tuple[int, int]
    """How many handlers may run at once; 1. A range doubles when all are busy, and halves when most stand idle."""
    prefetch: int | None
    """The most messages to hold unstarted. It overrides the URL and the queue's policy, and is seldom needed."""
    topic: bool
    """The name is a topic's, or a pattern of topics."""
    durable: str
    """Reads a topic through a named subscription, which keeps messages while it has no consumer."""
    manual_ack: bool
    """A message stays held when its handler returns, until `ack`, `nack`, a transaction or the ack timeout."""
    max_messages: int | None
    """Ends the consumer once so many are acked. It never starts more than could be needed for that."""
    shutdown_grace: _check.Duration
    """How long running handlers may go on after a stop, before their messages are handed back; 30 s."""


class UnusableHandlerError(TypeError):
    """The handler did not do its work in the way that this face calls it."""


class Consumption:
    def __init__(
        self,
        core: Core,
        queue: str,
        start_worker: Callable[[Message], None],
        *,
        concurrency: int | tuple[int, int] = 1,
        prefetch: int | None = None,
        topic: bool = False,
        durable: str = "",
        manual_ack: bool = False,
        max_messages: int | None = None,
        shutdown_grace: _check.Duration = 30,
    ) -> None:
        _check.text("the queue's name", queue)
        topic = bool(_check.text("durable", durable) or topic)
        least, most = concurrency if isinstance(concurrency, tuple | list) else (concurrency, concurrency)
        if _check.count("concurrency", least, 1, _MAX_INT) > _check.count("concurrency", most, 1, _MAX_INT):
            raise BadRequestError(f"a concurrency from {least} to {most} is not possible; give the lower first")
        self.source: Fields = {"from": queue, "topic": topic, "durable": durable, "paced": True}
        if prefetch is None:
            prefetch = core.settings.topic_prefetch if topic else core.settings.queue_prefetch
        if prefetch is not None:
            self.source["prefetch"] = _check.count("prefetch", prefetch, 0, _MAX_INT)
        self._wanted = None if max_messages is None else _check.count("max_messages", max_messages, 1)
        self._grace = _check.seconds("shutdown_grace", shutdown_grace)
        self.core, self.queue, self.transient = core, queue, topic and not durable
        self._start_worker, self._manual = start_worker, manual_ack

        self._least, self._most, self._size = least, most, least
        self.workers = self._peak = self.acked = 0
        self.current: Subscription | None = None
        """Takes deliveries. `_subscriptions` adds those that drain."""
        self._subscriptions: list[Subscription] = []
        self._waiting: deque[Message] = deque()
        """Unstarted messages that no worker may take yet."""
        self._shared: deque[Message] = deque()
        """Those that a worker may take."""
        self._offered: deque[Message] = deque()
        """The reactor's copy of those, by which it learns what has been taken."""

        self.ready: Confirm[None] = Confirm(core.reactor)
        self.finished: Confirm[None] = Confirm(core.reactor)
        self.error: BaseException | None = None
        self._unwanted = self.stopping = self.abandoned = self._proceeding = False
        self._grace_timer: asyncio.TimerHandle | None = None

    # For any thread.

    def submit(self) -> None:
        self.core.reactor.ask(self._register, self._refuse)

    def request_stop(self, error: BaseException | None = None) -> None:
        self._unwanted = True
        self.core.reactor.post(self.stop, error)

    def request_abandon(self) -> None:
        self._unwanted = True
        self.core.reactor.post(self.abandon)

    def next_after(self, message: Message, outcome: Outcome) -> Message | None:
        """Take a worker's result, and give it another message or None, on which it must end."""
        following = None
        if self._shared and not self._unwanted and not self.core.reactor.forked:
            with suppress(IndexError):
                following = self._shared.popleft()
        self.core.reactor.post(self._finish, message, outcome, following is None)
        return following

    def outcome_of(self, message: Message, error: BaseException) -> Outcome:
        """Judge what a handler has raised."""
        if isinstance(error, UnusableHandlerError | KeyboardInterrupt):
            self.request_stop(error)
            return RELEASED
        if isinstance(error, SystemExit):
            self.request_stop(error)
        elif not isinstance(error, Snooze | Hopeless):
            log.error("the handler of %r failed", message, exc_info=error)
        return Outcome.of(error)

    # For the reactor's thread.

    def _register(self) -> None:
        if self.core.closing:
            self._refuse(self.core.reactor.refusal())
        else:
            self.core.consumers.add(self)
            self.subscribe()

    def _refuse(self, error: ClosedError) -> None:
        self.ready._fail(error)
        self.finished._fail(error)

    def subscribe(self) -> None:
        link = self.core.link
        if self.current is None and not self.stopping and link and not link.draining:
            self.current = Subscription(self, link)
            self._subscriptions.append(self.current)
            self.current.open()

    def forget(self, subscription: Subscription) -> None:
        self.take_back(subscription)
        self._subscriptions.remove(subscription)
        if self.current is subscription:
            self.current = None
        if self.current:
            self.current.touch()
        elif subscription.link.ended:
            self.subscribe()

    def stop(self, error: BaseException | None = None) -> None:
        self.error = self.error or error
        if self.stopping:
            return
        self._unwanted = self.stopping = True
        self._withdraw_offers()
        self._grace_timer = self.core.loop.call_later(self._grace, self.abandon)
        for subscription in self._subscriptions:
            subscription.touch()
        self.proceed_soon()

    def abandon(self) -> None:
        """Stop, and wait no longer for running handlers. Their messages go back with no attempt spent."""
        self.stop()
        if self.workers and not self.abandoned:
            message = f"handlers of {self.queue!r} still ran when it had to stop, so their messages will come again"
            self.core.report(LeaseExpiredError(message))
        self.abandoned = True
        self._proceed()

    def _needed(self) -> int:
        """Count how many more messages may be started, however many workers there are."""
        if self._unwanted:
            return 0
        if self._wanted is None:
            return _MAX_INT
        return max(self._wanted - self.acked - sum(len(s.held) for s in self._subscriptions), 0)

    def room(self) -> int:
        """Count how many handlers could start now."""
        return max(min(self._size - self.workers, self._needed()), 0)

    def shrink(self) -> None:
        """Halve the room if it would then still be half empty."""
        if self._peak <= self._size // 4:
            self._size = max(self._size // 2, self._least)
        self._peak = self.workers

    def receive(self, message: Message) -> None:
        self._waiting.append(message)
        self.proceed_soon()

    def catch_up(self) -> None:
        """Note which messages the workers have taken."""
        while len(self._offered) > len(self._shared):
            message = self._offered.popleft()
            message._subscription.started(message)

    def _withdraw_offers(self) -> None:
        with suppress(IndexError):
            while True:
                self._waiting.appendleft(self._shared.pop())
                self._offered.pop()
        self.catch_up()

    def take_back(self, subscription: Subscription) -> list[Message]:
        """Remove a subscription's unstarted messages."""
        self._withdraw_offers()
        own = [message for message in self._waiting if message._subscription is subscription]
        self._waiting = deque(message for message in self._waiting if message._subscription is not subscription)
        subscription.unstarted = 0
        self.proceed_soon()
        return own

    def _finish(self, message: Message, outcome: Outcome, last: bool) -> None:
        self.catch_up()
        self.workers -= last
        subscription = message._subscription
        subscription.returned(message)
        if not self.abandoned and not (self._manual and outcome is DONE):
            subscription.settle(message, outcome, None)
        if self.current:
            self.current.touch()
        self.proceed_soon()

    def proceed_soon(self) -> None:
        if not self._proceeding:
            self._proceeding = True
            self.core.loop.call_soon(self._proceed)

    def _proceed(self) -> None:
        """Do whatever the last changes have made possible."""
        self._proceeding = False
        self.catch_up()
        if self._wanted is not None and self.acked >= self._wanted:
            self.stop()
        for _ in range(min(len(self._waiting), self._needed() - len(self._offered))):
            self._offered.append(self._waiting.popleft())
            self._shared.append(self._offered[-1])
        self._start_workers()
        for subscription in self._subscriptions:
            subscription.close_if_done()
        if self.stopping and not self._subscriptions and (self.abandoned or not self.workers):
            self.core.consumers.discard(self)
            if self._grace_timer:
                self._grace_timer.cancel()
            self.ready._fail(self.error or ClosedError(f"the consumer of {self.queue!r} stopped before it was ready"))
            conclude(self.finished, self.error)

    def _start_workers(self) -> None:
        while self.workers < self._size and not self._unwanted:
            try:
                message = self._shared.popleft()
            except IndexError:
                return
            self.catch_up()
            self.workers += 1
            self._peak = max(self._peak, self.workers)
            if self.workers == self._size:
                self._size = min(2 * self._size, self._most)
            try:
                self._start_worker(message)
            except RuntimeError as error:  # No thread can be started, or the event loop is closed.
                self.stop(error)
                self._finish(message, RELEASED, True)
