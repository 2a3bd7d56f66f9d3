"""What the blocking client and the asyncio client share: all but the way in which they wait."""

from __future__ import annotations

import asyncio
from functools import partial
from typing import TYPE_CHECKING, Protocol, TypeVar

from . import _call, _check, _quota
from ._call import Call
from ._confirm import Confirm
from ._core import Core
from ._draft import Body, Draft, MessageOptions, Patience, PublishOptions, WhenFull
from ._message import Message
from ._outgoing import Commit, Outgoing
from ._settings import Settings
from .errors import BadRequestError, CanceledError

if TYPE_CHECKING:
    from typing_extensions import Unpack

T = TypeVar("T")

_DEFAULT_PATIENCE = Patience()


class Operation(Protocol):
    def submit(self) -> None: ...
    def interrupt(self) -> None: ...
    def finish(self) -> None: ...


def wait_for(operation: Operation, confirm: Confirm[T]) -> T:
    """Start an operation and block. KeyboardInterrupt withdraws it."""
    try:
        operation.submit()
        confirm.exception()
    except BaseException:
        operation.interrupt()
        raise
    operation.finish()
    return confirm.result()


async def await_for(operation: Operation, confirm: Confirm[T]) -> T:
    """Start an operation and wait. Cancelling the task withdraws it."""
    try:
        operation.submit()
        await confirm._arrival()
    except BaseException:
        operation.interrupt()
        raise
    operation.finish()
    return confirm.result()


class BaseClient:
    def __init__(self, settings: Settings, *, wait: bool) -> None:
        self._settings = settings
        self._closed = False
        self._cores = {0: Core(settings, patient=not wait)}
        self._generation = 0

    @property
    def _core(self) -> Core:
        """A forked child gets connections of its own when it first needs one."""
        generation = self._generation
        core = self._cores[generation]
        if not core.reactor.forked or self._closed:
            return core
        fresh = Core(self._settings, patient=True)
        if self._cores.setdefault(generation + 1, fresh) is not fresh:  # Another thread was first.
            fresh.close()
        self._generation = generation + 1
        return self._cores[generation + 1]

    @property
    def connected(self) -> bool:
        """There is a connection to a node now."""
        return self._core.route() is not None and not self._closed

    def _close(self, after: BaseException | None = None) -> Confirm[None]:
        self._closed = True
        return self._core.close(brief=isinstance(after, KeyboardInterrupt | asyncio.CancelledError))

    def _outgoing(self, queue: str, body: Body, timeout: _check.Duration | None, options: PublishOptions) -> Outgoing:
        patience = _DEFAULT_PATIENCE
        if "when_full" in options or "full_timeout" in options:
            patience = Patience.of(options.pop("when_full", None), options.pop("full_timeout", None))
        described: MessageOptions = options
        seconds = _check.timeout(timeout)
        return Outgoing(self._core, (Draft(self._settings.tracing, queue, body, **described),), patience, seconds)

    def _detach(self, outgoing: Outgoing) -> Confirm[None] | None:
        """Send a publish whose caller wants no answer now, or return what that caller must first wait for."""
        core = outgoing.core
        outgoing.detached = True
        if core.producers.may_post(outgoing.drafts[0]) and not self._closed:
            outgoing.submit()
        else:
            outgoing.departure = Confirm(core.reactor)
        return outgoing.departure

    def _flush(self, timeout: _check.Duration | None) -> Call[None]:
        async def flush(call: Call[None]) -> None:
            call.in_doubt = True
            await call.core.flush()

        return Call(self._core, flush, _check.timeout(timeout))

    def _acquire(
        self,
        quotas: _quota.Quotas,
        cost: _quota.Cost,
        key: _quota.Key,
        wait: _check.Duration | None,
        timeout: _check.Duration | None,
        *,
        keep: bool = False,
        reserve: bool = False,
    ) -> Call[_quota.Holding]:
        frame, seconds = _quota.demand(quotas, cost, key, reserve), _check.timeout(timeout)
        patience = _quota.LONGEST_WAIT if wait is None else _check.seconds("wait", wait)
        linger = seconds is not None and seconds <= patience
        patience = patience if seconds is None else min(patience, seconds)
        return Call(self._core, partial(_quota.acquire, frame=frame, wait=patience, keep=keep, linger=linger), seconds)

    def _request(self, method: str, path: str, body: Body, timeout: _check.Duration | None) -> Call[bytes]:
        _check.text("method", method)
        _check.text("path", path)
        route, data = path.partition("?")[0], _check.body(body)
        if route.startswith("/v1/") and "//" in route + "/":
            raise BadRequestError(f"{method} {route:.200}: a name or an id is empty; give one")
        return Call(self._core, lambda call: _call.request(call, method.upper(), path, data), _check.timeout(timeout))

    def _unsubscribe(self, topic: str, durable: str, timeout: _check.Duration | None) -> Call[None]:
        async def unsubscribe(call: Call[None]) -> None:
            await _call.ask(call, {"op": "unsubscribe", "from": topic, "durable": durable}, repeatable=False)

        _check.text("the topic's name", topic)
        _check.text("durable", durable)
        return Call(self._core, unsubscribe, _check.timeout(timeout))


class BaseTransaction:
    """Publishes and acks that take effect together or not at all. It is for one thread or task at a time."""

    def __init__(
        self,
        client: BaseClient,
        when_full: WhenFull | None,
        full_timeout: _check.Duration | None,
        timeout: _check.Duration | None,
    ) -> None:
        self._client, self._timeout = client, _check.timeout(timeout)
        self._patience = Patience.of(when_full, full_timeout)
        self._drafts: list[Draft] = []
        self._acks: list[Message] = []
        self._over = False

    def _check_open(self) -> None:
        if self._over:
            raise RuntimeError("the transaction's block has ended; move this into it, or begin another transaction")

    def publish(self, queue: str, body: Body, **options: Unpack[MessageOptions]) -> None:
        """Add a message. Nothing is sent before the commit."""
        self._check_open()
        self._drafts.append(Draft(self._client._settings.tracing, queue, body, **options))

    def ack(self, message: Message) -> None:
        """Add the ack of a message. Once that is committed, how its handler ends no longer matters."""
        self._check_open()
        self._acks.append(message)

    def rollback(self) -> None:
        """Forget all that was added."""
        for draft in self._drafts:
            draft.end(None, CanceledError("the transaction was rolled back"))
        self._drafts, self._acks = [], []

    def _seal(self) -> Commit | None:
        self._check_open()
        if not self._drafts and not self._acks:
            return None
        try:
            commit = Commit(self._client._core, self._drafts, self._acks, self._patience, self._timeout)
            self._drafts = []
        finally:
            self.rollback()
        return commit
