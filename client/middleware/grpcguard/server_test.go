package grpcguard_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"testing"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/client/middleware"
	"github.com/sluicemq/sluice/client/middleware/grpcguard"
	"github.com/sluicemq/sluice/sluicetest"
)

var patient = middleware.Timeout(time.Minute)

// run serves gRPC's health service, whose Check is unary and whose Watch is a stream.
func run(server *grpc.Server, service healthpb.HealthServer) (_ healthpb.HealthClient, stop func()) {
	healthpb.RegisterHealthServer(server, service)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	go func() { _ = server.Serve(listener) }()
	conn, err := grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	if err != nil {
		log.Fatal(err)
	}
	return healthpb.NewHealthClient(conn), func() {
		conn.Close()
		server.Stop()
	}
}

func ExampleServer() {
	cluster, err := sluicetest.Start(sluicetest.Nodes(1), sluicetest.Policy(`quotas: {api: {rate: 2/h, per: key}}`))
	if err != nil {
		log.Fatal(err)
	}
	defer cluster.Close()

	server := grpc.NewServer(grpcguard.Server(middleware.New(cluster.Dial(), "api", patient), grpcguard.PeerIP)...)

	caller, stop := run(server, health.NewServer())
	defer stop()
	for range 3 {
		_, err := caller.Check(context.Background(), nil)
		fmt.Println(status.Code(err))
	}
	// Output:
	// OK
	// OK
	// ResourceExhausted
}

func guarded(t *testing.T, quota string, key grpcguard.Key, service healthpb.HealthServer) (healthpb.HealthClient, *client.Client) {
	c := sluicetest.New(t, sluicetest.Nodes(1), sluicetest.Policy("quotas: {api: "+quota+"}")).Dial()
	caller, stop := run(grpc.NewServer(grpcguard.Server(middleware.New(c, "api", patient), key)...), service)
	t.Cleanup(stop)
	return caller, c
}

func watch(ctx context.Context, caller healthpb.HealthClient) error {
	stream, err := caller.Watch(ctx, nil)
	if err == nil {
		_, err = stream.Recv()
	}
	return err
}

func TestARefusalSaysWhichQuotaAndWhenToRetry(t *testing.T) {
	t.Parallel()
	caller, _ := guarded(t, "{rate: 1/h, per: key}", grpcguard.Method, health.NewServer())
	_, first := caller.Check(t.Context(), nil)
	if otherMethod := watch(t.Context(), caller); first != nil || otherMethod != nil {
		t.Fatal(first, otherMethod)
	}
	_, unary := caller.Check(t.Context(), nil)
	for _, err := range []error{unary, watch(t.Context(), caller)} {
		s := status.Convert(err)
		if s.Code() != codes.ResourceExhausted || len(s.Details()) != 2 {
			t.Fatalf("got %v with %v", err, s.Details())
		}
		info, retry := s.Details()[0].(*errdetails.ErrorInfo), s.Details()[1].(*errdetails.RetryInfo).GetRetryDelay().AsDuration()
		if info.GetReason() != "QUOTA_EXCEEDED" || info.GetMetadata()["limit"] != "api" || retry < 50*time.Minute || retry > time.Hour {
			t.Errorf("got %v, retry in %v", info, retry)
		}
	}
}

func TestAStreamHoldsItsPermitUntilItEnds(t *testing.T) {
	t.Parallel()
	caller, c := guarded(t, "{algorithm: concurrency, limit: 1}", nil, health.NewServer())
	watching, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	if err := watch(watching, caller); err != nil {
		t.Fatal(err)
	}
	if _, err := caller.Check(t.Context(), nil); status.Code(err) != codes.ResourceExhausted {
		t.Fatalf("beside an open stream: %v", err)
	}
	hangUp()
	if _, err := c.Hold(t.Context(), "api", 1, client.MaxWait(time.Minute)); err != nil {
		t.Errorf("after the stream: %v", err)
	}
}

type failing struct {
	healthpb.UnimplementedHealthServer
	err error
}

func (f failing) Check(context.Context, *healthpb.HealthCheckRequest) (*healthpb.HealthCheckResponse, error) {
	return nil, f.err
}

func TestABreakerHearsOfTheServersOwnFaultsOnly(t *testing.T) {
	for failure, third := range map[error]codes.Code{
		status.Error(codes.Internal, "broken"):  codes.Unavailable,
		status.Error(codes.NotFound, "no such"): codes.NotFound,
		context.Canceled:                        codes.Canceled,
	} {
		t.Run(failure.Error(), func(t *testing.T) {
			t.Parallel()
			caller, c := guarded(t, "{algorithm: breaker, min_calls: 2, open_for: 1h}", nil, failing{err: failure})
			var err error
			for range 3 {
				_, err = caller.Check(t.Context(), nil)
				if err := c.Flush(t.Context()); err != nil {
					t.Fatal(err)
				}
			}
			if status.Code(err) != third {
				t.Errorf("the third call got %v, want %v", err, third)
			}
		})
	}
}

// metered uses one token for each letter of the service's name.
type metered struct {
	healthpb.UnimplementedHealthServer
}

func (metered) Check(ctx context.Context, r *healthpb.HealthCheckRequest) (*healthpb.HealthCheckResponse, error) {
	return new(healthpb.HealthCheckResponse), middleware.Used(ctx, "tokens", int64(len(r.GetService())))
}

func (metered) Watch(r *healthpb.HealthCheckRequest, stream healthpb.Health_WatchServer) error {
	return middleware.Used(stream.Context(), "tokens", int64(len(r.GetService())))
}

func ExampleKeyFor() {
	cluster, err := sluicetest.Start(sluicetest.Nodes(1), sluicetest.Policy(`
quotas:
  method: {rate: 100/s, per: key}
  tokens: {rate: 20/month, per: key}`))
	if err != nil {
		log.Fatal(err)
	}
	defer cluster.Close()

	guard := middleware.New(cluster.Dial(), "method,tokens", patient,
		grpcguard.KeyFor("tokens", grpcguard.PeerIP),
		middleware.Reserve("tokens", func(grpcguard.Call) int64 { return 10 }))
	server := grpc.NewServer(grpcguard.Server(guard, grpcguard.Method)...)

	caller, stop := run(server, metered{})
	defer stop()
	for range 4 {
		_, err := caller.Check(context.Background(), &healthpb.HealthCheckRequest{Service: "five!"})
		fmt.Println(status.Code(err))
	}
	// Output:
	// OK
	// OK
	// OK
	// ResourceExhausted
}

func TestAStreamSettlesItsEstimate(t *testing.T) {
	t.Parallel()
	c := sluicetest.New(t, sluicetest.Nodes(1), sluicetest.Policy("quotas: {tokens: {rate: 10/month}}")).Dial()
	guard := middleware.New(c, "tokens", patient, middleware.Reserve("tokens", func(context.Context) int64 { return 10 }))
	caller, stop := run(grpc.NewServer(grpcguard.Server(guard, nil)...), metered{})
	defer stop()
	for range 3 {
		if err := watch(t.Context(), caller); !errors.Is(err, io.EOF) {
			t.Fatalf("a stream that uses nothing: %v", err)
		}
	}
}
