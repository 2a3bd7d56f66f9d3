"""Who the client of a request is, by the rule that docs/gateways.md gives for all of Sluice."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Callable, Iterable, Iterator, MutableMapping
from typing import Any

from .errors import BadRequestError

Scope = MutableMapping[str, Any]
"""As Starlette and the other frameworks declare it."""

_IP = ipaddress.IPv4Address | ipaddress.IPv6Address
_Network = ipaddress.IPv4Network | ipaddress.IPv6Network

_SUBSCRIBER_BITS = 64
"""The part of an IPv6 address that its holder cannot vary at will."""
_ADDRESS_HEADERS = (
    "forwarded", "x-forwarded-for", "x-real-ip", "x-client-ip", "true-client-ip", "cf-connecting-ip",
    "fastly-client-ip", "fly-client-ip", "x-envoy-external-address",
)  # fmt: skip
_WITH_PORT = re.compile(r"\[([^\]]*)\](?::.*)?|([^:\[]*):[^:]*")


def remote_ip(scope: Scope) -> str:
    """Key a request by the address that the server says it came from. An IPv6 /64 is one address."""
    return address_key(_peer(scope))


def forwarded_ip(*proxies: str) -> Callable[[Scope], str]:
    """Key a request by its client's address behind these proxies, such as "10.0.0.0/8".

    It follows X-Forwarded-For from the right, only as far as those proxies wrote it.
    """
    try:
        trusted = [ipaddress.ip_network(proxy, strict=False) for proxy in proxies]
    except ValueError as error:
        raise BadRequestError(f"{error}; write a proxy such as 203.0.113.0/24 or 2001:db8::7") from None
    return lambda scope: (
        _client(scope, "x-forwarded-for", trusted) if _is_trusted(_peer(scope), trusted) else remote_ip(scope)
    )


def header(name: str) -> Callable[[Scope], str]:
    """Key a request by a header that has been checked: a client who may choose its key may choose a fresh counter.

    One in which proxies name their client, such as X-Real-IP or Forwarded, gives the key of its last address.
    """
    name = name.lower()
    if name in _ADDRESS_HEADERS:
        return lambda scope: _client(scope, name, ())
    if name == "host":
        return lambda scope: next(_values(scope, name), "").lower()
    return lambda scope: next(_values(scope, name), "")


def address_key(address: str) -> str:
    """Return an IPv4 address or an IPv6 /64, without the port. Any other kind of address is its own key."""
    ip = _parse(address)
    if isinstance(ip, ipaddress.IPv6Address):
        return str(ipaddress.IPv6Network((int(ip), _SUBSCRIBER_BITS), strict=False))
    return address if ip is None else str(ip)


def _peer(scope: Scope) -> str:
    return str(scope["client"][0]) if scope.get("client") else ""


def _values(scope: Scope, name: str) -> Iterator[str]:
    wanted = name.encode()
    return (value.decode(errors="surrogateescape") for field, value in scope["headers"] if field.lower() == wanted)


def _parse(address: str) -> _IP | None:
    host = address.strip()
    if match := _WITH_PORT.fullmatch(host):
        host = match[1] or match[2] or ""
    try:
        ip = ipaddress.ip_address(host)
    except ValueError:
        return None
    return (ip.ipv4_mapped or ip) if isinstance(ip, ipaddress.IPv6Address) else ip


def _is_trusted(address: str, trusted: Iterable[_Network]) -> bool:
    ip = _parse(address)
    if ip is None:
        return False
    forms = [ip, ipaddress.IPv6Address(f"::ffff:{ip}")] if ip.version == 4 else [ip]
    return any(
        form in network for network in trusted for form in forms if form is ip or _is_mapped(network.network_address)
    )


def _is_mapped(ip: _IP) -> bool:
    return isinstance(ip, ipaddress.IPv6Address) and ip.ipv4_mapped is not None


def _client(scope: Scope, name: str, trusted: Iterable[_Network]) -> str:
    """Find the last address that is not a trusted proxy's. What comes before it is the client's own word."""
    client = _peer(scope)
    for element in _backward(",".join(_values(scope, name)), ","):
        hop = _forwarded_for(element) if name == "forwarded" else element
        if _parse(hop) is None:
            break
        client = hop
        if not _is_trusted(hop, trusted):
            break
    return address_key(client)


def _forwarded_for(element: str) -> str:
    """Read an element of Forwarded (RFC 7239). One that names two clients names none."""
    pairs = (pair.strip().partition("=") for pair in _backward(element, ";"))
    nodes = [value.strip('"') for name, _, value in pairs if name.lower() == "for"]
    return nodes[0] if len(nodes) == 1 else ""


def _backward(items: str, separator: str) -> Iterator[str]:
    """Split outside quotes, last item first. From the front, a quote left open would swallow what proxies added."""
    end, quoted = len(items), False
    for at in reversed(range(end)):
        if items[at] == '"' and not (quoted and items[at - 1 : at] == "\\"):
            quoted = not quoted
        elif items[at] == separator and not quoted:
            yield items[at + 1 : end]
            end = at
    yield items[:end]
