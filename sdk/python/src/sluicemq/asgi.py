"""Quotas in front of an ASGI application, such as one of Starlette, FastAPI or Django."""

from __future__ import annotations

import json
import math
from collections.abc import Awaitable, Callable, Mapping
from typing import TYPE_CHECKING
from urllib.parse import quote

from . import _check
from ._face import BaseClient
from ._guard import REFUSALS, Admission, Guard, GuardKey, GuardOptions
from ._keys import Scope, address_key, forwarded_ip, header, remote_ip
from ._quota import CallOutcome, Cost, Quotas
from .errors import Grant, OverloadedError, SluiceError, UnavailableError

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["RateLimitMiddleware", "address_key", "forwarded_ip", "header", "remote_ip"]

Event = Scope
Receive = Callable[[], Awaitable[Event]]
Send = Callable[[Event], Awaitable[None]]
App = Callable[[Scope, Receive, Send], Awaitable[None]]

_MAX_INTEGER = 999_999_999_999_999
"""The largest of a structured field (RFC 9651)."""
_TRY_AGAIN_LATER = 1013


class RateLimitMiddleware:
    """Serves the requests that the quotas admit, and answers the others with 429, or with 503 in an outage.

    `key` and `cost` may be functions of the scope, and `exempt` picks requests that ask no quota. A permit is held
    until the response or the WebSocket ends. A status from 500 or an exception counts against a breaker, and with
    `fail_throttled` so does the application's own 429. With `settle` the cost is an estimate, and that function of
    the scope gives the real one when the response ends, or None to leave the estimate spent.
    """

    def __init__(
        self,
        app: App,
        client: BaseClient,
        quotas: Quotas,
        *,
        key: GuardKey | Callable[[Scope], GuardKey] = "",
        cost: Cost | Callable[[Scope], Cost] = 1,
        settle: Callable[[Scope], Cost | None] | None = None,
        exempt: Callable[[Scope], bool] = lambda _: False,
        fail_throttled: bool = False,
        **options: Unpack[GuardOptions],
    ) -> None:
        self._app, self._key, self._cost, self._exempt = app, key, cost, exempt
        self._throttled: CallOutcome = "failed" if fail_throttled else "abandoned"
        self._settle = settle or (lambda _: None)
        self._guard = Guard(client, quotas, settle is not None, **options)
        self._guard.check("" if callable(key) else key, 1 if callable(cost) else cost)
        for name, setting in (("key", key), ("cost", cost), ("exempt", exempt)):
            if callable(setting):
                _check.plain_function(name, setting)
        _check.plain_function("settle", self._settle)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] not in ("http", "websocket") or self._exempt(scope):
            await self._app(scope, receive, send)
            return
        key = self._key(scope) if callable(self._key) else self._key
        cost = _bounded(self._cost(scope)) if callable(self._cost) else self._cost
        try:
            admission = await self._guard.enter_async(key, cost)
        except SluiceError as error:
            await _refuse(scope, receive, send, error)
            return
        exchange = _Exchange(admission, receive, send, self._throttled, lambda: self._settle(scope))
        try:
            await self._app(scope, exchange.receive, exchange.send)
        except Exception:
            exchange.outcome = "failed"
            raise
        except BaseException:
            exchange.outcome = "abandoned"
            raise
        finally:
            exchange.end()


class _Exchange:
    """Watches one request, to add the headers and to learn when and how it ends."""

    def __init__(
        self,
        admission: Admission,
        receive: Receive,
        send: Send,
        throttled: CallOutcome,
        measure: Callable[[], Cost | None],
    ) -> None:
        self._measure = measure
        self._admission, self._receive, self._send, self._throttled = admission, receive, send, throttled
        self.outcome: CallOutcome = "failed"
        """A server answers 500 for an application that has not answered."""
        self._client_left = False

    async def receive(self) -> Event:
        event = await self._receive()
        self._client_left |= event["type"] == "http.disconnect"
        return event

    async def send(self, event: Event) -> None:
        kind = event["type"].removeprefix("websocket.")
        if kind in ("http.response.start", "accept"):
            status = event.get("status", 101)
            self.outcome = "failed" if status >= 500 else self._throttled if status == 429 else "ok"
            event = {**event, "headers": [*(event.get("headers") or ()), *_headers(self._admission.grant)]}
        elif kind == "close":
            self.outcome = "ok"
        last = kind == "http.response.body" and not event.get("more_body")
        left_before = self._client_left
        try:
            await self._send(event)
        except OSError:
            self._client_left = True
            raise
        if last:  # Background tasks may follow. A server reports the end of a response as a disconnect too.
            self._client_left = left_before
            self.end()

    def end(self) -> None:
        self._admission.leave("abandoned" if self._client_left else self.outcome, self._measure)


def _bounded(cost: Cost) -> Cost:
    """A cost that comes from a request, such as its length, must not make the request free or pass for a mistake."""
    if isinstance(cost, Mapping):
        return {name: min(n, _check.MAX_COUNT) if n >= 0 else 1 for name, n in cost.items()}
    return min(max(cost, 1), _check.MAX_COUNT)


def _headers(grant: Grant | None, retry_after: float | None = None) -> list[tuple[bytes, bytes]]:
    """Times are rounded up, so that a caller who waits that long is not early."""
    fields = {"retry-after": str(math.ceil(retry_after))} if retry_after else {}
    if grant and grant.limit:
        name = quote(grant.quota, safe="$&+=:@", errors="surrogateescape")
        reset = math.ceil(retry_after or grant.reset)  # The draft wants both fields to name the same moment.
        fields["ratelimit-policy"] = f'"{name}";q={min(grant.limit, _MAX_INTEGER)}'
        fields["ratelimit"] = f'"{name}";r={min(grant.remaining, _MAX_INTEGER)}' + (f";t={reset}" if reset else "")
    return [(name.encode(), value.encode()) for name, value in fields.items()]


async def _refuse(scope: Scope, receive: Receive, send: Send, error: SluiceError) -> None:
    document: dict[str, str | int]
    if isinstance(error, REFUSALS):
        status = 503 if isinstance(error, UnavailableError | OverloadedError) else 429
        headers, document = _headers(error.grant, error.retry_after), {"code": error.code, "message": str(error)}
        if error.limit:
            document["limit"] = error.limit
        if error.retry_after:
            document["retry_after_ms"] = round(error.retry_after * 1000)
    else:  # A mistake in the setup is the operator's to read, in the log.
        status, headers = 500, []
        document = {"code": "internal", "message": "the request's quota could not be checked"}
    body = json.dumps(document, separators=(",", ":")).encode() + b"\n"
    headers += [
        (b"content-type", b"application/json"),
        (b"content-length", str(len(body)).encode()),
        (b"x-content-type-options", b"nosniff"),
        (b"cache-control", b"no-store"),
    ]
    prefix = ""
    if scope["type"] == "websocket":
        await receive()
        if "websocket.http.response" not in (scope.get("extensions") or ()):
            await send({"type": "websocket.close", "code": _TRY_AGAIN_LATER})
            return
        prefix = "websocket."
    await send({"type": prefix + "http.response.start", "status": status, "headers": headers})
    await send({"type": prefix + "http.response.body", "body": body})
