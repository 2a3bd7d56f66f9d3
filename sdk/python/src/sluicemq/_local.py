"""Limits that stand in for the cluster during an outage, counted by one guard in one process."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from . import _check
from .errors import BadRequestError, Grant, refusal

Lane = tuple[str, str]
"""A quota and a key, which together name a counter."""

VAGUE_RETRY = 1.0
"""The hint for a refusal whose end nobody can foresee."""
_MAX_KEYS = 10_000
"""Further keys share a counter, since evicting one that is in use would refill it."""
_SWEEP_INTERVAL = 1.0


@dataclass(frozen=True)
class LocalRate:
    """In an outage, admit `count` units in every period for each key. Give it one process's share."""

    count: int
    per: _check.Duration = 1.0

    def __post_init__(self) -> None:
        _check.count("count", self.count, 1)
        if not _check.seconds("per", self.per):
            raise BadRequestError("per is 0; give a period")


@dataclass(frozen=True)
class LocalConcurrency:
    """In an outage, admit `limit` units at once for each key. Give it one process's share."""

    limit: int

    def __post_init__(self) -> None:
        _check.count("limit", self.limit, 1)


@dataclass(slots=True, eq=False)
class _Counter:
    used: float = 0
    at: float = 0


class LocalLimiter:
    """A counter drains with time under a rate, and when its calls end under a concurrency."""

    def __init__(self, rule: LocalRate | LocalConcurrency) -> None:
        self._limit = rule.count if isinstance(rule, LocalRate) else rule.limit
        self._rate = rule.count / _check.seconds("per", rule.per) if isinstance(rule, LocalRate) else 0
        self._counters: dict[Lane, _Counter] = {}
        self._overflow = _Counter()
        self._next_sweep = 0.0
        self._lock = threading.RLock()  # The collector may end a generator's call in the middle of another.

    def admit(self, lanes: list[Lane], cost: int) -> tuple[Grant, Callable[[], None]]:
        """Charge all the lanes or none. Return the tightest, and what to call when the work has ended."""
        with self._lock:
            now = time.monotonic()
            self._sweep(len(lanes), now)
            names = {self._counter(lane, now): lane[0] for lane in lanes}
            tightest = max(names, key=lambda counter: counter.used)
            name = names[tightest]
            if cost > self._limit:
                message = f'quota "{name}" cannot grant {cost} at once just now, as its most is {self._limit}'
                raise refusal("over_burst", f"{message}; ask for fewer", name, None, self._grant(name, tightest))
            if (excess := tightest.used + (cost or 1) - self._limit) > 0:
                retry = math.ceil(excess / self._rate * 1000) / 1000 if self._rate else VAGUE_RETRY
                message = f'quota "{name}" is used up; retry in {retry:g}s'
                raise refusal("quota_exceeded", message, name, retry, self._grant(name, tightest))
            for counter in names:
                counter.used += cost

            def end() -> None:
                with self._lock:
                    for counter in names:
                        counter.used -= 0 if self._rate else cost

            return self._grant(name, tightest), end

    def _grant(self, name: str, counter: _Counter) -> Grant:
        reset = counter.used / self._rate if self._rate else 0
        return Grant(name, self._limit, math.floor(self._limit - counter.used), reset)

    def _drained(self, counter: _Counter, now: float) -> _Counter:
        counter.used, counter.at = max(counter.used - (now - counter.at) * self._rate, 0), now
        return counter

    def _sweep(self, wanted: int, now: float) -> None:
        if len(self._counters) + wanted > _MAX_KEYS and now >= self._next_sweep:
            self._next_sweep = now + _SWEEP_INTERVAL
            self._counters = {lane: c for lane, c in self._counters.items() if self._drained(c, now).used}

    def _counter(self, lane: Lane, now: float) -> _Counter:
        if lane not in self._counters and len(self._counters) < _MAX_KEYS:
            self._counters[lane] = _Counter()
        return self._drained(self._counters.get(lane, self._overflow), now)
