"""Frames as docs/protocol.md has them. Nothing that a node sends is trusted before `decode` has checked it."""

from typing import TypedDict, cast, get_origin

import msgpack

from .errors import Grant, SluiceError, refusal

VERSION = 1
SMALL_FRAME = 64 << 10
MAX_FRAME = 1 << 30
"""Far above any message that a node would accept."""
MAX_HEADERS = 1024
MAX_ITEMS = 16384
MAX_VALUES = 1 << 19
MAX_ADDRESSES = 64
MIN_PAUSE = 0.01
"""Keeps a refusal that names no time from being asked again in a tight loop."""

Fields = dict[str, object]
"""A frame to send."""

Frame = TypedDict(
    "Frame",
    {
        "op": str, "id": int,
        "code": str, "message": str, "limit": str, "retry_after_ms": int,
        "version": int, "heartbeat_ms": int, "window": int, "max_message": int, "max_frame": int, "max_requests": int,
        "cluster": str, "addresses": list[str],
        "message_id": int, "duplicate": bool, "split": bool, "key_header": str,
        "quota": str, "capacity": int, "remaining": int, "reset_ms": int, "permit": int, "detached": bool,
        "status": int, "body": bytes,
        "consumer": int, "tag": int, "to": str, "topic": bool, "key": str, "headers": dict[str, str], "priority": int,
        "non_persistent": bool, "published_ms": int, "expires_ms": int, "attempt": int, "redelivered": bool,
        "origin": str, "reason": str, "failures": int,
    },
    total=False,
)  # fmt: skip
"""A frame that was received. A node leaves out the fields that are at their default."""

_TYPES: dict[str, type] = {name: cast(type, get_origin(hint) or hint) for name, hint in Frame.__annotations__.items()}
_REFUSAL = "code message limit retry_after_ms"
_SCHEMAS: dict[object, dict[str, type]] = {
    op: {name: _TYPES[name] for name in ["op", *names.split()]}
    for op, names in {
        "welcome": "version heartbeat_ms window max_message max_frame max_requests",
        "identity": "cluster",
        "nodes": "cluster addresses",
        "reply": f"id {_REFUSAL} message_id window duplicate split key_header status body "
        "quota capacity remaining reset_ms permit detached",
        "deliver": "consumer tag message_id to topic body key headers priority non_persistent "
        "published_ms expires_ms attempt redelivered origin reason failures",
        "blocked": f"id {_REFUSAL}",
        "recall": "consumer",
        "stopped": f"consumer {_REFUSAL}",
        "draining": "",
        "close": _REFUSAL,
    }.items()
}


class MalformedError(Exception):
    """The peer sent what no node would."""


class Encoder:
    """Gathers frames for one write."""

    def __init__(self) -> None:
        self._pack = msgpack.Packer(unicode_errors="surrogateescape").pack
        self._parts: list[bytes] = []

    def add(self, frame: Fields) -> None:
        payload = self._pack(frame)
        self._parts += (len(payload).to_bytes(4, "big"), payload)

    def take(self) -> bytes:
        parts, self._parts = self._parts, []
        return b"".join(parts)


def decode(payload: bytes | bytearray) -> Frame:
    """Return the known fields, each of its type. A frame of a later release keeps only its op."""
    try:
        fields = _unpack(payload)
    except (ValueError, TypeError, RecursionError, msgpack.UnpackException) as error:
        raise MalformedError(f"the node sent a frame that cannot be read ({error!r:.100})") from None
    op = fields["op"] = _text(fields.get("op"))
    schema = _SCHEMAS.get(op)
    if schema is None:
        return {"op": op}
    for name, value in fields.items():
        kind = type(value)
        if schema.get(name) is not kind or kind is dict or kind is list or (kind is int and cast(int, value) < 0):
            fields = {k: _convert(v, schema[k]) for k, v in fields.items() if k in schema and v is not None}
            break
    return cast(Frame, fields)


def _unpack(payload: bytes | bytearray) -> Fields:
    # msgpack allocates an array at the length that its header claims, so this way is only for what is small.
    if len(payload) <= SMALL_FRAME:
        try:
            fields = msgpack.unpackb(payload, unicode_errors="surrogateescape", max_array_len=0)
        except ValueError:
            pass
        else:
            if type(fields) is dict and "op" in fields:
                return fields
    return _unpack_known(payload)


def _unpack_known(payload: bytes | bytearray) -> Fields:
    """Skip over each value, which builds nothing and proves that its bytes are there. Then build the known ones."""
    skipper = msgpack.Unpacker(max_buffer_size=max(len(payload), 2 * MAX_ITEMS))
    skipper.feed(payload)
    view, values = memoryview(payload), {}
    entries = skipper.read_map_header()
    if entries > MAX_HEADERS:
        raise ValueError("too many fields")
    for _ in range(entries):
        start = skipper.tell()
        skipper.skip()
        middle = skipper.tell()
        skipper.skip()
        values[_text(_unpack_flat(view[start:middle]))] = view[middle : skipper.tell()]
    if skipper.tell() != len(payload):
        raise ValueError("bytes follow the map")
    op = _text(_unpack_flat(values["op"])) if "op" in values else None
    return {"op": op} | {name: _unpack_flat(values[name]) for name in _SCHEMAS.get(op, ()) if name in values}


def _unpack_flat(packed: memoryview) -> object:
    """Build a value that has no container inside another."""
    containers = 0

    def only_one(container: object) -> object:
        nonlocal containers
        containers += 1
        if containers > 1:
            raise ValueError("a field is nested too deeply")
        return container

    return msgpack.unpackb(
        packed,
        unicode_errors="surrogateescape",
        max_array_len=MAX_ITEMS,
        max_map_len=MAX_ITEMS,
        list_hook=only_one,
        object_hook=only_one,
    )


def _text(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    raise MalformedError(f"the node sent {type(value).__name__} in place of text")


def _convert(value: object, kind: type) -> object:
    match value:
        case _ if kind is str:
            return _text(value)
        case bool() if kind is bool:
            return value
        case bool():
            pass
        case int() | float() if kind is int and 0 <= value < 1 << 64 and value == int(value):
            return int(value)
        case bytes() if kind is bytes:
            return value
        case str() if kind is bytes:
            return value.encode(errors="surrogateescape")
        case dict() if kind is dict:
            return {_text(name): "" if text is None else _text(text) for name, text in value.items()}
        case list() if kind is list:
            return [_text(item) for item in value[:MAX_ADDRESSES] if isinstance(item, str | bytes)]
    raise MalformedError(f"the node sent {type(value).__name__} that is no valid {kind.__name__}")


def grant_of(frame: Frame) -> Grant:
    return Grant(
        frame.get("quota", ""), frame.get("capacity", 0), frame.get("remaining", 0), frame.get("reset_ms", 0) / 1000
    )


def error_of(frame: Frame) -> SluiceError:
    retry_after = frame.get("retry_after_ms", 0) / 1000 or None
    grant = grant_of(frame) if "quota" in frame else None
    return refusal(frame.get("code", ""), frame.get("message", ""), frame.get("limit", ""), retry_after, grant)


def is_passing(error: SluiceError) -> bool:
    """Tell whether a refusal is about the node's state and not about the request."""
    return error.code in ("overloaded", "unavailable")


def pause_after(error: SluiceError) -> float:
    return max(error.retry_after or 0, MIN_PAUSE)


def gave_up(ended: SluiceError, waiting_for: SluiceError | None) -> SluiceError:
    """Make the error of a request that was withdrawn. It keeps the code of what the request was waiting for."""
    if waiting_for is None:
        return ended
    cause = waiting_for
    return refusal(cause.code, f"{ended} while waiting: {cause}", cause.limit, cause.retry_after, cause.grant)
