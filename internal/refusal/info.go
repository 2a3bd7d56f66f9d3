package refusal

// Info is what a code means to each protocol.
type Info struct {
	Cause Cause
	HTTP  int
	// GRPC is a codes.Code. It is a number here, so that the client need not link gRPC.
	GRPC uint32
	// Exit is the command line's status.
	Exit  int
	Retry Retry
	// Meaning stands in where the particulars are not known.
	Meaning string
}

// Cause is what stands in the way.
type Cause uint8

// The causes.
const (
	Request Cause = iota
	Access
	Storage
	Quota
	Node
)

// Retry says whether the same request, sent again, is safe and can succeed.
type Retry uint8

// The answers.
const (
	Never Retry = iota
	// WithRoom is when the limit that the refusal names has room again.
	WithRoom
	// Soon is in a moment, or on another node.
	Soon
)

// The exit statuses of a refusal.
const (
	ExitFailed = 1
	ExitLimit  = 3
)

const (
	grpcUnknown            = 2
	grpcInvalidArgument    = 3
	grpcNotFound           = 5
	grpcAlreadyExists      = 6
	grpcPermissionDenied   = 7
	grpcResourceExhausted  = 8
	grpcFailedPrecondition = 9
	grpcUnavailable        = 14
	grpcDataLoss           = 15
	grpcUnauthenticated    = 16
)
