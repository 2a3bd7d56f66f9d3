"""Ends the guarded calls that get no answer, and tells a silent cluster from a client that is only busy."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ._call import Call, Exchange
from ._local import VAGUE_RETRY
from .errors import SluiceError, UnavailableError, refusal

if TYPE_CHECKING:
    from ._core import Core
    from ._quota import Holding

_STEP = 0.05
_BUSY_TIMEOUTS, _BUSY_LEAST = 5, 10.0
"""While other requests are answered, a call waits for so many of its timeouts, and for at least so many seconds."""
_PROBE_TIMEOUT = 5.0


@dataclass(slots=True)
class _Watch:
    due: float
    """When its wait for room is over."""
    timeout: float
    silence: float = -_STEP
    """The step in which it fell due does not count."""


class Watchdog:
    """Adds up steps and not the clock's time. The loop reads its sockets between any two, so neither a starved
    thread nor an answer that waits to be read passes for silence."""

    def __init__(self, core: Core) -> None:
        self._core = core
        self._calls: dict[Call[Holding], _Watch] = {}
        self._running = self.answered = False
        """Links set `answered` for all that shows the cluster at work."""
        self._probe: asyncio.Task[bool] | None = None

    @contextmanager
    def watch(self, call: Call[Holding], wait: float, timeout: float) -> Iterator[None]:
        self._calls[call] = _Watch(self._core.loop.time() + wait, timeout)
        if not self._running:
            self._running = True
            self._core.loop.call_later(_STEP, self._step)
        try:
            yield
        finally:
            del self._calls[call]

    def _step(self) -> None:
        now, mistake = self._core.loop.time(), self._core.mistake()
        answered, self.answered = self.answered, False
        for call, watch in self._calls.items():
            if mistake:
                call.held_by = None
                call.end(mistake)
            elif now >= watch.due:
                watch.silence = 0 if answered else watch.silence + _STEP
                if error := self._verdict(call, watch, now):
                    call.end(error)
        link = self._core.route()
        if link and not answered and not link.has_room() and (self._probe is None or self._probe.done()):
            # Requests that wait for room can fill a link, and then a healthy cluster has nothing to answer.
            self._probe = self._core.reactor.spawn(is_ready(self._core))
        self._running = bool(self._calls)
        if self._running:
            self._core.loop.call_later(_STEP, self._step)

    def _verdict(self, call: Call[Holding], watch: _Watch, now: float) -> SluiceError | None:
        if watch.silence >= watch.timeout:
            return UnavailableError(f"no answer for {watch.timeout:g} s: {call.held_by or self._core.diagnose()}")
        if now - watch.due >= max(_BUSY_TIMEOUTS * watch.timeout, _BUSY_LEAST):
            message = "this process has too much under way to check the quota in time; retry shortly"
            return refusal("overloaded", message, retry_after=VAGUE_RETRY)
        return None


async def is_ready(core: Core) -> bool:
    """Ask the node whether it has a leader, also on a link that has no room for new work."""
    link = core.route()
    if link is None:
        return False
    exchange = Exchange(link)
    link.enqueue({"op": "request", "id": 0, "method": "GET", "path": "/readyz"}, exchange)
    await asyncio.wait([exchange.reply], timeout=_PROBE_TIMEOUT)
    reply = exchange.reply.result() if exchange.reply.done() else None
    return reply is not None and reply.get("status") == 200
