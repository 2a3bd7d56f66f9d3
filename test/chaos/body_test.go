//go:build faults

package chaos

import (
	"context"
	"path/filepath"
	"strconv"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/cluster/faults"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
)

type quietPebble struct{ pebble.Logger }

func (quietPebble) Infof(string, ...any) {}

// rewriteState changes a stopped node's records through Pebble, so that every checksum still holds.
func (r *rig) rewriteState(n *proc.Node, change func(*pebble.DB) error) {
	r.t.Helper()
	db, err := pebble.Open(filepath.Join(n.Dir, "state"), &pebble.Options{DisableWAL: true, Logger: quietPebble{pebble.DefaultLogger}})
	testkit.Must(r.t, err)
	testkit.Must(r.t, change(db))
	testkit.Must(r.t, db.Flush())
	testkit.Must(r.t, db.Close())
}

func TestAMessageThatOneNodeCannotReadIsDeliveredAndThatNodeRebuilt(t *testing.T) {
	t.Parallel()
	const count = 3
	firstBody := []byte{0xF0, 0, 0, 0, 0, 0, 0, 0, 1}
	for name, spoil := range map[string]func(*pebble.DB) error{
		"missing":     func(db *pebble.DB) error { return db.Delete(firstBody, pebble.NoSync) },
		"undecodable": func(db *pebble.DB) error { return db.Set(firstBody, []byte{1, 0xFF}, pebble.NoSync) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := startRig(t, faults.Plan{})
			victim := r.others(r.cluster.Leader())[0]
			for i := range count {
				r.publishMany(r.dial(only(victim)), "jobs", 1, []byte(strconv.Itoa(i)))
			}
			victim.Sluice("backup", filepath.Join(t.TempDir(), "backup")) // which writes the bodies to a table
			victim.Kill()
			r.rewriteState(victim, spoil)
			r.start(victim)
			r.settle()

			var mu sync.Mutex
			seen := map[string]bool{}
			note := func(_ context.Context, m *client.Message) error {
				mu.Lock()
				defer mu.Unlock()
				seen[string(m.Body)] = true
				return nil
			}
			c := r.dial(append(only(victim), r.others(victim)...))
			go func() { _ = c.Consume(t.Context(), "jobs", note) }() // until the client closes
			r.awaitRepair(victim, "message 1 ")
			testkit.Eventually(t, func() error {
				q := r.queue("jobs")
				mu.Lock()
				defer mu.Unlock()
				return unless(len(seen) == count && seen["0"] && q.Ready+q.Delayed+q.Unacked == 0, "delivered %v, leaving %+v", seen, q)
			})
			testkit.Must(r.t, c.Close())
			r.audit()
		})
	}
}
