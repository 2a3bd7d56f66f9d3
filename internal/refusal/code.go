package refusal

// Code names a refusal or a wait. Codes are the same on every protocol and never change.
type Code string

// The catalogue. A new code needs a row here and its description in the manual.
var (
	BadRequest       = define("bad_request", Info{Request, 400, grpcInvalidArgument, ExitFailed, Never, "the request is not valid"})
	TooLarge         = define("too_large", Info{Request, 413, grpcInvalidArgument, ExitLimit, Never, "the request can never fit"})
	NotFound         = define("not_found", Info{Request, 404, grpcNotFound, ExitFailed, Never, "there is no such queue, subscription or quota"})
	InUse            = define("in_use", Info{Request, 409, grpcAlreadyExists, ExitFailed, Never, "another connection holds the name"})
	PolicyChanged    = define("policy_changed", Info{Request, 412, grpcFailedPrecondition, ExitFailed, Never, "the policy has changed since it was read"})
	LeaseExpired     = define("lease_expired", Info{Request, 410, grpcFailedPrecondition, ExitFailed, Never, "the message is no longer held"})
	Canceled         = define("canceled", Info{Request, 503, grpcUnavailable, ExitFailed, Never, "the request was withdrawn"})
	WindowExceeded   = define("window_exceeded", Info{Request, 429, grpcResourceExhausted, ExitFailed, Never, "the client sent more than its window"})
	StoreFull        = define("store_full", Info{Storage, 507, grpcResourceExhausted, ExitLimit, WithRoom, "the store limit is reached"})
	TempFull         = define("temp_full", Info{Storage, 507, grpcResourceExhausted, ExitLimit, WithRoom, "the temp limit is reached"})
	QueueFull        = define("queue_full", Info{Storage, 507, grpcResourceExhausted, ExitLimit, WithRoom, "the queue's limit is reached"})
	MetadataFull     = define("metadata_full", Info{Storage, 507, grpcResourceExhausted, ExitLimit, WithRoom, "the metadata limit is reached"})
	DiskFull         = define("disk_full", Info{Storage, 507, grpcResourceExhausted, ExitLimit, WithRoom, "the disk of a node is nearly full"})
	QuotaExceeded    = define("quota_exceeded", Info{Quota, 429, grpcResourceExhausted, ExitLimit, WithRoom, "a quota has no room"})
	OverBurst        = define("over_burst", Info{Quota, 400, grpcResourceExhausted, ExitLimit, Never, "a quota can never grant so much at once"})
	BreakerOpen      = define("breaker_open", Info{Quota, 429, grpcUnavailable, ExitLimit, WithRoom, "a circuit breaker is open"})
	Overloaded       = define("overloaded", Info{Node, 503, grpcUnavailable, ExitFailed, WithRoom, "the node is shedding new work"})
	Unavailable      = define("unavailable", Info{Node, 503, grpcUnavailable, ExitFailed, Soon, "no node can be reached"})
	OutcomeUnknown   = define("outcome_unknown", Info{Node, 503, grpcUnavailable, ExitFailed, Never, "the outcome is unknown"})
	Damaged          = define("damaged", Info{Node, 500, grpcDataLoss, ExitFailed, Never, "the only copy of the data is damaged"})
	Unauthenticated  = define("unauthenticated", Info{Access, 401, grpcUnauthenticated, ExitFailed, Never, "the user or the password is wrong"})
	PermissionDenied = define("permission_denied", Info{Access, 403, grpcPermissionDenied, ExitFailed, Never, "the user lacks the right"})
)

var (
	codes []Code
	infos = map[Code]Info{}
)

func define(code Code, info Info) Code {
	codes, infos[code] = append(codes, code), info
	return code
}

// Codes lists the catalogue, which must not be altered.
func Codes() []Code { return codes }

// Info looks a code up. One that a later release added is a plain failure.
func (c Code) Info() Info {
	if info, known := infos[c]; known {
		return info
	}
	return Info{HTTP: 500, GRPC: grpcUnknown, Exit: ExitFailed, Meaning: string(c)}
}
