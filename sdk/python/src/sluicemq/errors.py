"""Why something was not done. Match on the class or on `code`, never on the text."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Grant:
    """The tightest of the quotas that were asked, after a grant or a refusal."""

    quota: str = ""
    limit: int = 0
    """0 if there is no count to report, as for a breaker."""
    remaining: int = 0
    reset: float = 0.0
    """Seconds until the quota is whole again."""


class SluiceError(Exception):
    """The base of all errors here, and the class of a code that this release does not know."""

    code: str = ""
    """The same on every protocol, such as "quota_exceeded". It never changes."""
    limit: str = ""
    """The quota, queue or meter that had no room, if one is the cause."""
    retry_after: float | None = None
    """Seconds after which to try again, if waiting is known to help."""
    grant: Grant | None = None
    """The state of the quota that refused."""


class BadRequestError(SluiceError, ValueError):
    """A name or a value is not valid."""

    code = "bad_request"


class TooLargeError(SluiceError):
    """It can never fit, so waiting would not help."""

    code = "too_large"


class NotFoundError(SluiceError):
    """There is no such queue, subscription or quota."""

    code = "not_found"


class FullError(SluiceError):
    """A limit on stored bytes has no room: store_full, temp_full, queue_full, disk_full or metadata_full."""


class MetadataFullError(FullError):
    """There is no room for a new key, dedup id or producer. Known ones still work."""

    code = "metadata_full"


class QuotaError(SluiceError):
    """A quota or a breaker has refused."""


class QuotaExceededError(QuotaError):
    """A quota has no room now."""

    code = "quota_exceeded"


class OverBurstError(QuotaError):
    """The cost is more than the quota could ever grant at once."""

    code = "over_burst"


class BreakerOpenError(QuotaError):
    """A circuit breaker is open."""

    code = "breaker_open"


class LeaseExpiredError(SluiceError):
    """The message or the permit is no longer held. A message may come again."""

    code = "lease_expired"


class PolicyChangedError(SluiceError):
    """The policy is no longer the one that a change was made for."""

    code = "policy_changed"


class OverloadedError(SluiceError):
    """The node is shedding work."""

    code = "overloaded"


class UnavailableError(SluiceError):
    """No node would serve the request, which had no effect."""

    code = "unavailable"


class OutcomeUnknownError(SluiceError):
    """The request was sent, and may or may not have had effect."""

    code = "outcome_unknown"


class UnauthenticatedError(SluiceError):
    """The login is wrong."""

    code = "unauthenticated"


class PermissionDeniedError(SluiceError):
    """The user lacks the right."""

    code = "permission_denied"


class CanceledError(SluiceError):
    """The request was withdrawn with no effect, or an operator closed the connection."""

    code = "canceled"


class TimedOutError(SluiceError, TimeoutError):
    """The call's timeout passed, and it had no effect. One that a limit held back raises that limit's error."""

    code = "timeout"


class ClosedError(SluiceError):
    """The client is closed, and the request had no effect."""

    code = "closed"


_CLASSES: dict[str, type[SluiceError]] = {
    **dict.fromkeys(("store_full", "temp_full", "queue_full", "disk_full"), FullError),
    **{kind.code: kind for base in (SluiceError, FullError, QuotaError) for kind in base.__subclasses__() if kind.code},
}


def refusal(
    code: str, message: str, limit: str = "", retry_after: float | None = None, grant: Grant | None = None
) -> SluiceError:
    """Make the error that has a code."""
    error = _CLASSES.get(code, SluiceError)(message or code)
    error.code, error.limit, error.retry_after, error.grant = code, limit, retry_after, grant
    return error
