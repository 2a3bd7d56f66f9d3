"""A publish or a transaction, from the call until its producer forgets it."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from typing import TYPE_CHECKING

from . import _wire
from ._confirm import Confirm
from ._draft import OVERHEAD, Draft, Patience, Receipt
from ._link import Link, Waiter
from .errors import (
    BadRequestError,
    CanceledError,
    OutcomeUnknownError,
    SluiceError,
    TimedOutError,
    TooLargeError,
    refusal,
)

if TYPE_CHECKING:
    from ._core import Core
    from ._message import Message
    from ._producer import Producer

WITHDRAW_TIMEOUT = 0.5
"""Bounds the wait to learn what became of a request whose time is up."""
_MAX_SPANS = 1 << 16
"""The spans of pipelined publishes that may wait behind a slow exporter. Further ones are dropped."""


class Outgoing(Waiter):
    # These are defaults, so that a publish pays only for what it sets.
    producer: Producer
    seq = 0
    request = 0
    """Its id while it is in flight."""
    first_sent: float | None = None
    resent = False
    """Once set, it means that the message may be stored."""
    leases: Link | None = None
    """The link on which a transaction's acked messages are held."""
    detached = unwatched = False
    """The call does not wait for the answer, and hands out no confirm either."""
    departure: Confirm[None] | None = None
    """Is set if a detached call waits for the first send."""
    _queued = False
    _timer: asyncio.TimerHandle | None = None
    _withdrawn: SluiceError | None = None
    _held_by: SluiceError | None = None
    _garbled_since: float | None = None

    def __init__(self, core: Core, drafts: Sequence[Draft], patience: Patience, timeout: float | None) -> None:
        self.core, self.drafts, self._patience, self._timeout = core, drafts, patience, timeout
        self.confirm: Confirm[Receipt] = Confirm(core.reactor)
        self.to, self.cost = (drafts[0].to, drafts[0].cost) if drafts else ("", OVERHEAD)

    def submit(self) -> None:
        """From any thread."""
        if self.detached and self.drafts[0].end_span:
            self.confirm._watch(self._end_spans_later)
        self.core.reactor.ask(self._start, self.conclude)

    def interrupt(self) -> None:
        """From any thread: the caller has left."""
        ended = CanceledError("the call was interrupted")
        self.core.reactor.post(self._withdraw, ended)
        if not self.detached:
            for draft in self.drafts:
                draft.end(None, ended)

    def finish(self) -> None:
        """From the caller's thread, once its wait is over."""
        if not self.detached:
            self._end_spans()

    def _end_spans(self) -> None:
        """Ending a span may export it, which the reactor must not wait for."""
        error = self.confirm.exception()
        first = 0 if error else self.confirm.result().id
        for place, draft in enumerate(self.drafts):
            draft.end(first + place if first else None, error)

    def _end_spans_later(self) -> None:
        callbacks = self.core.reactor.callbacks
        if callbacks.backlog() < _MAX_SPANS:
            callbacks.run(self._end_spans)

    def _start(self) -> None:
        core = self.core
        core.producers.posted = 0
        if core.down:
            self.conclude(core.down)
            return
        self._queued = True
        self._choose_producer().add(self)
        if self._timeout is not None and not self.confirm._done and not (self.detached and self.first_sent):
            self._timer = core.loop.call_later(self._timeout, self._time_out)

    def _choose_producer(self) -> Producer:
        return self.core.producers.for_message(self.drafts[0])

    def _frame(self) -> _wire.Fields:
        frame: _wire.Fields = {"op": "publish", "id": 0, **self.drafts[0].current_fields()}
        if self.producer.mixed():
            frame["mixed"] = True
        return frame

    def _describe(self) -> str:
        return f"the message for {self.to!r}"

    def send(self, link: Link, seen: int, now: float) -> None:
        frame = self._frame()
        frame["producer"], frame["seq"], frame["seen"] = self.producer.name, self.seq, seen
        if self._patience.when_full:
            frame["when_full"] = self._patience.when_full
        if self._patience.full_timeout_ms:
            frame["full_timeout_ms"] = self._patience.full_timeout_ms
        if self.first_sent is None:
            self.first_sent = now
            if self.detached and self._timer:
                self._timer.cancel()
            if self.departure:
                self.departure._succeed(None)
        elif self.resent:
            frame["resent"], frame["age_ms"] = True, int((now - self.first_sent) * 1000)
        self.request = link.request(frame, self)

    def oversize(self, link: Link) -> SluiceError | None:
        """Refuse what the node would, without the cost of sending it."""
        if self.resent or self.cost <= link.max_message:
            return None
        for draft in self.drafts:
            if draft.size > link.max_message:
                return TooLargeError(
                    f"the message for {draft.to!r} has {draft.size} bytes and the node accepts {link.max_message}; "
                    "send less or raise the node's limit"
                )
        if self.cost > link.max_frame:
            return TooLargeError(f"the request has {self.cost} bytes and the node accepts {link.max_frame}; split it")
        return None

    def replied(self, reply: _wire.Frame) -> None:
        producer = self.producer
        producer.landed(self)
        producer.window = reply.get("window") or producer.window
        if reply.get("code"):
            self._refused(reply)
        else:
            producer.backoff = 0
            self.conclude(Receipt(reply.get("message_id", 0), reply.get("duplicate", False)))
        producer.pump()

    def _refused(self, reply: _wire.Frame) -> None:
        error, split = _wire.error_of(reply), reply.get("split") and self.producer.destination is not None
        self.resent |= error.code == "unavailable"
        if split:
            self.producer.turned_back(self, reply)
        if self._withdrawn and error.code == "canceled" and error.limit:
            # What the node says of a quota as it lets go is newer than the wait that it named first.
            self.abort(refusal("quota_exceeded", f"{self._withdrawn}: {error}", error.limit, error.retry_after))
        elif self._withdrawn and (split or error.code == "canceled" or _wire.is_passing(error)):
            self.abort(_wire.gave_up(self._withdrawn, self._held_by))
        elif split:
            pass
        elif _wire.is_passing(error) and self._may_retry():
            self.producer.shed(self, error)
        else:
            self.conclude(error)

    def _may_retry(self) -> bool:
        when_full, full_timeout_ms = self._patience
        waited = self.core.loop.time() - (self.first_sent or 0)
        return self.resent or (when_full != "fail" and (not full_timeout_ms or waited * 1000 < full_timeout_ms))

    def lost(self, link: Link) -> None:
        self.producer.landed(self)
        self.producer.rewind = self.resent = True
        now = self.core.loop.time()
        self._garbled_since = (self._garbled_since or now) if link.malformed else None
        if self._withdrawn:
            self.abort(self._withdrawn)
        elif self._garbled_since and now - self._garbled_since >= self.core.settings.give_up_after:
            self.abort(SluiceError(link.ended))

    def blocked(self, cause: SluiceError) -> None:
        if self._withdrawn:  # The node ignores a withdrawal while the publish is in the log.
            self.producer.cancel(self)
        self.producer.block(self, cause)

    def parked(self) -> bool:
        return self.producer.blocker is not None

    def _time_out(self) -> None:
        ended = TimedOutError(f"the timeout of {self._timeout:g} s passed")
        self._withdraw(ended)
        if not self.confirm._done:
            self._timer = self.core.loop.call_later(WITHDRAW_TIMEOUT, self.conclude, self._unknown(ended))

    def _withdraw(self, ended: SluiceError) -> None:
        if self.confirm._done or not self._queued:
            return
        self._withdrawn, self._held_by = ended, self.producer.cause_for(self)
        if self.request:
            self.producer.cancel(self)
        else:
            self.abort(_wire.gave_up(ended, self._held_by))
            self.producer.pump()

    def _unknown(self, cause: SluiceError) -> SluiceError:
        return OutcomeUnknownError(f"{self._describe()} was sent and may or may not be stored: {cause}")

    def abort(self, cause: SluiceError) -> None:
        """End it, while it is not in flight, without the cluster's answer."""
        self.conclude(self._unknown(cause) if self.resent else cause)

    def conclude(self, result: Receipt | SluiceError) -> None:
        """Give the caller its answer, if it has none yet. While it is in flight it stays in its producer's window."""
        if self._queued and not self.request:
            self._queued = False
            self.producer.remove(self)
        if self.confirm._done:
            return
        if self._timer:
            self._timer.cancel()
        if isinstance(result, Receipt):
            self._succeed(result)
            return
        if self.departure and self.first_sent is None:
            self.departure._fail(result)
        elif self.detached and not isinstance(self._withdrawn, CanceledError):  # An interrupted caller knows.
            self.core.failure = self.core.failure or result
            if self.unwatched:
                self.core.report(result)
        self.confirm._fail(result)

    def _succeed(self, receipt: Receipt) -> None:
        self.confirm._succeed(receipt)


class Commit(Outgoing):
    def __init__(
        self, core: Core, drafts: Sequence[Draft], acks: Sequence[Message], patience: Patience, timeout: float | None
    ) -> None:
        super().__init__(core, drafts, patience, timeout)
        self._acks = acks
        self.cost = max(sum(draft.cost for draft in drafts), OVERHEAD)
        values = 1 + sum(1 + 2 * (len(draft.fields) + len(draft.headers) + 2 * bool(draft.due)) for draft in drafts)
        if len(drafts) + len(acks) > _wire.MAX_ITEMS or values > _wire.MAX_VALUES:
            raise TooLargeError(
                f"the transaction has too many publishes, acks or headers ({len(drafts)} publishes, "
                f"{len(acks)} acks); split it"
            )
        for message in acks:
            self.leases = message._subscription.link
            if self.leases.core is not core:
                raise BadRequestError(
                    f"message {message.id} came through another client or process; begin the transaction there"
                )

    def _choose_producer(self) -> Producer:
        return self.core.producers.for_transaction()

    def _frame(self) -> _wire.Fields:
        return {
            "op": "commit",
            "id": 0,
            "messages": [draft.current_fields() for draft in self.drafts],
            "acks": [{"consumer": message._subscription.id, "tag": message._tag} for message in self._acks],
        }

    def _describe(self) -> str:
        return "the transaction"

    def _succeed(self, receipt: Receipt) -> None:
        for message in self._acks:
            message._subscription.committed(message)
        super()._succeed(receipt)
