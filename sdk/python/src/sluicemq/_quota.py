"""Asking quotas for room, and giving permits back."""

from __future__ import annotations

import asyncio
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Literal

from . import _check, _wire
from ._call import Call, Exchange, unknown_after
from ._confirm import Confirm
from ._link import Link, Waiter
from ._outgoing import WITHDRAW_TIMEOUT
from .errors import BadRequestError, Grant, LeaseExpiredError, SluiceError, TooLargeError

Quotas = str | Sequence[str]
"""A name, or several in a list or with commas between them. All are charged or none."""
Key = str | Mapping[str, str]
"""One for all quotas, or by the name of each, with "" for none."""
Cost = int | Mapping[str, int]
"""One for all quotas, or by the name of each. A quota that is left out is charged 1."""
CallOutcome = Literal["ok", "failed", "abandoned"]
"""What a breaker or an adaptive quota learns. An abandoned call says nothing about the backend's health."""

LONGEST_WAIT = 24 * 3600.0
_MAX_QUOTAS = 64


def names_of(quotas: Quotas) -> list[str]:
    names = [name.strip() for name in quotas.split(",")] if isinstance(quotas, str) else list(quotas)
    if not names or not all(_check.text("a quota's name", name) for name in names):
        raise BadRequestError("a quota's name is empty; give one, or several with commas between them")
    if len(names) > _MAX_QUOTAS:
        raise TooLargeError(f"{len(names)} quotas are too many for one request; name at most {_MAX_QUOTAS}")
    return names


def check_named(names: Sequence[str], *settings: object) -> None:
    for name in (name for setting in settings if isinstance(setting, Mapping) for name in setting):
        if name not in names:
            raise BadRequestError(f"quota {name!r} has a setting, and is not among {names}; name it there too")


def demand(quotas: Quotas, cost: Cost, key: Key, reserve: bool) -> _wire.Fields:
    names = names_of(quotas)
    if isinstance(key, str) and isinstance(cost, int) and cost and not reserve:
        _check.text("key", key)
        return {"op": "acquire", "id": 0, "quotas": names, "key": key, "n": _check.count("cost", cost)}
    check_named(names, key, cost)
    if isinstance(key, Mapping) and (missing := [name for name in names if name not in key]):
        raise BadRequestError(f'the keys leave out quota {missing[0]!r}; give it one, or "" for none')
    charges = []
    for name in names:
        own_key = key[name] if isinstance(key, Mapping) else key
        own_cost = cost.get(name, 1) if isinstance(cost, Mapping) else cost
        _check.text("key", own_key)
        charges.append({"quota": name, "key": own_key, "n": _check.count("cost", own_cost)})
    # A node of the first release refuses a frame with only charges, where it would pass over reserve.
    return {"op": "acquire", "id": 0, "charges": charges, "reserve": bool(reserve)}


def outcome_fields(outcome: CallOutcome) -> _wire.Fields:
    if outcome not in ("ok", "failed", "abandoned"):
        raise BadRequestError(f'the outcome is {outcome!r}; use "ok", "failed" or "abandoned"')
    return {} if outcome == "ok" else {outcome: True}


def outcome_after(error: BaseException | None) -> CallOutcome:
    """What is no Exception, such as a cancellation, means that the caller has left."""
    return "ok" if error is None else "failed" if isinstance(error, Exception) else "abandoned"


class Holding:
    """A grant, and the permit that may have come with it."""

    def __init__(self, link: Link, reply: _wire.Frame) -> None:
        self.core, self._link = link.core, link
        self.grant = _wire.grant_of(reply)
        self.loss: Confirm[None] = Confirm(link.core.reactor)
        self._id = reply.get("permit", 0)
        """Is 0 when there is nothing, or nothing more, to give back."""
        self._detached = reply.get("detached", False)
        """It only reserves, and so outlasts its link."""
        self._settled = False
        if self._id and not self._detached:
            link.permits.add(self)

    @property
    def has_permit(self) -> bool:
        return self._id != 0

    @property
    def loss_cause(self) -> str:
        return self._link.ended

    def lose(self) -> None:
        self.loss._succeed(None)

    def _forget(self) -> None:
        self._id = 0
        self._link.permits.discard(self)

    def release(self, outcome: _wire.Fields) -> None:
        link = (self.core.route() if self._detached else None) or self._link
        if self._id and not link.ended:
            link.enqueue({"op": "release", "permit": self._id, **outcome}, _Release(link))
        self._forget()

    def abandon(self) -> None:
        self.release({"abandoned": True})

    def settlement(self, used: Cost, outcome: CallOutcome, timeout: float | None) -> Call[None]:
        """From any thread."""
        each = used.items() if isinstance(used, Mapping) else [("", used)]
        costs = [{"quota": quota, "used": _check.count("used", n)} for quota, n in each]
        for quota, _ in each:
            _check.text("a quota's name", quota)
        if len(costs) > _MAX_QUOTAS:
            raise TooLargeError(f"{len(costs)} costs are too many for one permit; give at most {_MAX_QUOTAS}")
        frame = {"op": "release", "costs": costs, **outcome_fields(outcome)}
        return Call(self.core, lambda call: self._settle(call, frame), timeout)

    async def _settle(self, call: Call[None], frame: _wire.Fields) -> None:
        if self._settled:
            return
        if not self._id:
            raise LeaseExpiredError("the permit holds nothing to settle; hold with reserve=True, and settle only once")
        self.core.releases.add(call.confirm)
        try:
            await self._insist(call, frame | {"permit": self._id})
        except LeaseExpiredError:
            self._forget()
            raise
        finally:
            self.core.releases.discard(call.confirm)
        self._settled = True
        self._forget()

    async def _insist(self, call: Call[None], frame: _wire.Fields) -> None:
        """Ask until there is an answer. Once one was lost, a permit that is gone was most likely settled by it."""
        repeated = False
        while True:
            # Its own node would otherwise go on counting it.
            link = await self.core.link_with_room() if self._detached or self._link.ended else self._link
            exchange = Exchange(link)
            link.enqueue(frame, exchange)
            call.in_doubt = True
            reply = await exchange.reply
            if reply is not None and not reply.get("code"):
                return
            error = unknown_after(link) if reply is None else _wire.error_of(reply)
            if repeated and error.code == "lease_expired":
                return
            if not (_wire.is_passing(error) or error.code == "outcome_unknown") or not call.may_repeat_after(link):
                raise error
            await asyncio.sleep(_wire.pause_after(error))
            repeated |= error.code != "overloaded"


class _Release(Waiter):
    """Lets a flush and a drain wait. The result does not matter: a permit that was not released has ended anyway."""

    def __init__(self, link: Link) -> None:
        self._releases = link.core.releases
        self._confirm: Confirm[None] = Confirm(link.core.reactor)
        self._releases.add(self._confirm)

    def replied(self, reply: _wire.Frame) -> None:
        self._end()

    def lost(self, link: Link) -> None:
        self._end()

    def _end(self) -> None:
        self._releases.discard(self._confirm)
        self._confirm._succeed(None)


class _Acquisition(Exchange):
    def __init__(self, call: Call[Holding], link: Link, waits: bool) -> None:
        super().__init__(link)
        self._call, self._waits = call, waits
        self.holding: Holding | None = None

    def replied(self, reply: _wire.Frame) -> None:
        if not reply.get("code"):
            self.holding = Holding(self.link, reply)
            if self.reply.cancelled():
                self.holding.abandon()
        super().replied(reply)

    def blocked(self, cause: SluiceError) -> None:
        self._call.held_by = cause

    def parked(self) -> bool:
        return self._waits


async def acquire(
    call: Call[Holding], frame: _wire.Fields, wait: float, *, keep: bool, linger: bool = False, insist: bool = False
) -> Holding:
    """Ask again after a failover, under the same number, so that a quota is charged once.

    The node is told how long the caller waits, so that it can refuse at once what would come too late. With `linger`
    that is also the call's deadline, at which the node's refusal, which says more, is already on its way. With
    `insist` it goes on asking a node that is unavailable, until the call is ended.
    """
    loop = call.core.loop
    until = loop.time() + wait
    frame = frame | {"caller": call.core.caller, "seq": next(call.core.acquires)}
    while True:
        exchange = _Acquisition(call, await call.core.link_with_room(), wait > 0)
        frame["wait_ms"] = max(math.floor((until - loop.time()) * 1000 + 0.5), 0)
        request = exchange.link.request(frame, exchange)
        frame["resent"] = True
        if linger:
            linger = False
            call.extend(WITHDRAW_TIMEOUT)
        try:
            reply = await exchange.reply
        except asyncio.CancelledError:
            if exchange.holding:
                exchange.holding.abandon()
            else:
                exchange.link.send({"op": "cancel", "id": request})
            raise
        if exchange.holding:
            call.undo = exchange.holding.abandon
            if not keep and exchange.holding.has_permit:
                exchange.holding.abandon()
                raise BadRequestError(
                    "a concurrency quota or a breaker limits only while its permit is held; use hold, not acquire"
                )
            return exchange.holding
        if reply is None:
            if call.may_repeat_after(exchange.link):
                continue
            raise unknown_after(exchange.link)
        call.held_by = error = _wire.error_of(reply)
        in_time = until - loop.time() >= _wire.pause_after(error) or (insist and error.code == "unavailable")
        if not (_wire.is_passing(error) and in_time):
            raise error
        await asyncio.sleep(_wire.pause_after(error))


class BasePermit:
    """Room in a concurrency quota, a call that a breaker has let through, or a reservation."""

    def __init__(self, holding: Holding) -> None:
        self._holding = holding

    @property
    def grant(self) -> Grant:
        return self._holding.grant

    @property
    def lost(self) -> bool:
        """Its connection ended while it was held. Others get the room, so work that must keep the limit should stop."""
        return self._holding.loss.done()

    def on_lost(self, callback: Callable[[], object]) -> None:
        """Call a function if the permit is lost: on the running event loop, or else on a client thread."""
        _check.plain_function("the callback", callback)
        self._holding.loss.add_done_callback(lambda _: callback())

    def release(self, outcome: CallOutcome = "ok") -> None:
        """Give it back, without waiting. An estimate stays spent. Calls after the first do nothing."""
        self._holding.core.reactor.post(self._holding.release, outcome_fields(outcome))
