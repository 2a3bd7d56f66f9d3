//go:build upgrade

package upgrade

import (
	"context"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit"
)

// At 10 bytes a day, the second of two messages of 1 MB must wait until after 2262, where the
// release's time wraps round.
func TestAClusterWedgedByAFarRefillServesAgain(t *testing.T) {
	t.Parallel()
	const wraps, fits = 1_000_000, 600_000
	for name, c := range map[string]struct {
		per string
		// sizes has, for each key, that of its two messages.
		sizes []int
		wedge func(*wedge)
	}{
		"it panics":         {"key", []int{wraps}, (*wedge).awaitPanic},
		"it ticks for ever": {"none", []int{wraps}, (*wedge).awaitEndlessTicks},
		"it ticks for ever, from a snapshot": {"none", []int{wraps}, func(w *wedge) {
			w.awaitEndlessTicks()
			w.snapshot()
		}},
		// The release takes the first key's timer for the second's, and so lives to store the wrapped one.
		"a wrapped timer is in a snapshot": {"key", []int{fits, wraps}, (*wedge).snapshot},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := startWedge(t)
			w.released("quota", "set", "far", "--rate", "10/d", "--burst", "1MiB", "--cost", "bytes", "--per", c.per)
			w.released("queue", "set", "jobs", "--delivery-quota", "far")
			producer := w.dial()
			for key, size := range c.sizes {
				for range 2 {
					_, err := producer.Publish(t.Context(), "jobs", make([]byte, size), client.Key(strconv.Itoa(key)))
					testkit.Must(t, err)
				}
			}
			// It acks nothing, so every message must be there afterwards.
			consuming, stop := context.WithCancel(t.Context())
			consumer, held := w.dial(), atomic.Int64{}
			go func() { // it may end with an error, when the cluster does
				_ = consumer.Consume(consuming, "jobs", func(context.Context, *client.Message) error {
					held.Add(1)
					return nil
				}, client.ManualAck(), client.Concurrency(4), client.ShutdownGrace(time.Millisecond))
			}()
			testkit.Until(t, "each key has had a delivery", func() bool { return held.Load() == int64(len(c.sizes)) || !w.Nodes[0].Running() })
			c.wedge(w)

			w.upgrade()
			w.awaitQuiet()
			if got := held.Load(); got > int64(len(c.sizes)) {
				t.Errorf("the quota let %d messages through, and has room for %d", got, len(c.sizes))
			}
			stop()
			w.Sluice("quota", "set", "far", "--rate", "100000000/s")
			w.drain("jobs", 2*len(c.sizes))
		})
	}
}

func (w *wedge) awaitPanic() { w.awaitExits("nil pointer dereference") }

func (w *wedge) applied() uint64 {
	w.t.Helper()
	var seen state
	testkit.Eventually(w.t, func() error { return w.Nodes[0].Get("/v1/replica/hash", &seen) })
	return seen.Applied
}

func (w *wedge) awaitEndlessTicks() {
	w.t.Helper()
	from := w.applied()
	testkit.Until(w.t, "the idle cluster has logged 100 entries", func() bool { return w.applied() > from+100 })
}

// awaitQuiet waits for a second in which nothing is logged.
func (w *wedge) awaitQuiet() {
	w.t.Helper()
	testkit.Until(w.t, "the idle cluster logs nothing", func() bool {
		from := w.applied()
		time.Sleep(time.Second)
		return w.applied() == from
	})
}

// snapshot has every node take one, as it does for a backup.
func (w *wedge) snapshot() {
	w.t.Helper()
	for _, n := range w.Nodes {
		w.released("backup", filepath.Join(w.t.TempDir(), "backup"), "--url", n.URL())
	}
}
