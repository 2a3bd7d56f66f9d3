"""Admits calls as quotas allow, and answers in the cluster's place during an outage."""

from __future__ import annotations

import asyncio
import hashlib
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
from .errors import (
    BadRequestError,
    FullError,
    Grant,
    QuotaError,
    SluiceError,
    UnauthenticatedError,
    UnavailableError,
    refusal,
)

_MAX_KEY = 256
_PROBE_PAUSE, _PROBE_TIMEOUT = 0.1, 5.0
_COMPLAINT_INTERVAL = 60.0
"""Spaces out the log lines about a mistake that every call runs into."""
_UNANSWERED = ("unavailable", "overloaded", "outcome_unknown", "timeout", "closed")

REFUSALS = (QuotaError, FullError, UnavailableError)
"""What a guard raises that is no mistake. No room for a new key is no outage, or a flood of keys would open it."""

Outage = Literal["refuse", "allow"] | LocalRate | LocalConcurrency
GuardKey = str | int | Mapping[str, str | int]
"""One for all quotas, or by the name of each."""


class GuardOptions(TypedDict, total=False):
    """The keywords that the decorator and the middleware share."""

    wait: _check.Duration
    """How long a call may wait for room. By default it is refused at once."""
    timeout: _check.Duration
    """How long the cluster may take to answer, beyond `wait`, before it counts as unreachable; 0.25 s."""
    outage: Outage
    """What happens while it is unreachable. Only "refuse", the default, keeps a quota's bound."""


class Admission:
    """A grant of the cluster or of its stand-in. A `with` block ends it."""

    def __init__(self, grant: Grant, end: Callable[[CallOutcome], object]) -> None:
        self.grant = grant
        self._end: Callable[[CallOutcome], object] | None = end

    def leave(self, outcome: CallOutcome) -> None:
        """Calls after the first do nothing."""
        end, self._end = self._end, None
        if end:
            end(outcome)

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.leave(_quota.outcome_after(error))


class Guard:
    def __init__(
        self,
        client: BaseClient,
        quotas: Quotas,
        *,
        wait: _check.Duration = 0,
        timeout: _check.Duration = 0.25,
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
        self._wait = _check.seconds("wait", wait)
        self._timeout = self._wait + _check.seconds("timeout", timeout)
        self._unreachable: Core | None = None
        """Is set from a call that got no answer until the cluster is ready again. A forked child has another core."""
        self._limiters: dict[Core, LocalLimiter] = {}
        self._next_complaint = 0.0

    def check(self, key: GuardKey, cost: Cost) -> None:
        """Refuse now a key or a cost that every call would fail with."""
        _quota.demand(self._names, cost, _quota_key(key), False)

    def enter(self, key: GuardKey, cost: Cost) -> Admission:
        key = _quota_key(key)
        try:
            if call := self._ask(key, cost):
                return _admission(wait_for(call, call.confirm))
        except SluiceError as error:
            if not self._is_outage(error):
                raise
        return self._stand_in(key, cost)

    async def enter_async(self, key: GuardKey, cost: Cost) -> Admission:
        key = _quota_key(key)
        try:
            if call := self._ask(key, cost):
                return _admission(await await_for(call, call.confirm))
        except SluiceError as error:
            if not self._is_outage(error):
                raise
        return self._stand_in(key, cost)

    def _ask(self, key: Key, cost: Cost) -> Call[Holding] | None:
        call = self._client._acquire(self._names, cost, key, self._wait, self._timeout, keep=True)
        return None if self._unreachable is call.core else call

    def _is_outage(self, error: SluiceError) -> bool:
        if error.code not in _UNANSWERED:
            if not isinstance(error, QuotaError) and (now := time.monotonic()) >= self._next_complaint:
                self._next_complaint = now + _COMPLAINT_INTERVAL
                log.error("calls fail because their quotas (%s) cannot be asked: %s", self._label, error)
            return False
        core = self._client._core
        before, self._unreachable = self._unreachable, core
        if before is not core:
            log.warning("the cluster cannot be reached for the quotas %s: %s", self._label, error)
            core.reactor.post(lambda: core.reactor.spawn(self._await_return(core)))
        return True

    async def _await_return(self, core: Core) -> None:
        """Do the waiting for later calls, which are so spared the timeout."""
        while True:
            await asyncio.sleep(_PROBE_PAUSE)
            call = self._client._request("GET", "/readyz", b"", _PROBE_TIMEOUT)
            call.submit()
            await call.confirm._arrival()
            # A wrong password must not pass for an outage.
            if isinstance(call.confirm.exception(), UnauthenticatedError | None):
                self._unreachable = None
                core.reactor.callbacks.run(log.info, "the cluster answers again for the quotas %s", self._label)
                return

    def _stand_in(self, key: Key, cost: Cost) -> Admission:
        """Its refusals name no address, because their words go to the service's own callers."""
        if self._outage == "allow":
            return Admission(Grant(), lambda _: None)
        if self._outage == "refuse":
            message = f'quota "{self._label}" cannot be checked just now; retry shortly'
            raise refusal("unavailable", message, retry_after=VAGUE_RETRY)
        core = self._client._core
        limiter = self._limiters.get(core) or self._limiters.setdefault(core, LocalLimiter(self._outage))
        lanes = [(self._label, key)] if isinstance(key, str) else [(name, key.get(name, "")) for name in self._names]
        # Costs that differ by quota are in different units, so such a call counts as one.
        grant, end = limiter.admit(lanes, cost if isinstance(cost, int) else 1)
        return Admission(grant, lambda _: end())


def _admission(holding: Holding) -> Admission:
    return Admission(holding.grant, _quota.BasePermit(holding).release)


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
