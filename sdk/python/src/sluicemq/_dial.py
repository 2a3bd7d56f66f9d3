"""Finding a node that accepts, and saying why none does."""

from __future__ import annotations

import asyncio
import os
import random
import ssl
from collections.abc import Callable
from typing import TYPE_CHECKING

from . import _wire
from ._link import Link
from ._settings import DEFAULT_PORT, Address
from .errors import BadRequestError, SluiceError, UnauthenticatedError, UnavailableError

if TYPE_CHECKING:
    from ._core import Core

_HEAD_START = 0.25
"""How long a node may take to answer before the next is tried as well."""
_MAX_REDIAL = 1.0
_HANDSHAKE_TIMEOUT = 5.0
_BLANK_LINE: _wire.Fields = {"op": "cancel", "id": 0x0A0A0000}
"""A node has no such request, and says nothing. The id's bytes end a line, so an HTTP or STOMP port answers at once."""


class Dialing:
    """Tries the nodes side by side until one accepts, so that a frozen one delays no other."""

    def __init__(self, core: Core, after: Address | None, failed: Callable[[], None]) -> None:
        self._core, self._failed = core, failed
        given = list(dict.fromkeys(core.settings.addresses))
        first = given.index(after) + 1 if after in given else 0
        learned = [address for address in core.learned if address not in given]
        self._order = given[first:] + given[:first] + sorted(learned, key=lambda address: address == after)
        self._cluster = core.cluster
        self._failures: dict[Address, SluiceError | None] = dict.fromkeys(given)
        """The latest of each given node. A learned one may be a stranger, whose word explains nothing."""
        self.mistake: SluiceError | None = None
        """What no wait will mend, and so is no outage. It stands until a node accepts."""
        self._tasks: list[asyncio.Task[None]] = []
        self._timer: asyncio.TimerHandle | None = None

    def start(self, delay: float = 0) -> None:
        if self._timer is not None:
            self._timer.cancel()
        self._timer = self._core.loop.call_later(delay, self._try_next)

    def cancel(self) -> None:
        self._order.clear()
        for task in self._tasks:
            task.cancel()

    def _try_next(self) -> None:
        if self._order:
            self._tasks.append(self._core.reactor.spawn(self._try(self._order.pop(0))))
            self.start(_HEAD_START)

    async def _try(self, address: Address) -> None:
        """The pause is a fraction of the time spent so far, so a short outage ends almost as soon as it could."""
        loop = self._core.loop
        began = loop.time()
        while True:
            link = Link(self._core, address)
            try:
                await self._handshake(link)
            except SluiceError as error:
                link.close()
                if address in self._failures:
                    self._failures[address] = error
                self._note_mistake(error)
                self._try_next()
                self._failed()
            except BaseException:
                link.close()
                raise
            else:
                return self._core.found(link)
            pause = min(max((loop.time() - began) / 8, _wire.MIN_PAUSE), _MAX_REDIAL)
            await asyncio.sleep(_jitter.uniform(pause / 2, pause))

    def _note_mistake(self, error: SluiceError) -> None:
        if isinstance(error, UnauthenticatedError):
            self.mistake = error
        elif not self._core.connected.done() and all(isinstance(e, _MismatchError) for e in self._failures.values()):
            self.mistake = BadRequestError(f"the client is set up wrongly ({self._reasons()})")

    async def _handshake(self, link: Link) -> None:
        # asyncio.wait_for can swallow a cancellation before Python 3.12.
        greeting = self._core.reactor.spawn(self._greet(link))
        try:
            await asyncio.wait([greeting], timeout=_HANDSHAKE_TIMEOUT)
        except BaseException:
            greeting.cancel()
            raise
        if greeting.cancel():
            raise _UnreachableError(
                "it accepts connections but does not answer; check the port, and that the node is not frozen"
                if link.connected
                else "it does not accept a connection in time"
            )
        if failure := greeting.result():
            raise failure

    async def _greet(self, link: Link) -> SluiceError | None:
        settings, (host, port) = self._core.settings, link.address
        try:
            await self._core.loop.create_connection(
                lambda: link, host, port, ssl=settings.tls, happy_eyeballs_delay=_HEAD_START
            )
            if link.address not in self._failures:
                identity = await link.exchange({"op": "identify"})
                if identity["op"] != "identity" or identity.get("cluster") != self._cluster:
                    return _UnreachableError("it is not a member of this cluster")
            answer = await link.exchange(settings.hello, _BLANK_LINE)
            if answer["op"] == "close":
                return _wire.error_of(answer)
            link.welcomed(answer)
        except (OSError, ValueError, RuntimeError, _wire.MalformedError) as error:
            link.close()
            plain = _is_mismatch(error) or (_hung_up(error, link) and await self._answers_otherwise(link))
            kind = _MismatchError if plain else _UnreachableError
            return kind(_diagnose(error, link, secured=settings.tls is not None))
        return None

    async def _answers_otherwise(self, failed: Link) -> bool:
        """Try once with TLS the other way, and no login. A proxy whose node is down hangs up on that too."""
        address, agreed = failed.address, failed.connected and self._core.settings.tls is not None
        if agreed or self._core.connected.done() or not self._core.patient:
            return False
        link = Link(self._core, address)
        tls = None if self._core.settings.tls else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        try:
            await self._core.loop.create_connection(lambda: link, *address, ssl=tls, happy_eyeballs_delay=_HEAD_START)
            await link.exchange({"op": "identify"}, _BLANK_LINE)
        except (OSError, RuntimeError, _wire.MalformedError) as error:
            return _is_mismatch(error)
        finally:
            link.close()
        return True

    def all_refused(self) -> bool:
        """Tell whether every given node has failed, and none because it is not ready yet."""
        return all(error and not isinstance(error, UnavailableError) for error in self._failures.values())

    def explain(self) -> SluiceError:
        """A node's own refusal, as of a wrong password, says more than that others could not be reached."""
        for error in self._failures.values():
            if error and not isinstance(error, UnavailableError | _UnreachableError):
                return error
        return UnavailableError(
            f"no node can be reached ({self._reasons()}); check the addresses, and that most of the nodes are running"
        )

    def _reasons(self) -> str:
        return "; ".join(f"{address}: {error or 'no answer'}" for address, error in self._failures.items())


_jitter = random.SystemRandom()  # The module's own generator is the program's, which may have seeded it.


class _UnreachableError(SluiceError):
    """No node has answered at an address."""


class _MismatchError(_UnreachableError):
    """Something has answered, but in another protocol, or not with the TLS that the client expects."""


def _is_mismatch(error: Exception) -> bool:
    ended = isinstance(error, ssl.SSLEOFError | ssl.SSLZeroReturnError | ssl.SSLSyscallError)
    return isinstance(error, _wire.MalformedError | ssl.SSLError) and not ended


def _hung_up(error: Exception, link: Link) -> bool:
    return isinstance(error, ConnectionResetError | BrokenPipeError) and not link.opening


def _diagnose(error: Exception, link: Link, *, secured: bool) -> str:
    """Name the slip behind a handshake that failed."""
    use_client_port = f"check the port: a node's client port is {DEFAULT_PORT} by default"
    opening = link.opening
    if isinstance(error, ssl.SSLCertVerificationError):
        return (
            f"its certificate is not trusted ({error.verify_message}); use a name that the certificate has, "
            "and trust its issuer with tls=ssl.create_default_context(cafile=...)"
        )
    hung_up = _hung_up(error, link)
    not_tls = isinstance(error, ssl.SSLError) and "ALERT" not in str(error)
    if secured and not link.connected and (hung_up or not_tls):
        return (
            "it does not speak TLS; leave out sluices:// and tls=, or start the node with --tls-cert. "
            f"Also {use_client_port}"
        )
    for mark, protocol in ((b"HTTP", "an HTTP"), (b"ERRO", "a STOMP"), (b"\x01ActiveMQ", "an OpenWire")):
        if mark in opening and isinstance(error, _wire.MalformedError):
            return f"it is {protocol} port; {use_client_port}"
    # Go's TLS hangs up on plain text without a word. Other implementations send an alert.
    if not secured and (hung_up or opening.startswith(b"\x15\x03")):
        return (
            "it hung up without answering, as a port that needs TLS does; if it has TLS, use a sluices:// URL, "
            "or trust its certificate with tls=ssl.create_default_context(cafile=...)"
        )
    if isinstance(error, _wire.MalformedError):
        return "it does not answer as a Sluice node would; check the port, and whether it needs TLS"
    if isinstance(error, ConnectionError) and error.errno:  # asyncio's own words leave out the cause.
        return os.strerror(error.errno).lower()
    return str(error)
