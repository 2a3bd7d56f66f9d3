package console

import (
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/internal/network/memnet"
	"github.com/sluicemq/sluice/internal/node"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/internal/testkit/memdisk"
)

// newSlowSite starts a node on fake time. Once slow is set, each sync of its disk takes a while.
func newSlowSite(t *testing.T, slow *atomic.Bool) *site {
	disk, fabric, addr := memdisk.New(), new(memnet.Fabric), netip.MustParseAddr("127.0.0.2")
	disk.Before = func(op memdisk.Op, _ string) {
		if op == memdisk.Sync && slow.Load() {
			time.Sleep(250 * time.Millisecond)
		}
	}
	n, err := node.Start(node.Config{
		Ports: map[string]int{node.Client: 7400, node.HTTP: 7401},
		Cluster: cluster.Config{
			Name: "n1", Dir: "/data", Files: disk, Network: fabric.Host(addr), Bind: addr, PeerPort: 7402, GossipPort: 7403,
			Logger: slog.New(slog.DiscardHandler),
		},
	})
	testkit.Must(t, err)
	t.Cleanup(func() {
		slow.Store(false)
		n.Kill()
		time.Sleep(time.Minute) // for the timeouts of what it left under way
	})
	testkit.Eventually(t, n.Ready)
	dial := fabric.Host(netip.MustParseAddr("127.0.0.1")).DialContext
	s := &site{T: t, url: "http://127.0.0.2:7401", via: &http.Client{Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true}}}
	s.client, err = client.Dial(t.Context(), "127.0.0.2:7400", client.Dialer(dial))
	testkit.Must(t, err)
	t.Cleanup(func() { s.client.Close() })
	return s
}

func TestALongChangeShowsItsProgressAndIsCancelled(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		var slow atomic.Bool
		s := newSlowSite(t, &slow)
		s.publish("jobs", 20_000, "work")
		slow.Store(true)
		got := s.agree("/console/queue/confirm?name=jobs&verb=move", "Move 20,000 messages?", url.Values{"to": {"later"}},
			"The move is under way", "of about 20,000")
		follow := s.expect("GET /console/queue?name=jobs", nil, http.StatusOK, "A move is under way").links("Follow or cancel it")[0]
		s.expect("POST "+got.targets(`action="(/console/operation/cancel[^"]*)"`)[0], nil, http.StatusOK, "The move has stopped", "it was cancelled")
		s.expect("GET "+follow, nil, http.StatusOK, "The move has stopped")
		s.expect("GET "+jobs, nil, http.StatusOK, "50 on this page")
	})
}
