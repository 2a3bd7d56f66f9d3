"""Checks of what a caller passes. They run on its thread, so that the core meets only what it can encode."""

from __future__ import annotations

import inspect
import math
from datetime import timedelta

from .errors import BadRequestError

Duration = float | timedelta
"""A length of time. A number is in seconds."""

MAX_COUNT = 10**15
_MAX_SECONDS = 100 * 365 * 86400


def text(name: str, value: str) -> int:
    """Return the bytes that a string takes on the wire."""
    if not isinstance(value, str):
        raise TypeError(f"{name} is of type {type(value).__name__}; give a str")
    if value.isascii():
        return len(value)
    try:
        return len(value.encode(errors="surrogateescape"))
    except UnicodeEncodeError:
        raise BadRequestError(f"{name} has a lone surrogate, which UTF-8 cannot encode; replace it") from None


def count(name: str, value: int, least: int = 0, most: int = MAX_COUNT) -> int:
    if not isinstance(value, int) or isinstance(value, bool):
        raise TypeError(f"{name} is of type {type(value).__name__}; give an int")
    if not least <= value <= most:
        raise BadRequestError(f"{name} is {value}; use {least} to {most}")
    return value


def seconds(name: str, value: Duration) -> float:
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if not isinstance(value, int | float):
        raise TypeError(f"{name} is of type {type(value).__name__}; give seconds or a timedelta")
    if not value >= 0:
        raise BadRequestError(f"{name} is {value}; use 0 or more seconds")
    return min(value, _MAX_SECONDS)


def millis(name: str, value: Duration) -> int:
    """Round up, since the protocol takes 0 for none."""
    return math.ceil(seconds(name, value) * 1000)


def timeout(value: Duration | None) -> float | None:
    return None if value is None else seconds("timeout", value)


def body(value: bytes | bytearray | memoryview | str) -> bytes:
    """Return bytes that the caller cannot change afterwards."""
    if isinstance(value, str):
        return value.encode()
    if not isinstance(value, bytes | bytearray | memoryview):
        raise TypeError(f"the body is of type {type(value).__name__}; give bytes or a str, as from json.dumps")
    return bytes(value)


def plain_function(name: str, function: object) -> None:
    if not callable(function) or inspect.iscoroutinefunction(function):
        raise TypeError(f"{name} is called and not awaited; give a plain function")
