"""The client for asyncio. It has the calls of `sluicemq.Client`, as coroutines. Cancelling one withdraws it."""

from __future__ import annotations

import asyncio
import contextvars
import inspect
import time
from collections.abc import Awaitable, Callable, Coroutine, Generator, Sequence
from typing import TYPE_CHECKING

from . import _check
from ._call import Call
from ._check import Duration
from ._confirm import Confirm, resolve
from ._consumer import ConsumeOptions, Consumption, UnusableHandlerError
from ._draft import Body, PublishOptions, Receipt, WhenFull
from ._face import BaseClient, BaseTransaction, await_for
from ._message import DONE, RELEASED, Message
from ._quota import BasePermit, CallOutcome, Cost, Holding, Key, Quotas, outcome_after
from ._reactor import Mailbox, log
from ._settings import ConnectOptions, Settings
from .errors import Grant, SluiceError

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

__all__ = ["Client", "Consumer", "Handler", "Hold", "Permit", "Transaction", "connect"]

Handler = Callable[[Message], Awaitable[object]]
"""Returning acks the message. An exception spends an attempt; Snooze, SnoozeKey and Hopeless choose otherwise."""

_TIME_SLICE = 0.002
"""How long handlers that never wait may keep the event loop from other tasks."""


def connect(servers: str | Sequence[str], *, wait: bool = True, **options: Unpack[ConnectOptions]) -> Client:
    """Like `sluicemq.connect`. Use it with `async with` or `await`, or with `wait=False` even outside an event loop."""
    return Client(Settings(servers, options), wait=wait)


class Client(BaseClient):
    """A connection to a cluster, from `connect`. One serves all tasks, and moves between nodes by itself."""

    def __await__(self) -> Generator[object, None, Self]:
        return self.__aenter__().__await__()

    async def __aenter__(self) -> Self:
        core = self._core
        core.reactor.callbacks.mailbox = Mailbox.of_running_loop()
        if not core.patient:
            try:
                await core.connected
            except BaseException:
                self._close()
                raise
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            await self._close_and_wait(error)
        except SluiceError as failure:
            if error is None:
                raise
            log.error("a publish had failed when the client was closed: %s", failure)

    async def close(self) -> None:
        """Stop the consumers, flush and disconnect. It waits up to 5 s for handlers, and up to 5 s for confirms."""
        await self._close_and_wait(None)

    async def _close_and_wait(self, after: BaseException | None) -> None:
        try:
            await self._close(after)
        except asyncio.CancelledError:
            self._core.hurry()
            raise

    async def publish(
        self, queue: str, body: Body, *, timeout: Duration | None = None, **options: Unpack[PublishOptions]
    ) -> Receipt:
        """Store a message, and return once it is on disk on a majority. It waits while a limit or a quota has no room.

        With `non_persistent` it returns as soon as the message is on its way, and a refusal goes to `on_error` and
        the next `flush`.
        """
        outgoing = self._outgoing(queue, body, timeout, options)
        if not options.get("non_persistent"):
            return await await_for(outgoing, outgoing.confirm)
        outgoing.unwatched = True
        if departure := self._detach(outgoing):
            await await_for(outgoing, departure)
        return Receipt(0)

    async def publish_async(
        self, queue: str, body: Body, *, timeout: Duration | None = None, **options: Unpack[PublishOptions]
    ) -> Confirm[Receipt]:
        """Publish, and return a confirm to await later. Messages for one queue keep their order.

        It waits only for room in the queue's window. A message that is not sent within `timeout` is withdrawn.
        """
        outgoing = self._outgoing(queue, body, timeout, options)
        if departure := self._detach(outgoing):
            await await_for(outgoing, departure)
        return outgoing.confirm

    async def flush(self, timeout: Duration | None = None) -> None:
        """Wait for earlier publishes and releases. Raise the first failure among the publishes that did not wait."""
        call = self._flush(timeout)
        await await_for(call, call.confirm)

    def transaction(
        self,
        *,
        when_full: WhenFull | None = None,
        full_timeout: Duration | None = None,
        timeout: Duration | None = None,
    ) -> Transaction:
        """Begin a transaction. An `async with` block commits it, unless the block raises."""
        return Transaction(self, when_full, full_timeout, timeout)

    async def consume(self, queue: str, handler: Handler, **options: Unpack[ConsumeOptions]) -> None:
        """Await a handler for each message, through failovers and outages of any length.

        It ends with `max_messages`, `close` or a cancellation: running handlers finish, the rest is handed back, and
        the acks are confirmed. A second cancellation cancels the handlers too.
        """
        async with self.start_consumer(queue, handler, **options) as consumer:
            await consumer.wait()

    def start_consumer(self, queue: str, handler: Handler, **options: Unpack[ConsumeOptions]) -> Consumer:
        """Like `consume`, but return at once."""
        return Consumer(self, queue, handler, options)

    async def unsubscribe(self, topic: str, durable: str, *, timeout: Duration | None = None) -> None:
        """Delete a durable subscription and its messages."""
        call = self._unsubscribe(topic, durable, timeout)
        await await_for(call, call.confirm)

    async def acquire(
        self,
        quotas: Quotas,
        cost: Cost = 1,
        *,
        key: Key = "",
        wait: Duration | None = None,
        timeout: Duration | None = None,
    ) -> Grant:
        """Wait in turn for room in a rate quota. For a concurrency quota or a breaker, use `hold`.

        `wait` bounds the wait for room, and `timeout` the whole call, also while no node answers.
        """
        call = self._acquire(quotas, cost, key, wait, timeout)
        return (await await_for(call, call.confirm)).grant

    async def try_acquire(
        self, quotas: Quotas, cost: Cost = 1, *, key: Key = "", timeout: Duration | None = None
    ) -> Grant:
        """Acquire without waiting for room. A refusal is a QuotaError, with `retry_after` and `grant`."""
        return await self.acquire(quotas, cost, key=key, wait=0, timeout=timeout)

    def hold(
        self,
        quotas: Quotas,
        cost: Cost = 1,
        *,
        key: Key = "",
        reserve: bool = False,
        wait: Duration | None = None,
        timeout: Duration | None = None,
    ) -> Hold:
        """Acquire for work that ends, by `async with` or `await`. With `reserve` the cost is an estimate."""
        return Hold(self._acquire(quotas, cost, key, wait, timeout, keep=True, reserve=reserve))

    async def request(self, method: str, path: str, body: Body = b"", *, timeout: Duration | None = None) -> bytes:
        """Call a route of the HTTP API, and return the body of a 2xx answer. Only a GET is repeated after a failover."""
        call = self._request(method, path, body, timeout)
        return await await_for(call, call.confirm)


class Transaction(BaseTransaction):
    """Publishes and acks that take effect together or not at all."""

    async def __aenter__(self) -> Self:
        self._check_open()
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            if error is None:
                await self.commit()
            else:
                self.rollback()
        finally:
            self._over = True

    async def commit(self) -> None:
        """Apply it once, also across a failover. Any error but OutcomeUnknownError means that none of it took effect."""
        if commit := self._seal():
            await await_for(commit, commit.confirm)


class Permit(BasePermit):
    """What `hold` has granted. An `async with` block releases it, as failed if the block raises an Exception."""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.release(outcome_after(error))

    async def settle(self, used: Cost, outcome: CallOutcome = "ok", *, timeout: Duration | None = None) -> None:
        """Release a reservation with its real cost, and wait for the cluster. The difference is returned or charged."""
        call = self._holding.settlement(used, outcome, _check.timeout(timeout))
        await await_for(call, call.confirm)

    async def wait_lost(self) -> None:
        """Wait until the permit is lost."""
        await self._holding.loss._arrival()


class Hold:
    """Gives one permit. An `async with` block releases it, as failed if the block raises an Exception."""

    def __init__(self, call: Call[Holding]) -> None:
        self._call: Call[Holding] | None = call

    def __await__(self) -> Generator[object, None, Permit]:
        return self.__aenter__().__await__()

    async def __aenter__(self) -> Permit:
        call, self._call = self._call, None
        if call is None:
            raise RuntimeError("this hold has been used; call hold again")
        self._permit = Permit(await await_for(call, call.confirm))
        return self._permit

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._permit.release(outcome_after(error))


class Consumer:
    """A running consumer. Leaving an `async with` block stops it and waits for its end."""

    def __init__(self, client: Client, queue: str, handler: Handler, options: ConsumeOptions) -> None:
        if not callable(handler):
            raise TypeError("the handler cannot be called; give an async function")
        self._handler, self._tracing, self._context = handler, client._settings.tracing, contextvars.copy_context()
        self._mailbox = mailbox = Mailbox.of_running_loop()
        self._consumption = Consumption(client._core, queue, self._start_worker, **options)
        self._workers: dict[asyncio.Task[None], Message] = {}
        """Each with the message that it has to answer for."""
        self._waited = False
        self._end: asyncio.Future[None] = mailbox.loop.create_future()
        """Is done once a cancellation of a handler is no fault of its own."""
        self._consumption.finished._watch(lambda: mailbox.post(resolve, self._end, None))
        self._supervisor = mailbox.loop.create_task(self._supervise())
        self._consumption.submit()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            self.stop()
            await self._ended()
        except asyncio.CancelledError:
            self._consumption.request_abandon()
            resolve(self._end, None)
            await asyncio.wait([self._supervisor])
            raise
        if error is None and not self._waited:
            await self.wait()

    async def wait_ready(self) -> None:
        """Wait until the cluster has accepted it. A topic's subscriber gets what is published from then on."""
        await self._consumption.ready

    def stop(self) -> None:
        """Start no more handlers, and return at once. Any thread, a handler or a signal handler may call it."""
        self._consumption.request_stop()

    async def wait(self) -> None:
        """Wait for its end. Raise if the cluster refused or ended it, or if one of its last acks is not confirmed."""
        await self._ended()
        self._waited = True
        self._consumption.finished.result()

    async def _ended(self) -> None:
        await self._consumption.finished._arrival()
        await asyncio.wait([self._supervisor])

    async def _supervise(self) -> None:
        """Cancel the handlers that outlast the consumer. This task is itself cancelled when its loop shuts down."""
        try:
            await self._end
        finally:
            self.stop()
            for worker in self._workers:
                worker.cancel()
            if self._workers:
                await asyncio.wait(self._workers)

    def _start_worker(self, message: Message) -> None:
        if self._mailbox.loop.is_closed():
            raise RuntimeError("the consumer's event loop is closed; stop a consumer before its loop ends")
        self._mailbox.post(self._context.run, self._spawn, message)

    def _spawn(self, message: Message) -> None:
        worker = self._mailbox.loop.create_task(self._work(message))
        self._workers[worker] = message
        worker.add_done_callback(self._worker_ended)
        if self._end.done():
            worker.cancel()

    def _worker_ended(self, worker: asyncio.Task[None]) -> None:
        if message := self._workers.pop(worker, None):
            self._consumption.request_stop(None if worker.cancelled() else worker.exception())
            self._consumption.next_after(message, RELEASED)

    async def _work(self, first: Message) -> None:
        consumption, worker = self._consumption, asyncio.current_task()
        assert worker is not None
        message: Message | None = first
        slice_ends = time.monotonic() + _TIME_SLICE
        while message:
            self._workers[worker] = message
            if time.monotonic() > slice_ends:
                await asyncio.sleep(0)
                slice_ends = time.monotonic() + _TIME_SLICE
            try:
                await self._handle(message)
                outcome = DONE
            except (Exception, asyncio.CancelledError) as error:  # noqa: BLE001 - It settles the message.
                if self._end.done():
                    return
                outcome = consumption.outcome_of(message, error)
            message = consumption.next_after(message, outcome)
        del self._workers[worker]

    async def _handle(self, message: Message) -> None:
        with self._tracing.process(self._consumption.queue, message):
            work = self._handler(message)
            if not inspect.isawaitable(work):
                raise UnusableHandlerError(
                    "the handler returned nothing to await; give an async function, or consume with sluicemq.connect"
                )
            result = await work
            while result is not None and isinstance(result, Coroutine):  # It forgot an await, so the work has not run.
                result = await result
            if isinstance(result, BaseException):
                raise result
