"""A message as its publisher describes it, checked and turned into the protocol's fields."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping
from datetime import datetime
from typing import Literal, NamedTuple, TypedDict

from . import _check
from ._wire import MAX_HEADERS, Fields
from .errors import BadRequestError, TooLargeError
from .trace import Tracing

OVERHEAD = 256
"""What a message costs in a window, beside its bytes."""

Body = bytes | bytearray | memoryview | str
"""A str is sent as UTF-8."""
WhenFull = Literal["block", "fail"]


class Receipt(NamedTuple):
    """The answer to a publish."""

    id: int
    """0 if nothing was stored, as by a topic with no subscription, or if the publish did not wait."""
    duplicate: bool = False
    """The `dedup_id` was known. Nothing new was stored, and `id` is the earlier message's."""


class MessageOptions(TypedDict, total=False):
    """The keywords that describe a message."""

    topic: bool
    """The name is a topic's, not a queue's."""
    key: str
    """Its lane. Lanes take turns, and quotas and breakers can be per key."""
    headers: Mapping[str, str] | None
    priority: int
    """0 to 9, highest first; 4 by default."""
    delay: _check.Duration | None
    at: datetime | None
    """Holds it back until then. It needs a time zone."""
    ttl: _check.Duration | None
    dedup_id: str
    """Stores it only if the queue has not seen this within its dedup window."""
    non_persistent: bool
    """Charges it to the temp limit, and lets `publish` return without waiting for the confirm."""


class PublishOptions(MessageOptions, total=False):
    """Adds how a publish waits when a limit or a quota has no room. By default the queue's policy decides."""

    when_full: WhenFull | None
    full_timeout: _check.Duration | None


class Patience(NamedTuple):
    when_full: WhenFull | None = None
    full_timeout_ms: int = 0

    @classmethod
    def of(cls, when_full: WhenFull | None, full_timeout: _check.Duration | None) -> Patience:
        if when_full not in (None, "block", "fail"):
            raise BadRequestError(f'when_full is {when_full!r}; use "block" or "fail"')
        return cls(when_full, 0 if full_timeout is None else max(_check.millis("full_timeout", full_timeout), 1))


class Draft:
    __slots__ = ("cost", "due", "end_span", "fields", "headers", "key", "size", "to", "topic")

    def __init__(
        self,
        tracing: Tracing,
        queue: str,
        body: Body,
        *,
        topic: bool = False,
        key: str = "",
        headers: Mapping[str, str] | None = None,
        priority: int = 4,
        delay: _check.Duration | None = None,
        at: datetime | None = None,
        ttl: _check.Duration | None = None,
        dedup_id: str = "",
        non_persistent: bool = False,
    ) -> None:
        _check.text("the queue's name", queue)
        data = body if type(body) is bytes else _check.body(body)
        self.to, self.topic, self.key, self.size = queue, bool(topic), key, len(data)
        self.cost = OVERHEAD + len(data)
        fields: Fields = {"to": queue, "body": data}
        self.fields = fields
        if topic:
            fields["topic"] = True
        if key != "":
            self.cost += _check.text("key", key)
            fields["key"] = key
        if priority != 4:
            fields["priority"] = _check.count("priority", priority, 0, 9)
        if delay is not None:
            fields["delay_ms"] = _check.millis("delay", delay)
        if ttl is not None:
            fields["ttl_ms"] = _check.millis("ttl", ttl)
            if not fields["ttl_ms"]:
                raise BadRequestError("ttl is 0; give the time that the message may live, or None for no limit")
        if dedup_id != "":
            _check.text("dedup_id", dedup_id)
            fields["dedup_id"] = dedup_id
        if non_persistent:
            fields["non_persistent"] = True
        self.due = None if at is None else _due(at, delay, ttl)

        self.headers = dict(headers) if headers else {}
        self.end_span = tracing.send(queue, self.headers)
        if self.headers:
            try:
                self._add_headers()
            except Exception as error:
                self.end(None, error)
                raise

    def _add_headers(self) -> None:
        if len(self.headers) > MAX_HEADERS:
            raise TooLargeError(f"the message has {len(self.headers)} headers; use at most {MAX_HEADERS}")
        for name, value in self.headers.items():
            self.cost += _check.text("a header's name", name) + _check.text("a header's value", value)
        self.fields["headers"] = self.headers

    def current_fields(self) -> Fields:
        """Each send works out afresh the delay that `at` needs."""
        if self.due is None or (delay := self.due - time.time()) <= 0:
            return self.fields
        return self.fields | {"delay_ms": math.ceil(delay * 1000), "at_ms": math.ceil(self.due * 1000)}

    def end(self, message_id: int | None, error: BaseException | None) -> None:
        end_span, self.end_span = self.end_span, None
        if end_span:
            end_span(message_id, error)


def _due(at: datetime, delay: _check.Duration | None, ttl: _check.Duration | None) -> float:
    if not isinstance(at, datetime):
        raise TypeError(f"at is of type {type(at).__name__}; give a datetime")
    if at.utcoffset() is None:
        raise BadRequestError("at has no time zone; give it one, as with astimezone()")
    if delay:
        raise BadRequestError("the message has both delay and at; give one")
    if ttl and _check.seconds("ttl", ttl) <= at.timestamp() - time.time():
        raise BadRequestError("the ttl counts from the publish, and would end before at; give a longer one")
    return at.timestamp()
