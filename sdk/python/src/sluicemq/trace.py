"""W3C trace context, carried from a publish to its handler and on to what the handler publishes."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import TYPE_CHECKING, NamedTuple

from .errors import BadRequestError

if TYPE_CHECKING:
    from ._message import Message

_TRACEPARENT = re.compile(
    r"(?!ff|00.{54})[0-9a-f]{2}-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}(?:-[!-~]{0,456})?"
)
_MAX_TRACESTATE = 512
_MAX_STORED_HEADERS = 256

EndSpan = Callable[[int | None, BaseException | None], None]
"""Is told a publish's message id or its error."""


class TraceContext(NamedTuple):
    """The headers `traceparent` and `tracestate`."""

    traceparent: str
    tracestate: str = ""


_current: ContextVar[TraceContext | None] = ContextVar("sluicemq.trace", default=None)


def current_trace() -> TraceContext | None:
    """Return the context that a publish from here would carry. In a handler it is that of the message."""
    return _current.get()


def use_trace(traceparent: str | None, tracestate: str | None = None) -> AbstractContextManager[None]:
    """Set the current context for a `with` block, or with None clear it. For headers from outside, use `extract`."""
    context = _valid(traceparent, tracestate)
    if (context or ("", "")) != (traceparent or "", tracestate or ""):
        raise BadRequestError(
            f"the trace context is not valid; give a W3C traceparent and a tracestate of at most {_MAX_TRACESTATE} "
            "bytes, or pass headers from outside to sluicemq.trace.extract, which drops what is not valid"
        )
    return _enter(context)


def extract(headers: Mapping[str, str]) -> AbstractContextManager[None]:
    """Make the context in headers the current one for a `with` block. What is not valid is not passed on."""
    return _enter(_context_in(headers))


def _context_in(headers: Mapping[str, str]) -> TraceContext | None:
    return _valid(headers.get("traceparent"), headers.get("tracestate"))


def _valid(traceparent: str | None, tracestate: str | None) -> TraceContext | None:
    if not traceparent or not _TRACEPARENT.fullmatch(traceparent):
        return None
    if not tracestate or len(tracestate.encode(errors="replace")) > _MAX_TRACESTATE:
        tracestate = ""
    return TraceContext(traceparent, tracestate)


class _Scope:
    """One is entered for each message, where `contextmanager` would cost several times as much."""

    __slots__ = ("_context", "_token")

    def __init__(self, context: TraceContext | None) -> None:
        self._context = context

    def __enter__(self) -> None:
        self._token = _current.set(self._context)

    def __exit__(self, *_: object) -> None:
        _current.reset(self._token)


_enter: Callable[[TraceContext | None], AbstractContextManager[None]] = _Scope
"""Enters a context that is set by hand. `sluicemq.otel` replaces it, so that spans opened inside are its children."""


def inject(context: TraceContext | None, headers: dict[str, str]) -> None:
    """Add a context to headers, unless they have their own, or the message would be refused for having too many."""
    if context and "traceparent" not in headers and len(headers) + 2 <= _MAX_STORED_HEADERS:
        headers["traceparent"] = context.traceparent
        if context.tracestate:
            headers.setdefault("tracestate", context.tracestate)


class Tracing:
    """Carries trace context and records nothing. A subclass adds a library's spans."""

    def send(self, queue: str, headers: dict[str, str]) -> EndSpan | None:
        """Add to the headers of a publish, on its caller's thread."""
        inject(_current.get(), headers)
        return None

    def process(self, source: str, message: Message) -> AbstractContextManager[None]:
        """Surround a handler of the consumer that reads `source`."""
        return _Scope(_context_in(message.headers))
