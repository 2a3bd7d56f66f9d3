package peer

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"net/netip"
	"strings"
	"testing"
)

var loopback = netip.MustParseAddr("127.0.0.1")

// open starts a link that finds every node at the other link's port.
func open(t *testing.T, id, cluster, secret string, other *Link) *Link {
	link, err := Listen(Config{
		ID: id, Name: id, Bind: netip.AddrPortFrom(loopback, 0), Secret: []byte(secret), Logger: slog.New(slog.DiscardHandler),
		Cluster: func() string { return cluster },
		Admit:   func(Identity, Kind) error { return nil },
		Resolve: func(string) (netip.AddrPort, bool) { return netip.AddrPortFrom(loopback, other.Port()), true },
	})
	if err != nil {
		t.Fatal(err)
	}
	go link.Serve()
	t.Cleanup(func() { _ = link.Close() })
	return link
}

func TestOnlyTheRightNodeOfTheRightClusterWithTheSecretConnects(t *testing.T) {
	server := open(t, "a", "blue", "secret", nil)
	for _, c := range []struct{ cluster, secret, dials, want string }{
		{"blue", "another secret", "a", "secret"},
		{"green", "secret", "a", "belongs to cluster blue"},
		{"", "secret", "a", "not in one cluster"},
		{"blue", "secret", "z", ErrWrongNode.Error()},
	} {
		if _, err := open(t, "b", c.cluster, c.secret, server).Dial(t.Context(), c.dials, Raft); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestAClientWithoutTheSecretIsToldNothing(t *testing.T) {
	server := open(t, "a", "blue", "secret", nil)
	client := open(t, "b", "blue", "another secret", server)
	client.tls = client.tls.Clone()
	client.tls.VerifyConnection = nil // so that it is the server that must refuse
	if _, err := client.Dial(t.Context(), "a", Raft); err == nil || !strings.Contains(err.Error(), "bad certificate") {
		t.Errorf("got %v", err)
	}
}

func TestAConnectionCarriesLargeWritesAndEndsWithItsLink(t *testing.T) {
	server := open(t, "a", "blue", "secret", nil)
	client := open(t, "b", "blue", "secret", server)
	conn, err := client.Dial(t.Context(), "a", Forward)
	if err != nil {
		t.Fatal(err)
	}
	sent := bytes.Repeat([]byte("0123456"), chunkBytes)
	go func() {
		_, _ = conn.Write(sent)
		_ = client.Close()
	}()
	accepted, err := server.Accept(Forward)
	if err != nil {
		t.Fatal(err)
	}
	if got, _ := io.ReadAll(accepted); !bytes.Equal(got, sent) || accepted.Remote.ID != "b" {
		t.Errorf("%d of %d bytes came from %+v", len(got), len(sent), accepted.Remote)
	}
}

func TestACallReturnsTheHandlersReplyOrItsError(t *testing.T) {
	server := open(t, "a", "blue", "secret", nil)
	var topics Topics
	topics.Handle("a b/c", func(_ context.Context, request []byte) ([]byte, error) { return bytes.ToUpper(request), nil })
	topics.Handle("fail", func(context.Context, []byte) ([]byte, error) { return nil, errors.New("no") })
	NewCalls(server, &topics)
	calls := NewCalls(open(t, "b", "", "secret", server), new(Topics))
	if reply, err := calls.Call(t.Context(), "a", "a b/c", []byte("hi")); err != nil || string(reply) != "HI" {
		t.Errorf("got %q, %v", reply, err)
	}
	if _, err := calls.Call(t.Context(), "a", "fail", nil); !errors.Is(err, RemoteError("no")) {
		t.Errorf("got %v", err)
	}
}
