"""One connection to one node: frames, requests in flight, and the watch on its pulse."""

from __future__ import annotations

import asyncio
import socket
from collections import deque
from typing import TYPE_CHECKING, cast

from . import _wire
from ._confirm import resolve
from ._settings import Address
from ._wire import Fields, Frame, MalformedError
from .errors import SluiceError

if TYPE_CHECKING:
    from ._core import Core
    from ._quota import Holding
    from ._subscription import Subscription

TICK = 0.1
"""How often a link with work in hand renews leases and checks on its node. An idle one wakes only for heartbeats."""
_PROBE_AFTER = 0.3
_SUSPECT_AFTER = 1.0
"""How long a ping may go unanswered before the client looks for another node. It leaves only if one accepts while
this one is still silent, so a stall that holds up every node costs nothing."""
_MISSED_HEARTBEATS = 3
_PROGRESS = 1024
"""The bytes of an unfinished frame that count as a sign of life. Pongs that vanish into a false length do not."""
_OPENING = 16
_NO_ANSWERS = ("unavailable", "overloaded", "outcome_unknown", "canceled")
"""What a node can reply with no leader."""

SILENT = "the node does not answer"


class Waiter:
    """A request that awaits its reply. It gets exactly one of `replied` and `lost`."""

    __slots__ = ()

    def replied(self, reply: Frame) -> None:
        raise NotImplementedError

    def lost(self, link: Link) -> None:
        raise NotImplementedError

    def blocked(self, cause: SluiceError) -> None:
        """Hear that the node keeps it waiting for room."""

    def parked(self) -> bool:
        """Tell whether it waits for room, and could as well wait on another node."""
        return False


class Link(asyncio.Protocol):
    def __init__(self, core: Core, address: Address) -> None:
        self.core, self.address = core, address
        self._loop = core.loop
        self.born = self._loop.time()
        self.opening = b""
        """The first bytes that arrived, by which a wrong port is recognised."""
        self.ended = ""
        """Why it has failed."""
        self.connected = self.malformed = self.draining = self.heard = False
        self.unanswered = 0.0
        """How long a ping has been waiting."""

        self.waiters: dict[int, Waiter] = {}
        self.subscriptions: dict[int, Subscription] = {}
        self.permits: set[Holding] = set()
        self.in_flight = 0
        """The cost of the publishes among the waiters."""
        self.window = self.max_message = self.max_frame = self.max_requests = 0

        self._input = bytearray()
        self._unheard = 0
        self._arrival: asyncio.Future[None] | None = None
        self._hung_up: Exception | None = None
        self._started = self._flushing = self._wanted = False
        self._output = _wire.Encoder()
        self._deferred: deque[tuple[Fields, Waiter | None]] = deque()
        self._last_id = 0

        self._heartbeat = self._quiet = self._since_ping = 0.0
        self._pinged = self._resting = False
        self._timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self.connected = True
        self._socket: socket.socket = transport.get_extra_info("socket")
        self.core.reactor.sockets.add(self._socket)

    def connection_lost(self, exc: Exception | None) -> None:
        self._hung_up = exc or ConnectionResetError("the node hung up")
        if self._started:
            self.fail(str(self._hung_up))
        else:
            self.close()
            self._wake_handshake()

    def close(self) -> None:
        if self.connected and self._socket in self.core.reactor.sockets:
            self.core.reactor.sockets.remove(self._socket)
            self._transport.abort()

    def data_received(self, data: bytes) -> None:
        self._input += data
        if self._started:
            self._unheard += len(data)
            self._read()
        else:
            self.opening += data[: _OPENING - len(self.opening)]
            self._wake_handshake()

    def _wake_handshake(self) -> None:
        if self._arrival is not None:
            resolve(self._arrival, None)

    async def exchange(self, *frames: Fields) -> Frame:
        """Send frames and return the next that arrives. It serves until `start`."""
        for frame in frames:
            self._output.add(frame)
        if self._hung_up is None:
            self._transport.write(self._output.take())
        while (payload := self._next_payload(_wire.SMALL_FRAME)) is None:
            if self._hung_up is not None:
                raise self._hung_up
            self._arrival = self._loop.create_future()
            await self._arrival
        return _wire.decode(payload)

    def welcomed(self, welcome: Frame) -> None:
        self._heartbeat = min(welcome.get("heartbeat_ms", 0) / 1000, 60)
        if welcome["op"] != "welcome" or not self._heartbeat or welcome.get("version") != _wire.VERSION:
            raise MalformedError("its first frame is no welcome")
        self.window = welcome.get("window", 0)
        self.max_message = welcome.get("max_message") or _wire.MAX_FRAME
        self.max_frame = welcome.get("max_frame") or _wire.MAX_FRAME
        self.max_requests = welcome.get("max_requests") or _wire.MAX_ITEMS

    def start(self) -> None:
        self._started, self.born = True, self._loop.time()
        self._watch(TICK)
        self._loop.call_soon(self._read)  # Frames may have come with the welcome.
        if self._hung_up is not None:
            self._loop.call_soon(self.fail, str(self._hung_up))

    def fail(self, cause: str) -> None:
        """End the link, and all that depended on it."""
        if self.ended:
            return
        self.ended = f"the connection to {self.address} ended: {cause}"
        self.close()
        if self._timer is not None:
            self._timer.cancel()
        self.core.forget(self)
        waiters = [*self.waiters.values(), *(waiter for _, waiter in self._deferred if waiter)]
        self.waiters.clear()
        self._deferred.clear()
        self._input = bytearray()
        for waiter in waiters:
            waiter.lost(self)
        for subscription in list(self.subscriptions.values()):
            subscription.end(self.ended)
        while self.permits:
            self.permits.pop().lose()
        self.core.resume()

    def send(self, frame: Fields) -> None:
        """Send a frame that gets no reply. All that is sent in one turn of the loop shares a write."""
        if not self.ended:
            self._output.add(frame)
            self.flush_soon()

    def has_room(self) -> bool:
        """Tell whether new work may be sent. The last quarter of max_requests is kept for what ends work."""
        if len(self.waiters) < max(self.max_requests * 3 // 4, 1) and not self._deferred:
            return True
        self._wanted = True
        return False

    def request(self, frame: Fields, waiter: Waiter) -> int:
        """Send new work, for which the caller has found room, and return its id.

        A frame that can be too large has a place for the id at its start, which is where a node then looks for it.
        """
        frame["id"] = self._last_id = self._last_id + 1
        self.waiters[self._last_id] = waiter
        self.send(frame)
        if self._resting:
            self._resting = False
            self._watch(TICK)
        return self._last_id

    def enqueue(self, frame: Fields, waiter: Waiter | None) -> None:
        """Send what needs no room of the caller's, such as an ack, in order and within max_requests."""
        self._deferred.append((frame, waiter))
        self._send_deferred()

    def _send_deferred(self) -> None:
        while self._deferred and (self._deferred[0][1] is None or len(self.waiters) < self.max_requests):
            frame, waiter = self._deferred.popleft()
            if waiter is None:
                self.send(frame)
            else:
                self.request(frame, waiter)

    def flush_soon(self) -> None:
        if not self._flushing:
            self._flushing = True
            self._loop.call_soon(self._flush)

    def _flush(self) -> None:
        if self.ended:
            return
        if not self._deferred:
            for subscription in self.subscriptions.values():
                subscription.report()
        self._flushing = False
        if data := self._output.take():
            self._transport.write(data)

    def _next_payload(self, limit: int) -> bytearray | None:
        buffer = self._input
        if len(buffer) < 4:
            return None
        end = 4 + int.from_bytes(buffer[:4], "big")
        if end > limit:
            raise MalformedError(f"the node announced a frame of {end - 4} bytes")
        if len(buffer) < end:
            return None
        payload = buffer[4:end]
        del buffer[:end]
        return payload

    def _read(self) -> None:
        try:
            while (payload := self._next_payload(_wire.MAX_FRAME)) is not None:
                self._unheard = _PROGRESS
                self._dispatch(_wire.decode(payload))
        except MalformedError as error:
            self.malformed = True
            self.fail(str(error))
        if self._unheard >= _PROGRESS:
            self.heard, self._unheard = True, 0
            self.core.watchdog.answered |= len(self._input) >= _PROGRESS  # A long frame is on its way.
        if self._deferred:
            self._send_deferred()
            self.flush_soon()
        if self._wanted and not self.ended and self.has_room():
            self._wanted = False
            self.core.resume()

    def _dispatch(self, frame: Frame) -> None:
        match frame["op"]:
            case "reply":
                if frame.get("code") not in _NO_ANSWERS and frame.get("status", 0) < 500:
                    self.core.watchdog.answered = True
                if waiter := self.waiters.pop(frame.get("id", 0), None):
                    waiter.replied(frame)
            case "deliver":
                self.core.watchdog.answered = True
                if subscription := self.subscriptions.get(frame.get("consumer", 0)):
                    subscription.receive(frame)
            case "blocked":
                if waiter := self.waiters.get(frame.get("id", 0)):
                    waiter.blocked(_wire.error_of(frame))
            case "recall":
                if subscription := self.subscriptions.get(frame.get("consumer", 0)):
                    subscription.release_unstarted()
            case "stopped":
                if subscription := self.subscriptions.get(frame.get("consumer", 0)):
                    subscription.refused(_wire.error_of(frame))
            case "nodes":
                self.core.learn(self.address, frame.get("cluster", ""), frame.get("addresses", []))
            case "draining":
                self._drain()
            case "close":
                error = _wire.error_of(frame)
                if error.code == "canceled":  # An operator closed it, which reconnecting would otherwise hide.
                    self.core.report(error)
                self.fail(str(error))

    def _drain(self) -> None:
        self.draining = True
        self._watch(TICK)
        if self.core.link is self:
            self.core.seek_successor(self)
        for subscription in list(self.subscriptions.values()):
            subscription.drain()

    def _drained(self) -> bool:
        """Tell whether closing now would repeat no work and lose no answer."""
        busy = self.subscriptions or self.permits or self._deferred
        return self.draining and not busy and all(waiter.parked() for waiter in self.waiters.values())

    def _watch(self, step: float) -> None:
        if self._timer is not None:
            self._timer.cancel()
        self._timer = self._loop.call_later(step, self._check, step)

    def _check(self, step: float) -> None:
        """Add up steps and read no clock, so that a pause of this process is not taken for the node's silence."""
        core = self.core
        if self._drained():
            return self.fail("the node is stopping")
        if self.heard:
            self.heard = self._pinged = False
            self._quiet = self.unanswered = 0
            if core.link is self and not self.draining:
                core.end_dialing()
        else:
            self._quiet += step
            self.unanswered += step if self._pinged else 0
        if self.unanswered >= _SUSPECT_AFTER:
            if self.unanswered >= min(_MISSED_HEARTBEATS * self._heartbeat, core.settings.give_up_after):
                return self.fail(SILENT)
            if core.link is self:
                core.seek_successor(self)

        self._since_ping += step
        if self._since_ping >= self._heartbeat or (not self._pinged and self._quiet >= _PROBE_AFTER):
            self.send({"op": "ping"})
            self._since_ping, self._pinged = 0, True
        for subscription in self.subscriptions.values():
            subscription.tick()
        self._resting = not (self.waiters or self.subscriptions or self.permits or self.draining)
        return self._watch(max(self._heartbeat - self._since_ping, TICK) if self._resting else TICK)
