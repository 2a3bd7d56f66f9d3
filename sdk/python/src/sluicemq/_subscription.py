"""A consumer as one node knows it. Its leases end with it."""

from __future__ import annotations

from collections import OrderedDict
from typing import TYPE_CHECKING

from . import _wire
from ._confirm import Confirm, conclude
from ._link import TICK, Link, Waiter
from ._message import DONE, Message, Outcome
from .errors import LeaseExpiredError, OutcomeUnknownError, SluiceError

if TYPE_CHECKING:
    from ._consumer import Consumption

_STOPPED = "its consumer has stopped"


class Subscription(Waiter):
    def __init__(self, consumer: Consumption, link: Link) -> None:
        self.consumer, self.link, self.id = consumer, link, next(link.core.serial)
        self.held: OrderedDict[int, Message] = OrderedDict()
        """The messages that are started and not settled, by tag."""
        self.unstarted = self._running = self._taken = 0
        self._lasting = self._taken_at_tick = 0
        """The handlers that were already running at the last tick, and the last tag that was taken then."""
        self._acks: list[int] = []
        self._confirms: list[Confirm[None]] = []
        self._stale = self._closing = False
        self._unanswered = 0
        self._ended = ""

    def open(self) -> None:
        self.link.subscriptions[self.id] = self
        frame = {"op": "consume", "id": 0, "consumer": self.id, "idle": self.consumer.room(), **self.consumer.source}
        self.link.enqueue(frame, self)

    def replied(self, reply: _wire.Frame) -> None:
        if reply.get("code"):
            self.refused(_wire.error_of(reply))
        else:
            self.consumer.ready._succeed(None)

    def lost(self, link: Link) -> None:
        """A failed link ends its subscriptions itself."""

    def refused(self, error: SluiceError) -> None:
        if _wire.is_passing(error):
            self.link.core.loop.call_later(max(_wire.pause_after(error), TICK), self.consumer.subscribe)
        else:
            self.consumer.stop(error)
        self.end(str(error))

    def receive(self, frame: _wire.Frame) -> None:
        self.unstarted += 1
        self.consumer.receive(Message(self, frame))

    def started(self, message: Message) -> None:
        self.held[message._tag], self._taken = message, message._tag
        self.unstarted -= 1
        self._running += 1
        self.touch()

    def returned(self, message: Message) -> None:
        self._running -= 1
        if message._tag <= self._taken_at_tick:
            self._lasting -= 1

    def tick(self) -> None:
        """Only a long handler causes a renewal, so that a message which is merely left unacked does time out."""
        if self._lasting > 0 and not self._closing:
            self.link.send({"op": "renew", "consumer": self.id})
        self._lasting, self._taken_at_tick = self._running, self._taken
        if self.consumer.current is self:
            self.consumer.shrink()

    def release_unstarted(self) -> None:
        """Hand back what no handler has seen. It answers a recall, so it sends a frame even if there is nothing."""
        if self._closing:
            return
        tags = [message._tag for message in self.consumer.take_back(self)]
        for start in range(0, len(tags) or 1, _wire.MAX_ITEMS):
            self._send({"verdict": "released", "tags": tags[start : start + _wire.MAX_ITEMS]}, None)

    def drain(self) -> None:
        """Finish what is started, while a successor takes over."""
        consumer = self.consumer
        if consumer.current is self:
            consumer.current = None
        if not consumer.transient:  # What a non-durable subscriber handed back would be lost.
            self.release_unstarted()
        consumer.proceed_soon()

    def close_if_done(self) -> None:
        """End it if it drains or stops. The node takes back, with no attempt spent, whatever is still held."""
        consumer = self.consumer
        if self._closing or self.link.ended or (self._running and not consumer.abandoned):
            return
        if consumer.stopping or not (consumer.current is self or self.held or self.unstarted):
            self.report()
            self._closing = True
            self._unanswered += 1
            self.link.enqueue({"op": "stop", "consumer": self.id}, _Stop(self))

    def answered(self) -> None:
        self._unanswered -= 1
        if self._closing and not self._unanswered:
            self.end(_STOPPED)

    def end(self, cause: str) -> None:
        if self._ended:
            return
        self._ended = cause
        if self._acks:
            self.conclude(self._confirms, self._no_lease())
            self._acks, self._confirms = [], []
        del self.link.subscriptions[self.id]
        self.consumer.forget(self)
        self.held.clear()

    def _no_lease(self) -> SluiceError:
        cause = self._ended or _STOPPED
        return LeaseExpiredError(f"a message of {self.consumer.queue!r} is no longer held and may come again: {cause}")

    def conclude(self, confirms: list[Confirm[None]], error: SluiceError | None) -> None:
        for confirm in confirms:
            conclude(confirm, error)
        if error:
            self.link.core.report(error)
            if self.consumer.stopping:
                self.consumer.error = self.consumer.error or error

    def committed(self, message: Message) -> None:
        self.consumer.catch_up()
        if not message._settled:
            self._let_go(message, DONE)

    def _let_go(self, message: Message, outcome: Outcome) -> None:
        message._settled = True
        self.held.pop(message._tag, None)
        self.consumer.acked += outcome is DONE
        self.consumer.proceed_soon()
        self.touch()

    def _is_late(self, message: Message, confirm: Confirm[None] | None) -> bool:
        """Answer an attempt to settle a message whose lease is known to be gone."""
        self.consumer.catch_up()
        if message._settled:
            if confirm:
                confirm._fail(LeaseExpiredError(f"message {message.id} is already settled; ack or nack it only once"))
            return True
        if self._ended or self._closing:
            message._settled = True
            self.conclude([confirm] if confirm else [], self._no_lease())
        return message._settled

    def settle(self, message: Message, outcome: Outcome, confirm: Confirm[None] | None) -> None:
        """An ack joins the batch for the next write. The rarer verdicts go alone."""
        if self._is_late(message, confirm):
            return
        self._let_go(message, outcome)
        if outcome is not DONE:
            self._send({"tags": [message._tag], **outcome._asdict()}, [confirm] if confirm else [])
            return
        self._acks.append(message._tag)
        if confirm:
            self._confirms.append(confirm)
        if len(self._acks) == _wire.MAX_ITEMS:
            self.report()

    def ack_through(self, message: Message, confirm: Confirm[None]) -> None:
        if self._is_late(message, confirm):
            return
        self.report()  # The batch names lower tags, which must still be held when it arrives.
        while self.held and next(iter(self.held)) <= message._tag:
            self._let_go(next(iter(self.held.values())), DONE)
        self._send({"up_to": message._tag}, [confirm])

    def touch(self) -> None:
        """Have the next write report the acks and the progress."""
        if not self._stale:
            self._stale = True
            self.link.flush_soon()

    def report(self) -> None:
        if self._ended or self._closing:
            return
        if self._acks:
            acks, confirms, self._acks, self._confirms = self._acks, self._confirms, [], []
            self._send({"tags": acks}, confirms)
        elif self._stale:
            self._send({}, None)

    def _send(self, fields: _wire.Fields, confirms: list[Confirm[None]] | None) -> None:
        """Add the progress to a settle frame. Without a list of whom to tell, ask for no reply."""
        self._stale = False
        idle = self.consumer.room() if self.consumer.current is self else 0
        frame = {"op": "settle", "consumer": self.id, "taken": self._taken, "idle": idle, **fields}
        self._unanswered += confirms is not None
        self.link.enqueue(frame, None if confirms is None else _Settlement(self, confirms))


class _Settlement(Waiter):
    def __init__(self, subscription: Subscription, confirms: list[Confirm[None]]) -> None:
        self._subscription, self._confirms = subscription, confirms

    def replied(self, reply: _wire.Frame) -> None:
        self._subscription.conclude(self._confirms, _wire.error_of(reply) if reply.get("code") else None)
        self._subscription.answered()

    def lost(self, link: Link) -> None:
        queue = self._subscription.consumer.queue
        message = f"an ack for {queue!r} was sent and not confirmed, so its message may come again: {link.ended}"
        self._subscription.conclude(self._confirms, OutcomeUnknownError(message))


class _Stop(Waiter):
    def __init__(self, subscription: Subscription) -> None:
        self._subscription = subscription

    def replied(self, reply: _wire.Frame) -> None:
        self._subscription.answered()

    def lost(self, link: Link) -> None:
        """A failed link ends its subscriptions itself."""
