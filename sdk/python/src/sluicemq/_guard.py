"""Admits calls as quotas allow, and answers in the cluster's place during an outage."""

from __future__ import annotations

import asyncio
import copy
import hashlib
import logging
import threading
import time
from collections.abc import Callable, Mapping
from typing import Literal, TypedDict

from . import _check, _quota
from ._call import Call
from ._core import Core
from ._face import BaseClient, await_for, wait_for
from ._local import VAGUE_RETRY, LocalConcurrency, LocalLimiter, LocalRate
from ._quota import CallOutcome, Cost, Holding, Key, Quotas
from ._reactor import log
from ._watchdog import is_ready
from .errors import (
    BadRequestError,
    FullError,
    Grant,
    OverloadedError,
    QuotaError,
    SluiceError,
    UnavailableError,
    refusal,
)

_MAX_KEY = 256
_PROBE_PAUSE = 0.1
_SETTLE_TIMEOUT = 30.0
_COMPLAINT_INTERVAL = 60.0
"""Spaces out the log lines about what every call may run into."""
_UNANSWERED = ("unavailable", "outcome_unknown")

REFUSALS = (QuotaError, FullError, OverloadedError, UnavailableError)
"""What a guard raises that is no mistake. Load and a lack of room are no outage, or a flood would open it."""

Outage = Literal["refuse", "allow"] | LocalRate | LocalConcurrency
GuardKey = str | int | Mapping[str, str | int]
"""One for all quotas, or by the name of each, with "" for none."""


class GuardOptions(TypedDict, total=False):
    """The keywords that the decorator and the middleware share."""

    wait: _check.Duration
    """How long a call may wait for room. By default it is refused at once."""
    timeout: _check.Duration
    """How long the cluster may answer nothing at all, beyond `wait`, before it counts as unreachable; 2 s."""
    outage: Outage
    """What happens while it is unreachable. Only "refuse", the default, keeps a quota's bound."""


class Admission:
    """A grant of the cluster or of its stand-in. A `with` block ends it."""

    def __init__(self, grant: Grant, end: Callable[[CallOutcome, Cost | None], object]) -> None:
        self.grant = grant
        self._end: Callable[[CallOutcome, Cost | None], object] | None = end

    def leave(self, outcome: CallOutcome, measure: Callable[[], Cost | None] = lambda: None) -> None:
        """Settle what `measure` returns, if anything. Calls after the first do nothing."""
        end, self._end = self._end, None
        if end:
            used = None
            try:
                used = measure()
            finally:
                end(outcome, used)

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.leave(_quota.outcome_after(error))


class Guard:
    def __init__(
        self,
        client: BaseClient,
        quotas: Quotas,
        reserve: bool,
        /,
        *,
        wait: _check.Duration = 0,
        timeout: _check.Duration = 2,
        outage: Outage = "refuse",
    ) -> None:
        if not isinstance(client, BaseClient):
            raise TypeError(f"the client is of type {type(client).__name__}; give what connect has returned")
        if outage not in ("refuse", "allow") and not isinstance(outage, LocalRate | LocalConcurrency):
            raise BadRequestError(f'outage is {outage!r}; use "refuse", "allow", a LocalRate or a LocalConcurrency')
        if not _check.seconds("timeout", timeout):
            raise BadRequestError("timeout is 0, so the cluster could never answer; give it some time")
        self._client, self._names, self._outage = client, _quota.names_of(quotas), outage
        self._label = ",".join(self._names)
        self._wait, self._timeout = _check.seconds("wait", wait), _check.seconds("timeout", timeout)
        self._reserve = reserve
        self._unreachable: Core | None = None
        """Is set from a call that got no answer until the cluster is ready again. A forked child has another core."""
        self._limiters: dict[Core, LocalLimiter] = {}
        self._next_complaints: dict[str, float] = {}

    def check(self, key: GuardKey, cost: Cost) -> None:
        """Refuse now a key or a cost that every call would fail with."""
        _quota.demand(self._names, cost, _quota_key(key), False)

    def enter(self, key: GuardKey, cost: Cost) -> Admission:
        key = _quota_key(key)
        try:
            if call := self._ask(key, cost):
                return self._admission(wait_for(call, call.confirm))
        except SluiceError as error:
            if not self._is_outage(error):
                raise
        return self._stand_in(key, cost)

    async def enter_async(self, key: GuardKey, cost: Cost) -> Admission:
        key = _quota_key(key)
        try:
            if call := self._ask(key, cost):
                return self._admission(await await_for(call, call.confirm))
        except SluiceError as error:
            if not self._is_outage(error):
                raise
        return self._stand_in(key, cost)

    def _ask(self, key: Key, cost: Cost) -> Call[Holding] | None:
        frame, core = _quota.demand(self._names, cost, key, self._reserve), self._client._core
        if mistake := core.mistake():
            raise copy.copy(mistake)
        if self._unreachable is core and not self._client._closed:
            return None

        async def acquire(call: Call[Holding]) -> Holding:
            with core.watchdog.watch(call, self._wait, self._timeout):
                return await _quota.acquire(call, frame, self._wait, keep=True, insist=True)

        return Call(core, acquire, None)

    def _admission(self, holding: Holding) -> Admission:
        def lost() -> None:
            line = "a call has lost its permit of the quotas %s, and runs on while others get its room: %s"
            self._complain(holding.core, logging.WARNING, line, holding.loss_cause)

        def end(outcome: CallOutcome, used: Cost | None) -> None:
            release = _quota.BasePermit(holding).release
            if used is None:
                return release(outcome)
            try:
                call = holding.settlement(used, outcome, _SETTLE_TIMEOUT)
            except BaseException:
                release(outcome)
                raise

            def settled() -> None:
                if error := call.confirm.exception():
                    release(outcome)
                    self._complain(call.core, logging.WARNING, "an estimate for the quotas %s stays spent: %s", error)

            call.confirm._watch(settled)
            return call.submit()

        holding.loss._watch(lost)
        return Admission(holding.grant, end)

    def _complain(self, core: Core, level: int, line: str, cause: object) -> None:
        """From any thread. The reactor's must not wait for a log handler."""
        if (now := time.monotonic()) >= self._next_complaints.get(line, 0):
            self._next_complaints[line] = now + _COMPLAINT_INTERVAL
            if threading.current_thread() is core.reactor.thread:
                core.reactor.callbacks.run(log.log, level, line, self._label, cause)
            else:
                log.log(level, line, self._label, cause)

    def _is_outage(self, error: SluiceError) -> bool:
        core = self._client._core
        if error.code not in _UNANSWERED:
            if not isinstance(error, QuotaError):
                self._complain(core, logging.ERROR, "calls fail because their quotas (%s) cannot be asked: %s", error)
            return False
        before, self._unreachable = self._unreachable, core
        if before is not core:
            log.warning("the cluster cannot be reached for the quotas %s: %s", self._label, error)
            core.reactor.post(lambda: core.reactor.spawn(self._await_return(core)))
        return True

    async def _await_return(self, core: Core) -> None:
        """Do the waiting for later calls, which are so spared the timeout."""
        await asyncio.sleep(_PROBE_PAUSE)
        while not await is_ready(core):
            await asyncio.sleep(_PROBE_PAUSE)
        self._unreachable = None
        core.reactor.callbacks.run(log.info, "the cluster answers again for the quotas %s", self._label)

    def _stand_in(self, key: Key, cost: Cost) -> Admission:
        """Its refusals name no address, because their words go to the service's own callers."""
        if self._outage == "allow":
            return Admission(Grant(), lambda *_: None)
        if self._outage == "refuse":
            message = f'quota "{self._label}" cannot be checked just now; retry shortly'
            raise refusal("unavailable", message, retry_after=VAGUE_RETRY)
        core = self._client._core
        limiter = self._limiters.get(core) or self._limiters.setdefault(core, LocalLimiter(self._outage))
        lanes = [(self._label, key)] if isinstance(key, str) else [(name, key[name]) for name in self._names]
        # Costs that differ by quota are in different units, so such a call counts as one.
        grant, end = limiter.admit(lanes, cost if isinstance(cost, int) else 1)
        return Admission(grant, lambda *_: end())


def _quota_key(key: GuardKey) -> Key:
    return {name: _short(own) for name, own in key.items()} if isinstance(key, Mapping) else _short(key)


def _short(key: str | int) -> str:
    """Hash what is long or not UTF-8, as a node would refuse it, and that would pass for a mistake in the setup."""
    if not isinstance(key, str | int):
        raise TypeError(f"the key is of type {type(key).__name__}; give a str or an int")
    text = key if isinstance(key, str) else str(key)
    try:
        data = text.encode()
        if len(data) <= _MAX_KEY:
            return text
    except UnicodeEncodeError:
        try:
            data = text.encode(errors="surrogateescape")
        except UnicodeEncodeError:
            data = text.encode(errors="surrogatepass")
    return "sha256:" + hashlib.sha256(data).hexdigest()
