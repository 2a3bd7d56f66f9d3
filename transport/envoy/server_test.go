package envoy

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"

	descriptors "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"golang.org/x/net/http2"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"
	"google.golang.org/protobuf/proto"

	"github.com/sluicemq/sluice/internal/ratelimit"
	"github.com/sluicemq/sluice/internal/testkit"
)

// The connection is in memory because only then can the test's clock skip the wait.
func TestACallWhoseRequestNeverArrivesIsDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		listener, server := bufconn.Listen(maxRequest), NewServer(nil) // no request reaches a broker
		defer server.Close()
		go server.Serve(listener) //nolint:errcheck // a failure shows as a failed call
		conn, err := grpc.NewClient("passthrough:///node", grpc.WithTransportCredentials(insecure.NewCredentials()),
			grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }))
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()

		// A deadline would travel to the server, and end the call in its place.
		ctx, giveUp := context.WithCancel(t.Context())
		defer time.AfterFunc(2*callTimeout, giveUp).Stop()
		call, err := conn.NewStream(ctx, new(grpc.StreamDesc), rls.RateLimitService_ShouldRateLimit_FullMethodName)
		if err != nil {
			t.Fatal(err)
		}
		if err := call.RecvMsg(new(rls.RateLimitResponse)); status.Code(err) != codes.DeadlineExceeded {
			t.Fatalf("got %v, want the server to end the call", err)
		}
	})
}

func TestPingsOnAnIdleConnectionAreAnswered(t *testing.T) {
	listener, server := bufconn.Listen(maxRequest), NewServer(nil) // no request reaches a broker
	defer server.Close()
	go server.Serve(listener) //nolint:errcheck // a failure shows as a failed ping
	conn, err := listener.Dial()
	testkit.Must(t, err)
	defer conn.Close()
	_, err = io.WriteString(conn, http2.ClientPreface)
	testkit.Must(t, err)
	framer := http2.NewFramer(conn, conn)
	testkit.Must(t, framer.WriteSettings())

	for i := range 20 {
		time.Sleep(time.Millisecond) // Envoy's shortest interval
		testkit.Must(t, framer.WritePing(false, [8]byte{}))
		for answered := false; !answered; {
			frame, err := framer.ReadFrame()
			testkit.Must(t, err)
			if goAway, is := frame.(*http2.GoAwayFrame); is {
				t.Fatalf("after %d pings the server says %s", i, goAway.DebugData())
			}
			_, answered = frame.(*http2.PingFrame)
		}
	}
}

func TestAValueThatIsNotUTF8IsHashed(t *testing.T) {
	withValue := func(value string) *rls.RateLimitRequest {
		entries := []*descriptors.RateLimitDescriptor_Entry{{Key: "path", Value: "/é"}, {Key: "user", Value: value}}
		return &rls.RateLimitRequest{Domain: "edge", HitsAddend: 3, Descriptors: []*descriptors.RateLimitDescriptor{{Entries: entries}}}
	}
	encoded, err := proto.Marshal(withValue("?"))
	testkit.Must(t, err)
	encoded = bytes.Replace(encoded, []byte("?"), []byte("\xff"), 1)

	var got rls.RateLimitRequest
	testkit.Must(t, newCodec().Unmarshal(mem.BufferSlice{mem.SliceBuffer(encoded)}, &got))
	if !proto.Equal(&got, withValue(ratelimit.Key("\xff"))) {
		t.Errorf("got %v", &got)
	}
	if newCodec().Unmarshal(mem.BufferSlice{mem.SliceBuffer(encoded[:len(encoded)-1])}, &got) == nil {
		t.Errorf("a request that is cut short was read as %v", &got)
	}
}

func TestSharedQuotasTakeTheKeyOfTheOthers(t *testing.T) {
	ask := acquisition([]*charge{{quota: "site", hits: 1}, {quota: "user", key: "ann", perKey: true, hits: 1}})
	testkit.Equal(t, "the parts", fmt.Sprint(ask.Parts), "[{ann 1} {ann 1}]")
}
