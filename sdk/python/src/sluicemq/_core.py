"""What both faces share: the links of one client, and their succession. It lives on the reactor's thread."""

from __future__ import annotations

import asyncio
import atexit
import itertools
import os
import secrets
from collections.abc import Iterable
from typing import TYPE_CHECKING

from ._confirm import Confirm, conclude, resolve
from ._dial import Dialing
from ._draft import Receipt
from ._link import SILENT, Link
from ._producer import Producers
from ._reactor import Reactor, log
from ._settings import Address, Settings, parse_address
from ._watchdog import Watchdog
from .errors import SluiceError, UnavailableError, refusal

if TYPE_CHECKING:
    from ._consumer import Consumption

_CLOSE_TIMEOUT = 5.0
"""Bounds each of the two waits of a close: for handlers, then for confirms."""
_BRIEF_TIMEOUT = 1.0
"""Replaces the second after Ctrl-C, since a publish that is blocked would use it all."""
_CALLBACKS_TIMEOUT = 1.0
_MIN_LIFETIME = 0.05
"""Spaces out connections that end as soon as they are made."""


class Core:
    def __init__(self, settings: Settings, *, patient: bool) -> None:
        """A patient core goes on dialling, where another closes itself if no node is there at the start."""
        self.settings = settings
        self.reactor = Reactor()
        self.loop = self.reactor.loop
        self.serial = itertools.count(1)
        """No number is used twice, so a frame that is resent to another node cannot name another's delivery."""
        self.caller, self.acquires = secrets.token_urlsafe(12), itertools.count(1)
        """Name each acquire. The cluster remembers a fixed span of them, so they count with no gaps."""
        self.link: Link | None = None
        """Takes new work. `_links` adds those that drain."""
        self._links: set[Link] = set()
        self.down: SluiceError | None = None
        """Why calls fail at once: the client is closed, or has given up waiting."""
        self.cluster = ""
        self.learned: list[Address] = []
        self.producers = Producers(self)
        self.watchdog = Watchdog(self)
        self.consumers: set[Consumption] = set()
        self.releases: set[Confirm[None]] = set()
        self.failure: SluiceError | None = None
        """What the next flush raises."""
        self.connected: Confirm[None] = Confirm(self.reactor)
        self.closed: Confirm[None] = Confirm(self.reactor)
        self.closing = self._shut = False
        self._hurried: asyncio.Future[None] = self.loop.create_future()
        """Is done once a close is to wait for nothing more."""

        self.patient = patient
        self._dialing: Dialing | None = None
        self._give_up_timer: asyncio.TimerHandle | None = None
        self._waiting_for_room: dict[asyncio.Future[None], None] = {}
        _open.add(self)
        self.reactor.post(self._dial_first)

    def route(self) -> Link | None:
        """A draining link serves while it has handlers and no successor, as they may need it in order to end."""
        link = self.link
        return link if link and (not link.draining or link.subscriptions) else None

    async def link_with_room(self) -> Link:
        while (link := self.route()) is None or not link.has_room():
            if link is None and self.down:
                raise self.down.with_traceback(None)
            change = self.loop.create_future()
            self._waiting_for_room[change] = None
            try:
                await change
            finally:
                del self._waiting_for_room[change]
        return link

    def resume(self) -> None:
        """Wake all that waits for a link, or for room on one."""
        for change in self._waiting_for_room:
            resolve(change, None)
        self.producers.resume()

    def report(self, error: SluiceError) -> None:
        if self._shut:
            return
        if self.settings.on_error:
            self.reactor.callbacks.notify(self.settings.on_error, error)
        else:
            self.reactor.callbacks.notify(log.warning, "%s", error)

    def learn(self, source: Address, cluster: str, addresses: list[str]) -> None:
        if not self.settings.discover:
            return
        if cluster and self.cluster and cluster != self.cluster:
            message = (
                f"the node at {source} belongs to the cluster {cluster!r:.100}, not to {self.cluster!r:.100} as before, "
                "and the client goes on with it; if that is not meant, check the address"
            )
            self.report(refusal("cluster_changed", message))
        self.cluster = cluster or self.cluster
        self.learned = list(dict.fromkeys(filter(None, map(parse_address, addresses)))) if cluster else []

    def mistake(self) -> SluiceError | None:
        """From any thread: why there is no link, if the client's own settings are the cause."""
        dialing = self._dialing
        return dialing.mistake if dialing else None

    def diagnose(self) -> str:
        """Say why no answers come."""
        if self._dialing is None and self.link:
            return f"{self.link.address} is connected, but may be frozen or have no leader; check the cluster's status"
        return str(self._dialing.explain() if self._dialing else self.down)

    def _dial_first(self) -> None:
        def failed() -> None:
            # Even a patient client tells its callers of a wrong password at once.
            if dialing.all_refused() and not (self.patient and isinstance(dialing.explain(), UnavailableError)):
                self._give_up()

        dialing = self._dialing = Dialing(self, None, failed)
        dialing.start()
        self._give_up_timer = self.loop.call_later(self.settings.give_up_after, self._give_up)

    def seek_successor(self, old: Link) -> None:
        """Look for a link to take over from one that is dead, draining or silent."""
        if self._dialing is None:
            self._dialing = Dialing(self, old.address, lambda: None)
            self._dialing.start(old.born + _MIN_LIFETIME - self.loop.time())

    def end_dialing(self) -> None:
        if self._dialing is not None:
            self._dialing.cancel()
        if self._give_up_timer is not None:
            self._give_up_timer.cancel()
        self._dialing = self._give_up_timer = None

    def found(self, link: Link) -> None:
        self.end_dialing()
        old = self.link
        if old and not old.draining and old.heard:  # It was a false alarm.
            link.close()
            return
        self.link, self.down = link, None
        self._links.add(link)
        link.start()
        if old and not old.draining:
            old.fail(SILENT)
        self.resume()
        for consumer in self.consumers:
            consumer.subscribe()
        self.connected._succeed(None)

    def forget(self, link: Link) -> None:
        """Note that a link has failed, and bound the wait for another."""
        self._links.discard(link)
        if self.link is link:
            self.link = None
            if not self._shut:
                self.seek_successor(link)
                self._give_up_timer = self.loop.call_later(self.settings.give_up_after - link.unanswered, self._give_up)

    def _give_up(self) -> None:
        assert self._dialing is not None
        before, self.down = self.down, self._dialing.explain()
        if not self.patient and not self.connected.done():
            self.connected._fail(self.down)
            self.end_dialing()
            self._begin_close()
        elif before is None:
            self.report(self.down)
        self.resume()

    async def flush(self) -> None:
        await self._answered([*self.producers.unanswered(), *self.releases])
        failure, self.failure = self.failure, None
        if failure:
            raise failure

    async def _answered(
        self, confirms: Iterable[Confirm[None] | Confirm[Receipt]], timeout: float | None = None
    ) -> None:
        async def each() -> None:
            for confirm in last_first:
                if not confirm.done():
                    await confirm._arrival()

        last_first = list(confirms)[::-1]  # The last of a producer is answered last, so this sleeps least often.
        waiting = self.reactor.spawn(each())
        try:
            if timeout is None:
                await waiting
            else:
                await asyncio.wait([waiting, self._hurried], timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
        finally:
            waiting.cancel()

    def close(self, *, brief: bool = False) -> Confirm[None]:
        """From any thread. Only the first close tells of a failure."""
        confirm: Confirm[None] = Confirm(self.reactor)

        def start() -> None:
            first = not self.closing
            self.closed._watch(lambda: conclude(confirm, self.closed.exception() if first else None))
            self._begin_close(_BRIEF_TIMEOUT if brief else _CLOSE_TIMEOUT)

        self.reactor.ask(start, lambda _: confirm._succeed(None))
        return confirm

    def hurry(self) -> None:
        """From any thread: the caller of a close has left, and the exit must not wait in its place."""
        self.reactor.post(resolve, self._hurried, None)

    def _begin_close(self, for_confirms: float = _CLOSE_TIMEOUT) -> None:
        if not self.closing:
            self.closing = True
            self.reactor.spawn(self._close(for_confirms))

    async def _close(self, for_confirms: float) -> None:
        closed = self.reactor.refusal()
        for consumer in list(self.consumers):
            consumer.stop()
        await self._answered([consumer.finished for consumer in self.consumers], _CLOSE_TIMEOUT)
        for consumer in list(self.consumers):
            consumer.abandon()
        ending = [consumer.finished for consumer in self.consumers]
        await self._answered([*self.producers.unanswered(), *self.releases, *ending], for_confirms)

        self._shut, self.down = True, closed
        self.end_dialing()
        for link in list(self._links):
            link.fail(str(closed))
        self.resume()
        for consumer in list(self.consumers):
            consumer.abandon()
        self.connected._fail(closed)
        if self.reactor.callbacks.backlog():
            called: Confirm[None] = Confirm(self.reactor)
            self.reactor.callbacks.run(called._succeed, None)
            await self._answered([called], _CALLBACKS_TIMEOUT)
        _open.discard(self)
        self.reactor.stop()
        conclude(self.closed, self.failure)


_open: set[Core] = set()
_inherited: list[Core] = []
"""A child never frees its parent's cores, whose finalizers could reach the poller that the two processes share."""


@atexit.register
def _close_all() -> None:
    for confirm in [core.close() for core in list(_open)]:
        if error := confirm.exception():
            log.error("a client was not closed, and at exit a publish had failed: %s", error)


def _disown_all() -> None:
    while _open:
        _inherited.append(_open.pop())
        _inherited[-1].reactor.disown()


if os.name == "posix":
    os.register_at_fork(after_in_child=_disown_all)
