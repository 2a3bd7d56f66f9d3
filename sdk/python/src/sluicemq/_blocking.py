"""The client for threads."""

from __future__ import annotations

import contextvars
import inspect
import queue
import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from . import _check
from ._check import Duration
from ._confirm import Confirm
from ._consumer import ConsumeOptions, Consumption, UnusableHandlerError
from ._draft import Body, PublishOptions, Receipt, WhenFull
from ._face import BaseClient, BaseTransaction, wait_for
from ._message import DONE, Message
from ._quota import BasePermit, CallOutcome, Cost, Key, Quotas, outcome_after
from ._reactor import log
from ._settings import ConnectOptions, Settings
from .errors import Grant, SluiceError

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

Handler = Callable[[Message], Receipt | Confirm[Receipt] | Confirm[None] | Grant | BaseException | None]
"""Returning acks the message. An exception spends an attempt; Snooze, SnoozeKey and Hopeless choose otherwise.

It may return what a call of the client does, as a lambda would. A type checker so refuses an async function.
"""


def connect(servers: str | Sequence[str], *, wait: bool = True, **options: Unpack[ConnectOptions]) -> Client:
    """Connect to one of the servers, as in "n1,n2:7400", "sluice://user:password@n1,n2?prefetch=10" or "sluices://n1".

    It fails at once if none is listening, and waits if they are only not ready yet. With `wait=False` it returns at
    once and goes on trying in the background, for a service that must start while the cluster is down.
    """
    client = Client(Settings(servers, options), wait=wait)
    if wait:
        try:
            client._core.connected.result()
        except BaseException:
            client._close()
            raise
    return client


class Client(BaseClient):
    """A connection to a cluster, from `connect`. One serves all threads, and moves between nodes by itself."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            self._close_and_wait(error)
        except SluiceError as failure:
            if error is None:
                raise
            log.error("a publish had failed when the client was closed: %s", failure)

    def close(self) -> None:
        """Stop the consumers, flush and disconnect. It waits up to 5 s for handlers, and up to 5 s for confirms."""
        self._close_and_wait(None)

    def _close_and_wait(self, after: BaseException | None) -> None:
        try:
            self._close(after).result()
        except KeyboardInterrupt:
            self._core.hurry()
            raise

    def publish(
        self, queue: str, body: Body, *, timeout: Duration | None = None, **options: Unpack[PublishOptions]
    ) -> Receipt:
        """Store a message, and return once it is on disk on a majority. It waits while a limit or a quota has no room.

        After `timeout` or KeyboardInterrupt it is withdrawn. With `non_persistent` it returns as soon as the message
        is on its way, and a refusal goes to `on_error` and the next `flush`.
        """
        outgoing = self._outgoing(queue, body, timeout, options)
        if not options.get("non_persistent"):
            return wait_for(outgoing, outgoing.confirm)
        outgoing.unwatched = True
        if departure := self._detach(outgoing):
            wait_for(outgoing, departure)
        return Receipt(0)

    def publish_async(
        self, queue: str, body: Body, *, timeout: Duration | None = None, **options: Unpack[PublishOptions]
    ) -> Confirm[Receipt]:
        """Publish without waiting for the confirm. Messages for one queue keep their order.

        It waits only for room in the queue's window. A message that is not sent within `timeout` is withdrawn.
        """
        outgoing = self._outgoing(queue, body, timeout, options)
        if departure := self._detach(outgoing):
            wait_for(outgoing, departure)
        return outgoing.confirm

    def flush(self, timeout: Duration | None = None) -> None:
        """Wait for earlier publishes and releases. Raise the first failure among the publishes that did not wait."""
        call = self._flush(timeout)
        wait_for(call, call.confirm)

    def transaction(
        self,
        *,
        when_full: WhenFull | None = None,
        full_timeout: Duration | None = None,
        timeout: Duration | None = None,
    ) -> Transaction:
        """Begin a transaction. A `with` block commits it, unless the block raises."""
        return Transaction(self, when_full, full_timeout, timeout)

    def consume(self, queue: str, handler: Handler, **options: Unpack[ConsumeOptions]) -> None:
        """Call a handler for each message, on worker threads, through failovers and outages of any length.

        It ends with `max_messages`, `close` or Ctrl-C: running handlers finish, the rest is handed back, and the acks
        are confirmed. A second Ctrl-C does not wait for the handlers.
        """
        with self.start_consumer(queue, handler, **options) as consumer:
            consumer.wait()

    def start_consumer(self, queue: str, handler: Handler, **options: Unpack[ConsumeOptions]) -> Consumer:
        """Like `consume`, but return at once."""
        return Consumer(self, queue, handler, options)

    def unsubscribe(self, topic: str, durable: str, *, timeout: Duration | None = None) -> None:
        """Delete a durable subscription and its messages."""
        call = self._unsubscribe(topic, durable, timeout)
        wait_for(call, call.confirm)

    def acquire(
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
        return wait_for(call, call.confirm).grant

    def try_acquire(self, quotas: Quotas, cost: Cost = 1, *, key: Key = "", timeout: Duration | None = None) -> Grant:
        """Acquire without waiting for room. A refusal is a QuotaError, with `retry_after` and `grant`."""
        return self.acquire(quotas, cost, key=key, wait=0, timeout=timeout)

    def hold(
        self,
        quotas: Quotas,
        cost: Cost = 1,
        *,
        key: Key = "",
        reserve: bool = False,
        wait: Duration | None = None,
        timeout: Duration | None = None,
    ) -> Permit:
        """Acquire for work that ends, in a `with` block. With `reserve` the cost is an estimate, to be settled."""
        call = self._acquire(quotas, cost, key, wait, timeout, keep=True, reserve=reserve)
        return Permit(wait_for(call, call.confirm))

    def request(self, method: str, path: str, body: Body = b"", *, timeout: Duration | None = None) -> bytes:
        """Call a route of the HTTP API, and return the body of a 2xx answer. Only a GET is repeated after a failover."""
        call = self._request(method, path, body, timeout)
        return wait_for(call, call.confirm)


class Transaction(BaseTransaction):
    """Publishes and acks that take effect together or not at all."""

    def __enter__(self) -> Self:
        self._check_open()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            if error is None:
                self.commit()
            else:
                self.rollback()
        finally:
            self._over = True

    def commit(self) -> None:
        """Apply it once, also across a failover. Any error but OutcomeUnknownError means that none of it took effect."""
        if commit := self._seal():
            wait_for(commit, commit.confirm)


class Permit(BasePermit):
    """What `hold` has granted. A `with` block releases it, as failed if the block raises an Exception."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.release(outcome_after(error))

    def settle(self, used: Cost, outcome: CallOutcome = "ok", *, timeout: Duration | None = None) -> None:
        """Release a reservation with its real cost, and wait for the cluster. The difference is returned or charged."""
        call = self._holding.settlement(used, outcome, _check.timeout(timeout))
        wait_for(call, call.confirm)

    def wait_lost(self, timeout: Duration | None = None) -> bool:
        """Wait until the permit is lost, and tell whether it is."""
        return self._holding.loss._block(_check.timeout(timeout))


class Consumer:
    """A running consumer. Leaving a `with` block stops it and waits for its end."""

    def __init__(self, client: Client, name: str, handler: Handler, options: ConsumeOptions) -> None:
        if inspect.iscoroutinefunction(handler):
            raise UnusableHandlerError("the handler is an async function; consume with sluicemq.aio")
        _check.plain_function("the handler", handler)
        self._handler, self._tracing, self._context = handler, client._settings.tracing, contextvars.copy_context()
        self._jobs: queue.SimpleQueue[Message | None] = queue.SimpleQueue()
        self._threads = 0
        self._waited = False
        self._consumption = Consumption(client._core, name, self._start_worker, **options)
        self._consumption.finished._watch(lambda: self._jobs.put(None))
        self._consumption.submit()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            self.stop()
            failure = self._consumption.finished.exception()
        except BaseException:
            self._consumption.request_abandon()
            raise
        if failure and error is None and not self._waited:
            self.wait()

    def wait_ready(self, timeout: Duration | None = None) -> None:
        """Wait until the cluster has accepted it. A topic's subscriber gets what is published from then on."""
        self._consumption.ready.result(timeout)

    def stop(self) -> None:
        """Start no more handlers, and return at once. Any thread, a handler or a signal handler may call it."""
        self._consumption.request_stop()

    def wait(self, timeout: Duration | None = None) -> None:
        """Wait for its end. Raise if the cluster refused or ended it, or if one of its last acks is not confirmed."""
        self._consumption.finished.exception(timeout)
        self._waited = True
        self._consumption.finished.result()

    def _start_worker(self, message: Message) -> None:
        # A ThreadPoolExecutor would hold up the exit for a stuck handler, and refuse work after the main thread ends.
        if self._threads < self._consumption.workers:
            threading.Thread(target=self._work, name=f"sluicemq-{self._consumption.queue}", daemon=True).start()
            self._threads += 1
        self._jobs.put(message)

    def _work(self) -> None:
        consumption = self._consumption
        while message := self._jobs.get():
            while message:
                try:
                    self._context.copy().run(self._handle, message)
                    outcome = DONE
                except BaseException as error:  # noqa: BLE001 - Whatever a handler raises settles its message.
                    outcome = consumption.outcome_of(message, error)
                message = consumption.next_after(message, outcome)
        self._jobs.put(None)

    def _handle(self, message: Message) -> None:
        with self._tracing.process(self._consumption.queue, message):
            result = self._handler(message)
            if result is None or isinstance(result, Confirm):
                return
            if isinstance(result, BaseException):
                raise result
            if inspect.isawaitable(result) or inspect.isgenerator(result) or inspect.isasyncgen(result):
                if inspect.iscoroutine(result):
                    result.close()
                raise UnusableHandlerError(
                    f"the handler returned {type(result).__name__}, whose work never ran; "
                    "give a plain function, or consume with sluicemq.aio"
                )
