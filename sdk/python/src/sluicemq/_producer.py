"""Streams of publishes, each in order and within its window, over whichever link is there."""

from __future__ import annotations

import secrets
from collections import OrderedDict
from collections.abc import Iterator
from typing import TYPE_CHECKING

from . import _wire
from ._confirm import Confirm
from ._draft import Draft, Receipt
from ._link import Link
from ._outgoing import Outgoing
from .errors import SluiceError, refusal

if TYPE_CHECKING:
    from ._core import Core

_MAX_POSTED = 256 << 10
"""The cost of the pipelined publishes that may be on their way to the reactor before a caller waits."""
_KEPT_PRODUCERS, _PRODUCER_IDLE = 1024, 60.0
"""A client with more producers than that forgets those that have been idle for so long."""
_CROWDED = 4 << 20
"""The unanswered cost, of all producers, beyond which they share a link equally."""
_RESEND_RATE, _MAX_RESEND_PAUSE = 256 << 10, 2.0
"""A producer that is shed again and again slows down to that many bytes a second, or to that pause. Otherwise large
messages going round in circles would crowd out the acks that make room for them."""
_MAX_SIDES, _MAX_SIDE_COST = 8192, 64 << 20
"""Beyond either, a blocked key holds up its destination's others."""
_SIDE_IDLE = 10.0
"""How long a key stays split off after its last publish, since it is likely to be blocked again."""

Destination = tuple[str, bool]
"""A name, and whether it is a topic's."""


class Producers:
    """A blocked publish holds up all later ones of its producer. So there is one for each destination, one for each
    transaction under way, and a side for each key that a quota has blocked."""

    def __init__(self, core: Core) -> None:
        self.core = core
        self.name = secrets.token_urlsafe(12)
        self.posted = self.side_cost = 0
        self.busy: dict[Producer, None] = {}
        self.homes: dict[Destination, Producer] = {}
        self.sides: dict[tuple[Destination, str], Producer] = {}
        self.key_headers: dict[Destination, str] = {}
        self.spare: list[Producer] = []
        """Those of transactions that have ended."""
        self._sweep_at = _KEPT_PRODUCERS
        self._next_prune = 0.0

    def may_post(self, draft: Draft) -> bool:
        """From any thread: tell whether a pipelined publish may return before it is sent. It is only an estimate,
        which bounds what is buffered and spares the callers a wake-up for each message."""
        self.posted += draft.cost
        link, destination = self.core.link, (draft.to, draft.topic)
        if self.posted > _MAX_POSTED or link is None or draft.cost > link.max_message:
            return False
        side = self.sides.get((destination, self.key_of(draft))) if self.sides else None
        producer = side or self.homes.get(destination)
        return producer is not None and not producer.unsent

    def key_of(self, draft: Draft) -> str:
        header = self.key_headers.get((draft.to, draft.topic))
        return draft.key or (draft.headers.get(header, "") if header else "")

    def for_message(self, draft: Draft) -> Producer:
        destination = (draft.to, draft.topic)
        if self.sides and (side := self._side((destination, self.key_of(draft)))):
            return side
        return self.homes.get(destination) or self.new_home(destination)

    def for_transaction(self) -> Producer:
        return self.spare.pop() if self.spare else Producer(self, None)

    def new_home(self, destination: Destination) -> Producer:
        if len(self.homes) >= self._sweep_at:
            stale = self.core.loop.time() - _PRODUCER_IDLE
            self.homes = {to: home for to, home in self.homes.items() if home.pending or home.last_used > stale}
            split = {to for to, _ in self.sides}
            self.key_headers = {to: name for to, name in self.key_headers.items() if to in self.homes or to in split}
            self._sweep_at = max(2 * len(self.homes), _KEPT_PRODUCERS)
        home = self.homes[destination] = Producer(self, destination)
        return home

    def _side(self, lane: tuple[Destination, str]) -> Producer | None:
        now = self.core.loop.time()
        if now >= self._next_prune:
            self._next_prune = now + 1
            self.sides = {other: side for other, side in self.sides.items() if not self._spent(side, now)}
        if lane in self.sides and self._spent(self.sides[lane], now):
            del self.sides[lane]
        return self.sides.get(lane)

    def _spent(self, side: Producer, now: float) -> bool:
        """Tell whether a side has nothing more to keep in order, and is not worth keeping."""
        return not side.pending and (side.shared or now - side.last_used > _SIDE_IDLE or len(self.sides) >= _MAX_SIDES)

    def unanswered(self) -> Iterator[Confirm[Receipt]]:
        return (outgoing.confirm for producer in self.busy for outgoing in producer.pending.values())

    def resume(self) -> None:
        """Send what can be sent. If the client has given up, fail what still waits for a link."""
        for producer in list(self.busy):
            producer.pump()
        if down := self.core.down:
            for outgoing in [o for producer in self.busy for o in producer.pending.values() if not o.request]:
                outgoing.abort(down)


class Producer:
    def __init__(self, family: Producers, destination: Destination | None, *, side: bool = False) -> None:
        self._family, self._core, self.destination, self._is_side = family, family.core, destination, side
        self.name = f"{family.name}.{next(family.core.serial)}"
        self.last_used = family.core.loop.time()
        self.pending: OrderedDict[int, Outgoing] = OrderedDict()
        """All that is unanswered, by number. `unsent` is its tail."""
        self.unsent: OrderedDict[int, Outgoing] = OrderedDict()
        self._seq = self._in_flight = self.window = 0
        self._link: Link | None = None

        self.rewind = False
        """Start again from the first, once nothing is in flight and the pause is over."""
        self._blocked_keys: set[str] = set()
        """Are to be split off then."""
        self.shared = False
        """Marks a side with several keys, which they should leave as soon as they can."""
        self._paused = False
        self.backoff = 0.0
        self.blocker: Outgoing | None = None
        self._cause: SluiceError | None = None

    def add(self, outgoing: Outgoing) -> None:
        self._append(outgoing)
        self.pump()

    def _append(self, outgoing: Outgoing) -> None:
        self._seq += 1
        outgoing.producer, outgoing.seq = self, self._seq
        self.pending[self._seq] = self.unsent[self._seq] = outgoing
        self._family.busy[self] = None
        if self._is_side:
            self._family.side_cost += outgoing.cost

    def remove(self, outgoing: Outgoing) -> None:
        del self.pending[outgoing.seq]
        self.unsent.pop(outgoing.seq, None)
        if self._is_side:
            self._family.side_cost -= outgoing.cost
        if not self.pending:
            del self._family.busy[self]
            self._cause = None
            self._blocked_keys.clear()
            if self.destination is None and len(self._family.spare) < _KEPT_PRODUCERS:
                self._family.spare.append(self)

    def pump(self) -> None:
        """Send what may be sent. Links change only with nothing in flight, so that no publish overtakes another."""
        if not self.pending or not (self.unsent or self.rewind) or self._paused:
            return
        leases = next(iter(self.pending.values())).leases
        link = leases if leases and not leases.ended else self._core.route()
        if link is None or (self._in_flight and (link is not self._link or self.rewind)):
            return
        if link is not self._link:
            self._link, self.window = link, link.window
        moved: set[Producer] = set()
        if self.rewind:
            self.rewind, self.unsent, self._cause = False, self.pending.copy(), None
            if self._blocked_keys:
                moved = self._split()
        self._send(link)
        for producer in moved:
            producer.pump()

    def _send(self, link: Link) -> None:
        while self.unsent:
            outgoing = next(iter(self.unsent.values()))
            if error := outgoing.oversize(link):
                outgoing.conclude(error)
                continue
            if (self._in_flight and self._in_flight + outgoing.cost > self._allowance(link)) or not link.has_room():
                return
            del self.unsent[outgoing.seq]
            self._in_flight += outgoing.cost
            link.in_flight += outgoing.cost
            self.last_used = self._core.loop.time()
            outgoing.send(link, next(iter(self.pending)) - 1, self.last_used)

    def _allowance(self, link: Link) -> int:
        """The window, or less: windows together may hold more than a connection or its node can."""
        if len(link.waiters) >= link.max_requests // 2:
            return 0
        if link.in_flight >= _CROWDED:
            return min(self.window, _CROWDED // len(self._family.busy))
        return self.window

    def landed(self, outgoing: Outgoing) -> None:
        """Take a publish out of flight."""
        assert self._link is not None
        outgoing.request = 0
        self._in_flight -= outgoing.cost
        self._link.in_flight -= outgoing.cost
        if self.blocker is outgoing:
            self.blocker = self._cause = None

    def cancel(self, outgoing: Outgoing) -> None:
        assert self._link is not None
        self._link.send({"op": "cancel", "id": outgoing.request})

    def shed(self, outgoing: Outgoing, error: SluiceError) -> None:
        """Send again, later, what the node had no room for. It refuses all later ones too, so the order holds."""
        if self.rewind:
            return
        self.rewind = self._paused = True
        self.backoff = max(
            _wire.pause_after(error), min(2 * self.backoff, outgoing.cost / _RESEND_RATE, _MAX_RESEND_PAUSE)
        )
        self._core.loop.call_later(self.backoff, self._unpause)
        if self.blocker is None and error.code == "overloaded":
            self.block(None, error)

    def _unpause(self) -> None:
        self._paused = False
        self.pump()

    def block(self, blocker: Outgoing | None, cause: SluiceError) -> None:
        self.blocker, self._cause = blocker, cause
        if on_blocked := self._core.settings.on_blocked:
            self._core.reactor.callbacks.notify(on_blocked, next(iter(self.pending.values())).to, cause)

    def cause_for(self, outgoing: Outgoing) -> SluiceError | None:
        """Say what a publish waits for, in words that name no other's key."""
        cause, blocker = self._cause, self.blocker
        if not (cause and blocker and self.destination) or cause.code != "quota_exceeded":
            return cause
        if self._key_of(blocker) == self._key_of(outgoing):
            return cause
        message = f"quota {cause.limit!r} holds back an earlier publish to {outgoing.to!r}"
        return refusal(cause.code, message, cause.limit, cause.retry_after)

    def _key_of(self, outgoing: Outgoing) -> str:
        return self._family.key_of(outgoing.drafts[0])

    def mixed(self) -> bool:
        """Tell whether the node is to turn back a publish that is blocked for its key."""
        family = self._family
        return not self._is_side and len(family.sides) < _MAX_SIDES and family.side_cost < _MAX_SIDE_COST

    def turned_back(self, outgoing: Outgoing, reply: _wire.Frame) -> None:
        """Note a reply with `split`. The node turns back all later publishes too, until they are sent again."""
        assert self.destination is not None
        self.rewind = True
        self._family.key_headers[self.destination] = reply.get("key_header", "")
        if reply["code"] == "quota_exceeded":
            self._blocked_keys.add(self._key_of(outgoing))

    def _split(self) -> set[Producer]:
        """Give each blocked key a producer, and return those that publishes have moved to.

        One that may be stored already must keep its producer and its number. If there are any, their keys stay,
        and all others leave.
        """
        family, destination, home = self._family, self.destination, self
        assert destination is not None
        blocked, self._blocked_keys = self._blocked_keys, set()
        if staying := {self._key_of(outgoing) for outgoing in self.pending.values() if outgoing.resent}:
            if not self._is_side:
                family.side_cost += sum(outgoing.cost for outgoing in self.pending.values())
                self._is_side, home = True, family.new_home(destination)
            self.shared = True
            family.sides.update({(destination, key): self for key in staying})
        moved = set()
        for outgoing in list(self.pending.values()):
            key = self._key_of(outgoing)
            if (destination, key) not in family.sides and key in blocked and len(family.sides) < _MAX_SIDES:
                family.sides[destination, key] = Producer(family, destination, side=True)
            if (target := family.sides.get((destination, key), home)) is not self:
                self.remove(outgoing)
                target._append(outgoing)
                moved.add(target)
        return moved
