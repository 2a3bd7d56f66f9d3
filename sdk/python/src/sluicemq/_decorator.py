"""Quotas in front of a function."""

from __future__ import annotations

import functools
import inspect
from collections.abc import AsyncGenerator, AsyncIterable, Awaitable, Callable, Generator, Iterable
from contextlib import aclosing, asynccontextmanager, contextmanager
from typing import TYPE_CHECKING, NoReturn, ParamSpec, TypeVar, cast

from . import _check
from ._face import BaseClient
from ._guard import REFUSALS, Admission, Guard, GuardKey, GuardOptions
from ._quota import Cost, Quotas
from .errors import SluiceError

if TYPE_CHECKING:
    from typing_extensions import Unpack

P = ParamSpec("P")
R = TypeVar("R")


def rate_limited(
    client: BaseClient,
    quotas: Quotas,
    *,
    key: GuardKey | Callable[..., GuardKey] = "",
    cost: Cost | Callable[..., Cost] = 1,
    settle: Callable[..., Cost | None] | None = None,
    fallback: Callable[..., object] | None = None,
    **options: Unpack[GuardOptions],
) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Run a function only when rate quotas, concurrency quotas or breakers admit it. Either kind of client will do.

    The function may be plain, async, a generator or an async generator, and holds its permit until it ends. An
    Exception from it counts against a breaker. `key` and `cost` may be functions of its arguments. A refusal is
    raised, or given to `fallback` with the arguments, as the keyword `refusal`. With `settle` the cost is an
    estimate, and that function of the result gives the real one.
    """
    guard = Guard(client, quotas, settle is not None, **options)
    guard.check("" if callable(key) else key, 1 if callable(cost) else cost)
    for name, setting in (("key", key), ("cost", cost)):
        if callable(setting):
            _check.plain_function(name, setting)
    if settle is not None:
        _check.plain_function("settle", settle)
    if fallback is not None:
        try:
            inspect.signature(fallback).bind_partial(refusal=None)
        except TypeError:
            raise TypeError("the fallback is no function that takes the keyword refusal; add that parameter") from None

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        wrapper = _Limited(function, guard, key, cost, settle, fallback).wrapper()
        return cast(Callable[P, R], functools.wraps(function)(wrapper))

    return decorate


class _Limited:
    """Each wrapper is of the same kind as the function, since frameworks choose by that how to call it."""

    def __init__(
        self,
        function: Callable[..., object],
        guard: Guard,
        key: GuardKey | Callable[..., GuardKey],
        cost: Cost | Callable[..., Cost],
        settle: Callable[..., Cost | None] | None,
        fallback: Callable[..., object] | None,
    ) -> None:
        self._function, self._guard, self._key, self._cost, self._fallback = function, guard, key, cost, fallback
        self._settle = settle

    def wrapper(self) -> Callable[..., object]:
        if _makes_context_manager(inspect.unwrap(self._function, stop=_makes_context_manager)):
            raise TypeError(
                "the function makes a context manager, whose block would run without its permit; "
                "put rate_limited below contextmanager or asynccontextmanager"
            )
        generates = _is(inspect.isgeneratorfunction, self._function) or _is(inspect.isasyncgenfunction, self._function)
        if self._settle and generates:
            raise TypeError("a generator has no result to settle by; use hold with reserve=True inside it")
        if _is(inspect.iscoroutinefunction, self._function):
            return self._coroutine()
        if _is(inspect.isasyncgenfunction, self._function):
            return self._async_generator()
        if _is(inspect.iscoroutinefunction, self._fallback) or _is(inspect.isasyncgenfunction, self._fallback):
            raise TypeError("the fallback is async and the function is not; give a plain fallback")
        return self._generator() if _is(inspect.isgeneratorfunction, self._function) else self._plain()

    def _demand(self, args: tuple[object, ...], kwargs: dict[str, object]) -> tuple[GuardKey, Cost]:
        key, cost = self._key, self._cost
        return key(*args, **kwargs) if callable(key) else key, cost(*args, **kwargs) if callable(cost) else cost

    def _refused(self, refusal: SluiceError, args: tuple[object, ...], kwargs: dict[str, object]) -> object:
        if self._fallback is None:
            raise refusal
        return self._fallback(*args, refusal=refusal, **kwargs)

    def _finish(self, admission: Admission, result: object) -> object:
        if settle := self._settle:
            admission.leave("ok", lambda: settle(result))
        return result

    def _plain(self) -> Callable[..., object]:
        def plain(*args: object, **kwargs: object) -> object:
            try:
                admission = self._guard.enter(*self._demand(args, kwargs))
            except REFUSALS as refusal:
                return self._refused(refusal, args, kwargs)
            with admission:
                result = self._function(*args, **kwargs)
                if inspect.iscoroutine(result):
                    result.close()
                    admission.leave("abandoned")
                    raise TypeError(
                        "the function returned a coroutine, which would run without its permit; "
                        "put rate_limited right on the async def"
                    )
                return self._finish(admission, result)

        return plain

    def _coroutine(self) -> Callable[..., object]:
        async def coroutine(*args: object, **kwargs: object) -> object:
            try:
                admission = await self._guard.enter_async(*self._demand(args, kwargs))
            except REFUSALS as refusal:
                return await _awaited(self._refused(refusal, args, kwargs))
            with admission:
                return self._finish(admission, await _awaited(self._function(*args, **kwargs)))

        return coroutine

    def _generator(self) -> Callable[..., object]:
        def generator(*args: object, **kwargs: object) -> Generator[object, object, object]:
            try:
                admission = self._guard.enter(*self._demand(args, kwargs))
            except REFUSALS as refusal:
                return (yield from cast(Generator[object, object, object], self._refused(refusal, args, kwargs)))
            with admission:
                return (yield from cast(Generator[object, object, object], self._function(*args, **kwargs)))

        return generator

    def _async_generator(self) -> Callable[..., object]:
        async def async_generator(*args: object, **kwargs: object) -> AsyncGenerator[object, object]:
            try:
                admission = await self._guard.enter_async(*self._demand(args, kwargs))
            except REFUSALS as refusal:
                items = await _awaited(self._refused(refusal, args, kwargs))
                if isinstance(items, AsyncIterable):
                    async for item in items:
                        yield item
                else:
                    for item in cast(Iterable[object], items):
                        yield item
                return
            with admission:
                # There is no `yield from` here, so what the caller sends or throws is passed on by hand.
                async with aclosing(cast(AsyncGenerator[object, object], self._function(*args, **kwargs))) as inner:
                    step: Awaitable[object] = inner.asend(None)
                    while True:
                        try:
                            item = await step
                        except StopAsyncIteration:
                            return
                        try:
                            step = inner.asend((yield item))
                        except GeneratorExit:
                            raise
                        except BaseException as error:  # noqa: BLE001 - It is thrown on into the function.
                            step = inner.athrow(error)

        return async_generator


def _is(test: Callable[[object], bool], function: object) -> bool:
    """Look also at the `__call__` of an object that is no function."""
    return test(function) or (callable(function) and test(type(function).__call__))


def _makes_context_manager(function: object) -> bool:
    """All the functions that one of contextlib's decorators returns have the same code."""
    sample = cast(Callable[[], NoReturn], print)
    made: tuple[Callable[[], object], ...] = (contextmanager(sample), asynccontextmanager(sample))
    return any(getattr(function, "__code__", None) is one.__code__ for one in made)


async def _awaited(result: object) -> object:
    return await result if inspect.isawaitable(result) else result
