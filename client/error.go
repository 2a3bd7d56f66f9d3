package client

import (
	"fmt"
	"time"

	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/transport/wire"
)

// Error says why something was not done, or what it waits for. Match it with errors.Is
// and the Err variables, or on Code, never on Message.
type Error struct {
	// Code is the same on every protocol and never changes, such as "quota_exceeded".
	Code    string
	Message string
	// Limit names the quota, queue or meter that had no room, if one is the cause.
	Limit string
	// RetryAfter is when to try again; 0 if waiting is not known to help.
	RetryAfter time.Duration

	cause error
}

// The kinds of [Error], for errors.Is.
var (
	ErrBadRequest       error = kind(refusal.BadRequest)
	ErrTooLarge         error = kind(refusal.TooLarge)
	ErrNotFound         error = kind(refusal.NotFound)
	ErrQuotaExceeded    error = kind(refusal.QuotaExceeded)
	ErrOverBurst        error = kind(refusal.OverBurst)
	ErrBreakerOpen      error = kind(refusal.BreakerOpen)
	ErrLeaseExpired     error = kind(refusal.LeaseExpired)
	ErrPolicyChanged    error = kind(refusal.PolicyChanged)
	ErrOverloaded       error = kind(refusal.Overloaded)
	ErrUnauthenticated  error = kind(refusal.Unauthenticated)
	ErrPermissionDenied error = kind(refusal.PermissionDenied)

	// ErrMetadataFull means that there is no room for a new key, dedup id or producer. Known ones still work.
	ErrMetadataFull error = kind(refusal.MetadataFull)
	// ErrFull matches store_full, temp_full, metadata_full, queue_full and disk_full.
	ErrFull error = refuse(anyFull, "a limit on stored bytes has no room")
	// ErrUnavailable means that no node would serve the request, and that it had no effect.
	ErrUnavailable error = kind(refusal.Unavailable)
	// ErrOutcomeUnknown means that the request was sent and may or may not have had effect.
	ErrOutcomeUnknown error = kind(refusal.OutcomeUnknown)
	// ErrClosed means that [Client.Close] was called, and that the request had no effect.
	ErrClosed error = errClosed
)

var errClosed = refuse("closed", "the client is closed; dial a new one")

const anyFull refusal.Code = "full"

func (e *Error) Error() string { return e.Message }

// Unwrap gives the context's or the network's error, if one was the cause.
func (e *Error) Unwrap() error { return e.cause }

// Is reports whether target is an Error of the same kind.
func (e *Error) Is(target error) bool {
	other, ok := target.(*Error)
	if ok && other.has(anyFull) {
		return e.has(anyFull) || e.info().Cause == refusal.Storage
	}
	return ok && other.Code == e.Code
}

func (e *Error) has(code refusal.Code) bool { return e.Code == string(code) }

func (e *Error) info() refusal.Info { return refusal.Code(e.Code).Info() }

// passing reports whether the refusal is about the node's state and not the request.
func (e *Error) passing() bool {
	return e.info().Cause == refusal.Node && e.info().Retry != refusal.Never
}

// minPause keeps a refusal that names no time from being asked again in a tight loop.
const minPause = 10 * time.Millisecond

func (e *Error) pause() time.Duration { return max(e.RetryAfter, minPause) }

func kind(code refusal.Code) *Error { return &Error{Code: string(code), Message: code.Info().Meaning} }

func refuse(code refusal.Code, format string, args ...any) *Error {
	return &Error{Code: string(code), Message: fmt.Sprintf(format, args...)}
}

func (e *Error) because(cause error) *Error {
	e.cause = cause
	return e
}

func refusalOf(r wire.Refusal) *Error {
	return &Error{Code: string(r.Code), Message: r.Message, Limit: r.Limit, RetryAfter: r.RetryAfter}
}

// gaveUp is the error of a request that its context ended before it had any effect.
// It keeps the code of what the request was waiting for, if that is known.
func gaveUp(ended error, waitingFor *Error) error {
	if waitingFor == nil {
		return ended
	}
	e := *waitingFor
	e.Message = fmt.Sprintf("%v while waiting: %s", ended, e.Message)
	return e.because(ended)
}
