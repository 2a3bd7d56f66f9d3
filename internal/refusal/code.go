package refusal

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
