package broker_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2"

	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/internal/broker"
)

func openNode(t *testing.T, config cluster.Config) *broker.Broker {
	t.Helper()
	config.Secret, config.Logger = []byte("a secret that only this test knows"), slog.New(slog.DiscardHandler)
	b, err := broker.Open(broker.Config{Cluster: config})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(b.Kill)
	waitUntil(t, "the node is ready", func() bool { return b.Ready() == nil })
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
			check(t, b.Cluster().Snapshot())
			b.Kill()
			db, err := pebble.Open(filepath.Join(config.Dir, "state"), &pebble.Options{DisableWAL: true, Logger: quiet{pebble.DefaultLogger}})
			check(t, err)
			check(t, spoil(db))
			check(t, db.Flush())
			check(t, db.Close())

			b = openNode(t, config)
			l := linkTo(t, b)
			l.subscribe(1, broker.Subscription{Source: "jobs", Prefetch: 10})
			if d := nextEvent[*broker.Delivery](l, nil); string(d.Body) != "2" {
				t.Errorf("it delivered %q", d.Body)
			}
			waitUntil(t, "the message is put back", func() bool {
				q, err := l.caller.Queue(t.Context(), "jobs")
				return err == nil && q.Delayed == 1 && q.Acked == 0 && q.Failed == 0
			})
			if got := b.Cluster().Integrity(); got.Condition != cluster.Damaged || !strings.Contains(got.Detail, "message 1 ") {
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
	before, err := l.caller.Usage(t.Context())
	check(t, err)

	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "ballast"), make([]byte, 64<<20), 0o600))
	l = linkTo(t, openNode(t, cluster.Config{Name: "n2", Dir: dir, Join: []string{founder.Cluster().GossipAddr()}}))
	l.store("jobs", 2, 1, nil)
	if after, err := l.caller.Usage(t.Context()); err != nil || before.Store.Limit == 0 || after.Store.Limit != before.Store.Limit {
		t.Errorf("the store limit went from %d to %d (%v)", before.Store.Limit, after.Store.Limit, err)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
