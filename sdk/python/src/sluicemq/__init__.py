"""The client of Sluice, a replicated message queue with cluster-wide quotas.

    with sluicemq.connect("n1,n2,n3") as c:
        c.publish("emails", b"hello")
        c.consume("emails", print, max_messages=1)

`sluicemq.aio` has the same for asyncio.
"""

from . import aio
from ._blocking import Client, Consumer, Handler, Permit, Transaction, connect
from ._confirm import Confirm
from ._consumer import ConsumeOptions
from ._decorator import rate_limited
from ._draft import MessageOptions, PublishOptions, Receipt
from ._guard import GuardOptions
from ._local import LocalConcurrency, LocalRate
from ._message import Hopeless, Message, Snooze, SnoozeKey
from ._settings import ConnectOptions
from .errors import (
    BadRequestError,
    BreakerOpenError,
    CanceledError,
    ClosedError,
    FullError,
    Grant,
    LeaseExpiredError,
    MetadataFullError,
    NotFoundError,
    OutcomeUnknownError,
    OverBurstError,
    OverloadedError,
    PermissionDeniedError,
    PolicyChangedError,
    QuotaError,
    QuotaExceededError,
    SluiceError,
    TimedOutError,
    TooLargeError,
    UnauthenticatedError,
    UnavailableError,
)
from .trace import TraceContext, current_trace, use_trace

__all__ = [
    "BadRequestError",
    "BreakerOpenError",
    "CanceledError",
    "Client",
    "ClosedError",
    "Confirm",
    "ConnectOptions",
    "ConsumeOptions",
    "Consumer",
    "FullError",
    "Grant",
    "GuardOptions",
    "Handler",
    "Hopeless",
    "LeaseExpiredError",
    "LocalConcurrency",
    "LocalRate",
    "Message",
    "MessageOptions",
    "MetadataFullError",
    "NotFoundError",
    "OutcomeUnknownError",
    "OverBurstError",
    "OverloadedError",
    "PermissionDeniedError",
    "Permit",
    "PolicyChangedError",
    "PublishOptions",
    "QuotaError",
    "QuotaExceededError",
    "Receipt",
    "SluiceError",
    "Snooze",
    "SnoozeKey",
    "TimedOutError",
    "TooLargeError",
    "TraceContext",
    "Transaction",
    "UnauthenticatedError",
    "UnavailableError",
    "aio",
    "connect",
    "current_trace",
    "rate_limited",
    "use_trace",
]
