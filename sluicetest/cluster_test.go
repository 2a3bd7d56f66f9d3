package sluicetest_test

import (
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/sluicetest"
)

func TestNodesKeepTheirDataAndAddressesAcrossRestarts(t *testing.T) {
	t.Parallel()
	cluster := sluicetest.New(t, sluicetest.LogStore("bolt"))
	addr, c := cluster.Addr(), cluster.Dial()
	publish := func() {
		t.Helper()
		if _, err := c.Publish(t.Context(), "jobs", nil); err != nil {
			t.Fatal(err)
		}
	}

	publish()
	first := cluster.Leader()
	first.Stop()
	if cluster.Leader() == first || len(cluster.Followers()) != 1 {
		t.Fatal("a stopped node still counts")
	}
	publish()
	first.Restart()
	cluster.Restart()
	publish()

	var queue struct{ Ready int }
	answer, err := first.Dial().Do(t.Context(), http.MethodGet, "/v1/queues/jobs", nil)
	if err != nil || json.Unmarshal(answer, &queue) != nil || queue.Ready != 3 || cluster.Addr() != addr {
		t.Fatalf("got %s, %v at %s; want 3 ready at %s", answer, err, cluster.Addr(), addr)
	}
}

func TestNobodyElseIsGivenThePortsOfAStoppedNode(t *testing.T) {
	testkit.Long(t, "twenty thousand listeners")
	t.Parallel()
	n := sluicetest.New(t, sluicetest.Nodes(1)).Nodes()[0]
	n.Kill()
	var addrs []string
	for _, protocol := range []string{"client", "http", "envoy", "stomp", "openwire"} {
		addrs = append(addrs, n.AddrOf(protocol))
	}
	// Linux draws from about 7,000 ports, so it would all but surely offer one of the five.
	for range 20_000 {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		l.Close()
		if slices.Contains(addrs, l.Addr().String()) {
			t.Fatalf("another listener was given %s", l.Addr())
		}
	}
	if _, err := net.Dial("tcp", n.Addr()); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("dialing the stopped node gave %v, want a refusal", err)
	}
	n.Restart()
}

func TestPolicyAndLimitsAreInForceFromTheStart(t *testing.T) {
	t.Parallel()
	cluster := sluicetest.New(t, sluicetest.Nodes(1), sluicetest.MaxMessage(1<<10), sluicetest.Policy("quotas: {api: {rate: 1/30d}}"))
	c := cluster.Dial()
	if _, err := c.Publish(t.Context(), "jobs", make([]byte, 2<<10)); !errors.Is(err, client.ErrTooLarge) {
		t.Errorf("an oversized message: got %v", err)
	}
	for _, want := range []error{nil, client.ErrQuotaExceeded} {
		if _, err := c.TryAcquire(t.Context(), "api", 1); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

func TestABadPolicyFailsTheStart(t *testing.T) {
	t.Parallel()
	_, err := sluicetest.Start(sluicetest.Nodes(1), sluicetest.Policy("quotas: {api: {rte: 1/s}}"))
	if err == nil || !strings.Contains(err.Error(), "did you mean rate") {
		t.Fatalf("got %v", err)
	}
}
