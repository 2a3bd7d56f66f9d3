package grpcguard

import (
	"context"
	"errors"
	"strings"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/protoadapt"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/client/middleware"
	"github.com/sluicemq/sluice/internal/refusal"
)

// Key picks a call's counter. A nil Key gives all calls the same one.
type Key func(ctx context.Context, fullMethod string) string

// PeerIP keys a call by the address it came from. It believes no metadata.
func PeerIP(ctx context.Context, _ string) string {
	if p, ok := peer.FromContext(ctx); ok {
		return middleware.AddressKey(p.Addr.String())
	}
	return ""
}

// Method keys a call by its method, as in /shop.Orders/Place.
func Method(_ context.Context, fullMethod string) string { return fullMethod }

// Call is the input of the functions of [middleware.KeyFor], [middleware.CostFor] and [middleware.Reserve].
type Call struct {
	Context    context.Context
	FullMethod string
	// Request is nil for a stream.
	Request any
}

// KeyFor is [middleware.KeyFor] with a Key, such as PeerIP.
func KeyFor(quota string, key Key) middleware.Option { return middleware.KeyFor(quota, key.of) }

func (k Key) of(call Call) string {
	if k == nil {
		return ""
	}
	return k(call.Context, call.FullMethod)
}

// Server is the options that guard all of a server's calls, unary and streaming.
func Server(g *middleware.Guard, key Key) []grpc.ServerOption {
	return []grpc.ServerOption{grpc.ChainUnaryInterceptor(Unary(g, key)), grpc.ChainStreamInterceptor(Stream(g, key))}
}

// Unary guards unary calls. A refusal is ResourceExhausted, or Unavailable from an open breaker
// or in an outage, with RetryInfo and an ErrorInfo whose reason is Sluice's code in capitals.
func Unary(g *middleware.Guard, key Key) grpc.UnaryServerInterceptor {
	return func(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (response any, err error) {
		err = guard(Call{ctx, info.FullMethod, request}, g, key, func(ctx context.Context) (err error) {
			response, err = handler(ctx, request)
			return err
		})
		return response, err
	}
}

// Stream guards streams as Unary does calls. A stream is charged once, when it opens, and holds
// its permit until it ends.
func Stream(g *middleware.Guard, key Key) grpc.StreamServerInterceptor {
	return func(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
		return guard(Call{stream.Context(), info.FullMethod, nil}, g, key, func(ctx context.Context) error {
			return handler(server, guardedStream{stream, ctx})
		})
	}
}

// guardedStream has the context in which a handler reports what it used.
type guardedStream struct {
	grpc.ServerStream
	ctx context.Context
}

func (s guardedStream) Context() context.Context { return s.ctx }

func guard(call Call, g *middleware.Guard, key Key, handle func(context.Context) error) error {
	pass, err := g.EnterWith(call.Context, call, key.of(call), 1)
	if err != nil {
		return statusOf(err).Err()
	}
	defer pass.Leave(middleware.Failed) // counts only if handle panics
	err = handle(pass.Context(call.Context))
	pass.Leave(outcomeOf(call.Context, err))
	return err
}

// deadlineSlack is how near its deadline a cancelled call has timed out. A client cancels at its own deadline,
// and that races with the server's copy of it.
const deadlineSlack = 20 * time.Millisecond

// outcomeOf counts as a failure only what is the server's own fault.
func outcomeOf(ctx context.Context, err error) middleware.Outcome {
	s, ok := status.FromError(err)
	if !ok {
		s = status.FromContextError(err) // as the server does with a handler's plain error
	}
	switch s.Code() {
	case codes.Unknown, codes.Internal, codes.Unavailable, codes.DataLoss, codes.DeadlineExceeded:
		return middleware.Failed
	case codes.Canceled:
		if deadline, has := ctx.Deadline(); has && time.Until(deadline) < deadlineSlack {
			return middleware.Failed
		}
		return middleware.Abandoned
	case codes.ResourceExhausted:
		return middleware.Throttled
	default:
		return middleware.Succeeded
	}
}

func statusOf(err error) *status.Status {
	refused, named := errors.AsType[*client.Error](err)
	var s *status.Status
	switch {
	case !named:
		return status.FromContextError(err)
	case middleware.Refused(err), errors.Is(err, client.ErrUnavailable):
		s = status.New(codes.Code(refusal.Code(refused.Code).Info().GRPC), refused.Message)
	default:
		return status.New(codes.Internal, "the call's quota could not be checked") // the guard logs why
	}
	details := []protoadapt.MessageV1{
		&errdetails.ErrorInfo{Domain: "sluice", Reason: strings.ToUpper(refused.Code), Metadata: map[string]string{"limit": refused.Limit}},
	}
	if refused.RetryAfter > 0 {
		details = append(details, &errdetails.RetryInfo{RetryDelay: durationpb.New(refused.RetryAfter)})
	}
	if detailed, err := s.WithDetails(details...); err == nil {
		return detailed
	}
	return s
}
