package envoy

import (
	"context"
	"errors"
	"net"
	"net/http"
	"time"

	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/tap"

	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/auth"
	"github.com/sluicemq/sluice/internal/refusal"
)

const (
	// maxRequest leaves room for descriptors made of a request's largest headers.
	maxRequest  = 256 << 10
	maxMetadata = 64 << 10
	// maxStreams bounds what the calls of one connection can hold. Envoy opens another for more.
	maxStreams       = 128
	handshakeTimeout = 10 * time.Second
	idleTimeout      = 10 * time.Minute
	// minPingInterval lets Envoy ping as often as it likes, since it waits for each answer and may be set to a
	// millisecond. With 0, grpc-go would hang up on pings less than five minutes apart.
	minPingInterval = time.Nanosecond
	// callTimeout is a backstop: Envoy sets a deadline, and the broker gives up without a leader.
	callTimeout = 15 * time.Second
)

// Server answers Envoy from one broker.
type Server struct{ grpc *grpc.Server }

// NewServer returns a server that has no listener yet.
func NewServer(node *admin.Service) *Server {
	s := grpc.NewServer(
		grpc.ForceServerCodecV2(newCodec()),
		grpc.MaxRecvMsgSize(maxRequest),
		grpc.MaxHeaderListSize(maxMetadata),
		grpc.MaxConcurrentStreams(maxStreams),
		grpc.InTapHandle(limitCall),
		grpc.ConnectionTimeout(handshakeTimeout),
		grpc.KeepaliveParams(keepalive.ServerParameters{MaxConnectionIdle: idleTimeout}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: minPingInterval, PermitWithoutStream: true}),
	)
	rls.RegisterRateLimitServiceServer(s, &service{node: node, rules: newRules()})
	return &Server{s}
}

// limitCall starts a call's clock with its headers, so that a request which never finishes
// arriving is dropped too.
func limitCall(stream context.Context, _ *tap.Info) (context.Context, error) {
	call, cancel := context.WithTimeout(stream, callTimeout)
	context.AfterFunc(stream, cancel)
	return call, nil
}

// Serve accepts connections until Shutdown or Close, and then returns nil.
func (s *Server) Serve(l net.Listener) error {
	if err := s.grpc.Serve(l); !errors.Is(err, grpc.ErrServerStopped) {
		return err
	}
	return nil
}

// Shutdown tells Envoy to go elsewhere, and lets running calls finish until ctx ends.
func (s *Server) Shutdown(ctx context.Context) error {
	defer context.AfterFunc(ctx, s.grpc.Stop)()
	s.grpc.GracefulStop()
	return ctx.Err()
}

// Close drops every connection.
func (s *Server) Close() error {
	s.grpc.Stop()
	return nil
}

// login reads basic credentials from the call's authorization metadata.
func login(ctx context.Context) auth.Login {
	request := http.Request{Header: http.Header{"Authorization": metadata.ValueFromIncomingContext(ctx, "authorization")}}
	l := auth.Login{Protocol: "envoy"}
	l.User, l.Password, _ = request.BasicAuth()
	if p, ok := peer.FromContext(ctx); ok {
		l.Remote = p.Addr.String()
	}
	return l
}

// failure is the status of a call with no answer, which Envoy's failure_mode_deny then gives.
func failure(err error) error {
	refused, ok := errors.AsType[*refusal.Error](err)
	if !ok {
		return status.FromContextError(err).Err()
	}
	return status.Errorf(codes.Code(refused.Code.Info().GRPC), "%s: %s", refused.Code, refused.Message)
}
