package broker_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2"

	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/node/core"
	"github.com/sluicemq/sluice/internal/testkit"
)

// openNode starts one on real time, and waits until it is ready.
func openNode(t *testing.T, config cluster.Config) *core.Core {
	t.Helper()
	b := startNode(t, config)
	testkit.Eventually(t, b.Broker.Ready)
	return b
}

type quiet struct{ pebble.Logger }

func (quiet) Infof(string, ...any) {}

func TestAMessageWithoutAReadableBodyIsDamageAndIsNeverAcked(t *testing.T) {
	t.Parallel()
	firstBody := []byte{0xF0, 0, 0, 0, 0, 0, 0, 0, 1}
	for name, spoil := range map[string]func(*pebble.DB) error{
		"missing":     func(db *pebble.DB) error { return db.Delete(firstBody, pebble.NoSync) },
		"undecodable": func(db *pebble.DB) error { return db.Set(firstBody, []byte{1, 0xFF}, pebble.NoSync) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			config := cluster.Config{Name: "n1", Dir: t.TempDir()}
			b := openNode(t, config)
			linkTo(t, b).store("jobs", 1, 2, nil)
			testkit.Must(t, b.Replica.Group().Snapshot())
			b.Kill()
			db, err := pebble.Open(filepath.Join(config.Dir, "state"), &pebble.Options{DisableWAL: true, Logger: quiet{pebble.DefaultLogger}})
			testkit.Must(t, err)
			testkit.Must(t, spoil(db))
			testkit.Must(t, db.Flush())
			testkit.Must(t, db.Close())

			b = openNode(t, config)
			l := linkTo(t, b)
			l.subscribe(1, broker.Subscription{Source: "jobs", Prefetch: 10})
			if d := nextEvent[*broker.Delivery](l, nil); string(d.Body) != "2" {
				t.Errorf("it delivered %q", d.Body)
			}
			testkit.Until(t, "the message is put back", func() bool {
				q, err := l.caller.Queues().Get(t.Context(), "jobs")
				return err == nil && q.Delayed == 1 && q.Acked == 0 && q.Failed == 0
			})
			if got := b.Replica.Host().Integrity(); got.Condition != cluster.Damaged || !strings.Contains(got.Detail, "message 1 ") {
				t.Errorf("the node is %+v", got)
			}
		})
	}
}

func TestANodeThatJoinsWithLessRoomLeavesTheDefaultLimitsAlone(t *testing.T) {
	t.Parallel()
	founder := openNode(t, cluster.Config{Name: "n1", Dir: t.TempDir()})
	l := linkTo(t, founder)
	l.store("jobs", 1, 1, nil) // which follows its offer of limits
	before, err := l.caller.Cluster().Usage(t.Context())
	testkit.Must(t, err)

	dir := t.TempDir()
	testkit.Must(t, os.WriteFile(filepath.Join(dir, "ballast"), make([]byte, 64<<20), 0o600))
	l = linkTo(t, openNode(t, cluster.Config{Name: "n2", Dir: dir, Join: []string{founder.Replica.Host().GossipAddr()}}))
	l.store("jobs", 2, 1, nil)
	if after, err := l.caller.Cluster().Usage(t.Context()); err != nil || before.Store.Limit == 0 || after.Store.Limit != before.Store.Limit {
		t.Errorf("the store limit went from %d to %d (%v)", before.Store.Limit, after.Store.Limit, err)
	}
}
