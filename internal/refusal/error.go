package refusal

import (
	"errors"
	"fmt"
	"time"
)

// Error says why something was not done, or what it is waiting for.
type Error struct {
	Code    Code
	Message string
	// Limit names the quota, queue or meter that had no room, if one is the cause.
	Limit string
	// Key is the message key that has reached that queue's key_limit. Clients find it in Message.
	Key string
	// RetryAfter is when to try again; 0 if trying again will not help.
	RetryAfter time.Duration
}

// New builds a refusal that trying again will not mend.
func New(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Invalid refuses a request for the fault that a check found in it.
func Invalid(fault error) *Error { return &Error{Code: BadRequest, Message: fault.Error()} }

// NotNow says that this node cannot serve anybody at the moment.
func NotNow(message string) *Error {
	return &Error{Code: Unavailable, Message: message, RetryAfter: time.Second}
}

func (e *Error) Error() string { return e.Message }

// OrNil keeps a nil refusal from becoming an error that is not nil.
func (e *Error) OrNil() error {
	if e == nil {
		return nil
	}
	return e
}

// CodeOf returns the code of the refusal in err's chain, or "".
func CodeOf(err error) Code {
	if refused, ok := errors.AsType[*Error](err); ok {
		return refused.Code
	}
	return ""
}

// From returns the refusal in err's chain. Any other error means that the node could not serve.
func From(err error) *Error {
	if refused, ok := errors.AsType[*Error](err); ok || err == nil {
		return refused
	}
	return New(Unavailable, "%v", err)
}
