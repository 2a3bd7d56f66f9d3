"""What `connect` was told. It does not change afterwards."""

from __future__ import annotations

import re
import ssl
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypedDict
from urllib.parse import parse_qsl, unquote

from . import _check
from ._wire import VERSION, Fields
from .errors import BadRequestError, SluiceError
from .trace import Tracing

DEFAULT_PORT = 7400
_ADDRESS = re.compile(r"(?:\[(?P<v6>[\w:.%-]+)\]|(?P<name>[\w.-]{1,253}))(?::(?P<port>[0-9]{1,5}))?")
_BARE_V6 = re.compile(r"[0-9a-fA-F]*:[0-9a-fA-F]*:[0-9a-fA-F:.]*(%[\w.-]+)?")


class ConnectOptions(TypedDict, total=False):
    """The keywords of `connect`. They override the URL."""

    user: str
    password: str
    name: str
    """Tells operators which program the connection belongs to."""
    tls: ssl.SSLContext
    """As from `ssl.create_default_context(cafile=...)`. A sluices:// URL uses the system's roots."""
    give_up_after: _check.Duration
    """How long calls wait while no node can be reached; 30 s. Then they fail until one is back."""
    discover: bool
    """Whether to fall back on the nodes that the cluster names; true by default."""
    on_blocked: Callable[[str, SluiceError], object]
    """Called with the queue and the cause when publishes start to wait for room, and when the cause changes."""
    on_error: Callable[[SluiceError], object]
    """Called with failures that no call raises at the time. By default they are logged."""
    tracing: Tracing
    """`sluicemq.otel.OpenTelemetry()` adds spans. By default trace context is only carried."""


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def parse_address(text: str, default_port: int = 0) -> Address | None:
    if match := _ADDRESS.fullmatch(text):
        address = Address(match["v6"] or match["name"], int(match["port"] or default_port))
    elif _BARE_V6.fullmatch(text):
        address = Address(text, default_port)
    else:
        return None
    return address if 0 < address.port < 1 << 16 else None


class Settings:
    """Its errors never repeat the password."""

    def __init__(self, servers: str | Sequence[str], options: ConnectOptions) -> None:
        if unknown := options.keys() - ConnectOptions.__annotations__.keys():
            raise TypeError(f"connect() got an unexpected keyword argument {min(unknown)!r}")
        self.addresses: list[Address] = []
        self.tls: ssl.SSLContext | None = None
        self.queue_prefetch: int | None = None
        self.topic_prefetch: int | None = None
        self.discover = True
        self._login: dict[str, str] = {}
        self._read_url(servers if isinstance(servers, str) else ",".join(servers))

        self.tls = options.get("tls") or self.tls
        if not isinstance(self.tls, ssl.SSLContext | None):
            raise TypeError("tls is no SSLContext; give ssl.create_default_context(), or use a sluices:// URL")
        self.discover = bool(options.get("discover", self.discover))
        self.give_up_after = _check.seconds("give_up_after", options.get("give_up_after", 30))
        self.tracing = options.get("tracing") or Tracing()
        self.on_blocked, self.on_error = options.get("on_blocked"), options.get("on_error")
        for callback in filter(None, (self.on_blocked, self.on_error)):
            _check.plain_function("on_blocked or on_error", callback)
        self.hello: Fields = {"op": "hello", "version": VERSION, "discover": self.discover}
        for field, value in (
            ("user", options.get("user", self._login.get("user", ""))),
            ("password", options.get("password", self._login.get("password", ""))),
            ("name", options.get("name", "")),
        ):
            if _check.text(field, value):
                self.hello[field] = value

    def _read_url(self, servers: str) -> None:
        scheme, is_url, rest = servers.partition("://")
        if not is_url:
            rest = servers
        elif scheme == "sluices":
            self.tls = ssl.create_default_context()
        elif scheme in ("http", "https"):
            raise BadRequestError(
                f"the server URL has the scheme {scheme!r}, which is for the HTTP port; give the client port, "
                f"by default HOST:{DEFAULT_PORT}, alone or after sluice:// or sluices://"
            )
        elif scheme != "sluice":
            named = f"the scheme {scheme!r}" if scheme.isalnum() else "no valid scheme"
            raise BadRequestError(
                f"the server URL has {named}; use sluice:// or sluices://, "
                f"and the client port, by default {DEFAULT_PORT}"
            )
        login, _, rest = rest.rpartition("@")
        if re.search(r"[/?#\s]|%(?![0-9a-fA-F]{2})", login):
            raise BadRequestError("the server URL's user or password is not valid; percent-encode its punctuation")
        user, _, password = (unquote(part, errors="surrogateescape") for part in login.partition(":"))
        self._login = {"user": user, "password": password}

        hosts, _, query = rest.partition("?")
        for place, host in enumerate(hosts.removesuffix("/").split(","), 1):
            address = parse_address(host.strip(), DEFAULT_PORT)
            if address is None:  # It is not quoted, as it may be a login whose host was forgotten.
                raise BadRequestError(
                    f"server {place} is not an address; use HOST or HOST:PORT, with commas between several"
                )
            self.addresses.append(address)
        # The general option comes first, so that the specific ones override it.
        for name, value in sorted(parse_qsl(query, keep_blank_values=True), key=lambda pair: pair[0] != "prefetch"):
            self._read_option(name, value)

    def _read_option(self, name: str, value: str) -> None:
        if name == "discover":
            if value.lower() not in ("true", "t", "1", "false", "f", "0"):
                raise BadRequestError(f"the server URL has discover={value!r}; use true or false")
            self.discover = value.lower() in ("true", "t", "1")
        elif name in ("prefetch", "queue_prefetch", "topic_prefetch"):
            if not re.fullmatch("[0-9]{1,10}", value) or int(value) >= 1 << 31:
                raise BadRequestError(f"the server URL has {name}={value!r}; use a whole number, 0 or more")
            if name != "topic_prefetch":
                self.queue_prefetch = int(value)
            if name != "queue_prefetch":
                self.topic_prefetch = int(value)
        else:
            raise BadRequestError(
                f"the server URL has the unknown option {name!r}; "
                "use prefetch, queue_prefetch, topic_prefetch or discover"
            )
