"""A delivery, and the ways in which a handler ends it."""

from __future__ import annotations

from collections.abc import Callable
from datetime import datetime, timedelta, timezone
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from . import _check
from ._confirm import Confirm
from ._wire import Frame

if TYPE_CHECKING:
    from ._subscription import Subscription

_MAX_REASON = 1024
_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
_LAST_MS = 253_402_300_799_999
"""The end of the year 9999, which a datetime cannot pass."""


class Snooze(Exception):
    """Raised by a handler, it brings the message back after a delay and spends no attempt."""

    def __init__(self, delay: _check.Duration) -> None:
        super().__init__(delay)
        self.delay = _check.seconds("delay", delay)


class SnoozeKey(Snooze):
    """Raised by a handler, it puts the message back in its place and pauses its whole key, for every consumer."""


class Hopeless(Exception):
    """Raised by a handler, it dead-letters the message now. Its text, or else its cause's, is the reason."""


class Outcome(NamedTuple):
    """A handler's result as the node is told it."""

    verdict: str
    reason: str = ""
    delay_ms: int = 0

    @classmethod
    def of(cls, error: BaseException) -> Outcome:
        if isinstance(error, Snooze):
            verdict = "key_postponed" if isinstance(error, SnoozeKey) else "postponed"
            return cls(verdict, f"snoozed for {error.delay:g} s", _check.millis("delay", error.delay))
        if isinstance(error, Hopeless):
            return cls("hopeless", _reason(error if error.args else error.__cause__ or error))
        return cls("failed", _reason(error))


DONE, RELEASED = Outcome("done"), Outcome("released")


def _reason(error: BaseException) -> str:
    try:
        text = str(error)
    except Exception:  # noqa: BLE001 - The message must be settled whatever its error's __str__ does.
        text = ""
    if type(error) is not Hopeless or not text:
        text = f"{type(error).__name__}: {text}".removesuffix(": ")
    return text[:_MAX_REASON].encode(errors="replace")[:_MAX_REASON].decode(errors="ignore")


class Message:
    """One delivery. In its key and headers, bytes that are not UTF-8 are kept as by "surrogateescape"."""

    __slots__ = ("_frame", "_settled", "_subscription", "_tag", "body", "headers", "id")

    def __init__(self, subscription: Subscription, frame: Frame) -> None:
        self._subscription, self._frame, self._tag, self._settled = subscription, frame, frame.get("tag", 0), False
        self.id: int = frame.get("message_id", 0)
        """Stays the same through redelivery, retry queues and dead-lettering."""
        self.body: bytes = frame.get("body", b"")
        self.headers: dict[str, str] = frame.get("headers") or {}

    def __repr__(self) -> str:
        return f"<Message {self.id} of {self.queue!r}, attempt {self.attempt}, {len(self.body)} bytes>"

    @property
    def text(self) -> str:
        """The body, read as UTF-8."""
        return self.body.decode()

    @property
    def queue(self) -> str:
        """The queue that it was published to, or the topic."""
        return self._frame.get("to", "")

    @property
    def topic(self) -> bool:
        return self._frame.get("topic", False)

    @property
    def key(self) -> str:
        return self._frame.get("key", "")

    @property
    def priority(self) -> int:
        return self._frame.get("priority", 4)

    @property
    def non_persistent(self) -> bool:
        return self._frame.get("non_persistent", False)

    @property
    def published(self) -> datetime:
        return _moment(self._frame.get("published_ms", 0))

    @property
    def expires(self) -> datetime | None:
        return _moment(ms) if (ms := self._frame.get("expires_ms")) else None

    @property
    def attempt(self) -> int:
        """1 plus the failed attempts so far."""
        return self._frame.get("attempt", 1)

    @property
    def redelivered(self) -> bool:
        """An earlier consumer may have started it."""
        return self._frame.get("redelivered", False)

    @property
    def origin(self) -> str:
        """In a retry or dead-letter queue, where it came from."""
        return self._frame.get("origin", "")

    @property
    def reason(self) -> str:
        """In a retry or dead-letter queue, why it is there."""
        return self._frame.get("reason", "")

    @property
    def failures(self) -> int:
        """In a retry or dead-letter queue, after how many attempts it came."""
        return self._frame.get("failures", 0)

    def ack(self) -> Confirm[None]:
        """Settle it as done, without waiting. A confirmed ack is final."""
        return self._settle(partial(self._subscription.settle, self, DONE))

    def ack_through(self) -> Confirm[None]:
        """Ack it and every earlier message that its consumer holds on the same connection, running or not."""
        return self._settle(partial(self._subscription.ack_through, self))

    def nack(self, error: BaseException | None = None) -> Confirm[None]:
        """Settle it as if its handler had raised `error`. With none, it goes back at once and spends no attempt."""
        if not isinstance(error, BaseException | None):
            raise TypeError(f"the error is of type {type(error).__name__}; give an exception, such as Hopeless(reason)")
        return self._settle(partial(self._subscription.settle, self, RELEASED if error is None else Outcome.of(error)))

    def _settle(self, how: Callable[[Confirm[None]], None]) -> Confirm[None]:
        reactor = self._subscription.link.core.reactor
        confirm: Confirm[None] = Confirm(reactor)
        reactor.ask(partial(how, confirm), confirm._fail)
        return confirm


def _moment(ms: int) -> datetime:
    return _EPOCH + timedelta(milliseconds=min(ms, _LAST_MS))
