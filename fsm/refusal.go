package fsm

import (
	"fmt"
	"time"

	"github.com/sluicemq/sluice/queue/codec"
)

// Code names a refusal or a wait. Codes are the same on every protocol and never change.
type Code string

// The codes. The state machine gives some, and a node the others.
const (
	BadRequest       Code = "bad_request"
	TooLarge         Code = "too_large" // can never fit, so waiting would not help
	NotFound         Code = "not_found"
	InUse            Code = "in_use" // a client id or a temporary's name that another connection holds
	StoreFull        Code = "store_full"
	TempFull         Code = "temp_full"
	QueueFull        Code = "queue_full"
	DiskFull         Code = "disk_full"
	QuotaExceeded    Code = "quota_exceeded"
	OverBurst        Code = "over_burst" // more than the quota could ever grant at once
	BreakerOpen      Code = "breaker_open"
	LeaseExpired     Code = "lease_expired"
	OutcomeUnknown   Code = "outcome_unknown"
	Canceled         Code = "canceled"
	Overloaded       Code = "overloaded"
	Unavailable      Code = "unavailable" // no leader, or this node is starting or stopping
	WindowExceeded   Code = "window_exceeded"
	Unauthenticated  Code = "unauthenticated"
	PermissionDenied Code = "permission_denied"
)

// Refusal says why something was not done, or what it is waiting for.
type Refusal struct {
	Code    Code
	Message string
	// Limit names the quota, queue or meter that had no room, if one is the cause.
	Limit string
	// RetryAfter is when to try again; 0 if trying again will not help.
	RetryAfter time.Duration
}

func (r *Refusal) Error() string { return r.Message }

// Refuse builds a refusal that trying again will not mend.
func Refuse(code Code, format string, args ...any) *Refusal {
	return &Refusal{Code: code, Message: fmt.Sprintf(format, args...)}
}

func codeRefusal(c *codec.Coder, refusal **Refusal) {
	refused := *refusal != nil
	if codec.Bool(c, &refused); !refused {
		return
	}
	if c.Reading() {
		*refusal = new(Refusal)
	}
	r := *refusal
	codec.String(c, &r.Code)
	codec.String(c, &r.Message)
	codec.String(c, &r.Limit)
	codec.Int(c, &r.RetryAfter)
}
