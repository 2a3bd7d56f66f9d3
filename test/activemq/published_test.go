//go:build activemq

package activemq

import (
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
)

// Docker's proxy accepts connections to a published port even when nothing is behind it.
func TestFailoverThroughPublishedPorts(t *testing.T) {
	t.Parallel()
	cluster := proc.Start(t, 3)
	var urls []string
	for _, n := range cluster.Nodes {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		testkit.Must(t, err)
		urls = append(urls, "tcp://"+testkit.NewRelay(t, listener, new(net.Dialer).DialContext, listenersOf(n).openwire).Addr())
	}
	confirmed := sendThroughAKill(t, "failover:("+strings.Join(urls, ",")+")?randomize=false", cluster.Nodes[0])
	stored := strings.Fields(cluster.Nodes[1].Sluice("consume", "kept", "--idle", "2s", "--prefetch", "1000"))
	if slices.Sort(stored); !slices.Equal(stored, slices.Sorted(slices.Values(confirmed))) {
		t.Errorf("%d were confirmed and %d stored", len(confirmed), len(stored))
	}
}
