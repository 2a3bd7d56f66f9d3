"""Requests outside any producer or consumer. Each is a coroutine on the reactor."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Generic, TypeVar

from . import _wire
from ._confirm import Confirm, resolve
from ._link import Link, Waiter
from .errors import ClosedError, OutcomeUnknownError, QuotaError, SluiceError, TimedOutError, refusal

if TYPE_CHECKING:
    from ._core import Core

T = TypeVar("T")


class Call(Generic[T]):
    """Runs a coroutine for a caller on another thread, and cancels it when the time is up or the caller has left."""

    def __init__(self, core: Core, work: Callable[[Call[T]], Coroutine[object, None, T]], timeout: float | None):
        self.core, self._work, self._timeout = core, work, timeout
        self.confirm: Confirm[T] = Confirm(core.reactor)
        self.in_doubt = False
        """Is set by the work while ending it would leave the outcome unknown."""
        self.held_by: SluiceError | None = None
        self.undo: Callable[[], None] | None = None
        """Is set by work whose result must be given back if nobody takes it."""
        self._task: asyncio.Task[T] | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._timed_out = False
        self._verdict: SluiceError | None = None
        self._garbled_since: float | None = None

    def submit(self) -> None:
        """From any thread."""
        self.core.reactor.ask(self._start, self.confirm._fail)

    def interrupt(self) -> None:
        """From any thread: the caller has left."""
        self.core.reactor.post(self._abandon)

    def finish(self) -> None:
        """There is nothing to do on the caller's thread."""

    def _start(self) -> None:
        self._task = self.core.reactor.spawn(self._work(self))
        self._task.add_done_callback(self._ended)
        if self._timeout is not None:
            self._timer = self.core.loop.call_later(self._timeout, self._time_out)

    def extend(self, seconds: float) -> None:
        """Move the deadline on."""
        if self._timer:
            self._timer.cancel()
            self._timer = self.core.loop.call_at(self._timer.when() + seconds, self._time_out)

    def _time_out(self) -> None:
        self._timed_out = self._task is not None and self._task.cancel()

    def end(self, error: SluiceError) -> None:
        """Withdraw it. It fails with this error, unless a quota was known to hold it back."""
        if self._task and self._task.cancel():
            self._verdict = self.held_by if isinstance(self.held_by, QuotaError) else error

    def _abandon(self) -> None:
        if self._task and not self._task.cancel() and self.undo:
            self.undo()

    def _ended(self, task: asyncio.Task[T]) -> None:
        if self._timer:
            self._timer.cancel()
        if task.cancelled() and self._verdict:
            self.confirm._fail(self._verdict)
        elif task.cancelled():
            ended: TimedOutError | ClosedError = self.core.reactor.refusal()
            if self._timed_out:
                ended = TimedOutError(f"the timeout of {self._timeout:g} s passed")
            unknown = OutcomeUnknownError(f"the cluster has not answered, so the outcome is unknown: {ended}")
            self.confirm._fail(unknown if self.in_doubt else _wire.gave_up(ended, self.held_by))
        elif error := task.exception():
            self.confirm._fail(error)
        else:
            self.confirm._succeed(task.result())

    def may_repeat_after(self, link: Link) -> bool:
        """A link that ends is worth another try, unless answers have been malformed for the whole give-up time."""
        now = self.core.loop.time()
        self._garbled_since = (self._garbled_since or now) if link.malformed else None
        return self._garbled_since is None or now - self._garbled_since < self.core.settings.give_up_after


class Exchange(Waiter):
    """One frame and its reply, which is None if the link has ended first."""

    def __init__(self, link: Link) -> None:
        self.link = link
        self.reply: asyncio.Future[_wire.Frame | None] = link.core.loop.create_future()

    def replied(self, reply: _wire.Frame) -> None:
        resolve(self.reply, reply)

    def lost(self, link: Link) -> None:
        resolve(self.reply, None)


def unknown_after(link: Link) -> SluiceError:
    return OutcomeUnknownError(f"the request was sent and its outcome is unknown: {link.ended}")


async def ask(call: Call[T], frame: _wire.Fields, *, repeatable: bool) -> _wire.Frame:
    """Return a reply that is no refusal."""
    while True:
        exchange = Exchange(await call.core.link_with_room())
        exchange.link.request(frame, exchange)
        call.in_doubt = not repeatable
        reply = await exchange.reply
        if reply is None:
            if repeatable and call.may_repeat_after(exchange.link):
                continue
            raise unknown_after(exchange.link)
        if not reply.get("code"):
            return reply
        call.in_doubt, call.held_by = False, _wire.error_of(reply)
        if call.held_by.code != "overloaded":
            raise call.held_by
        await asyncio.sleep(_wire.pause_after(call.held_by))


async def request(call: Call[T], method: str, path: str, body: bytes) -> bytes:
    frame = {"op": "request", "id": 0, "method": method, "path": path, "body": body}
    reply = await ask(call, frame, repeatable=method == "GET")
    status, answer = reply.get("status", 0), reply.get("body", b"")
    if status // 100 == 2:
        return answer
    try:
        document = json.loads(answer) if len(answer) <= _wire.SMALL_FRAME else None
    except (ValueError, RecursionError):
        document = None
    match document:
        case {"code": str(code), "message": str(message), **rest} if code:
            limit, wait = rest.get("limit", ""), rest.get("retry_after_ms")
            raise refusal(code, message, str(limit), wait / 1000 if type(wait) is int and 0 < wait < 1 << 64 else None)
    code = "not_found" if status == 404 else "outcome_unknown" if status >= 500 else "bad_request"
    raise refusal(code, f"{method} {path}: the node answered {status} {answer[:200]!r}")
