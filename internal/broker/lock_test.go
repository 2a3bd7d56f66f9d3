package broker_test

import (
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/limits"
)

// largeBody is more than any other read of the state takes.
const largeBody = 1 << 20

// gate holds up whoever comes to it, from when it is shut until the test ends.
type gate struct {
	shut             atomic.Bool
	reached, release chan struct{}
}

func newGate() *gate { return &gate{reached: make(chan struct{}, 1), release: make(chan struct{})} }

func (g *gate) pass() {
	if g.shut.Load() {
		testkit.Offer(g.reached, struct{}{})
		<-g.release
	}
}

// gatedFiles has the read of a large body pass a gate.
type gatedFiles struct {
	vfs.FS
	gate *gate
}

func (fs gatedFiles) Open(name string, options ...vfs.OpenOption) (vfs.File, error) {
	file, err := fs.FS.Open(name, options...)
	if err != nil || !strings.HasSuffix(name, ".sst") {
		return file, err
	}
	return gatedFile{file, fs.gate}, nil
}

type gatedFile struct {
	vfs.File
	gate *gate
}

func (f gatedFile) ReadAt(p []byte, offset int64) (int, error) {
	if len(p) >= largeBody {
		f.gate.pass()
	}
	return f.File.ReadAt(p, offset)
}

func TestEntriesAreAppliedWhileAReaderIsStuck(t *testing.T) {
	t.Parallel()
	consume := func(sub broker.Subscription) func(*link, *gate) {
		return func(l *link, _ *gate) {
			l.Consume(0, 1, sub)
			for ; ; l.Settle(0, &broker.Settlement{Consumer: 1}) {
				if _, err := l.Events(l.t.Context(), nil); err != nil {
					return
				}
			}
		}
	}
	all := func(*broker.Delivery) bool { return true }
	for name, read := range map[string]func(*link, *gate){
		"delivery": consume(broker.Subscription{Source: "large", Prefetch: 1}),
		"selector": consume(broker.Subscription{Source: "large", Prefetch: 1, Filter: all}),
		"browser":  consume(broker.Subscription{Source: "large", Prefetch: 1, Filter: all, Browse: true}),
		"peek": func(l *link, _ *gate) {
			_, _ = l.caller.Messages().Peek(l.t.Context(), "large", fsm.Filter{Count: 1}, "")
		},
		"filter": func(l *link, g *gate) {
			consume(broker.Subscription{Source: "small", Prefetch: 1, Filter: func(*broker.Delivery) bool { g.pass(); return true }})(l, g)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := newGate()
			b := openNode(t, cluster.Config{Name: "n1", Dir: t.TempDir(), Files: gatedFiles{vfs.Default, g}})
			defer close(g.release)
			other := linkTo(t, b)
			other.store("large", 0, 1, func(_ int, m *message.Message) { m.Body = make([]byte, largeBody) })
			testkit.Must(t, b.Replica.Group().Snapshot())
			other.store("small", 0, 1, nil)

			g.shut.Store(true)
			go read(linkTo(t, b), g)
			testkit.Receive(t, g.reached)
			other.subscribe(1, broker.Subscription{Source: "jobs", Prefetch: 10})
			other.store("jobs", 0, 3, nil)
			wantBodies(t, other.take(1, 3), 0, 1, 2)
		})
	}
}

func TestAPublishThatWaitsOutAWriteBackIsStillKnownForADuplicate(t *testing.T) {
	t.Parallel()
	b := openNode(t, cluster.Config{Name: "n1", Dir: t.TempDir()})
	l := linkTo(t, b)
	limit := policy.Queue{StoreLimit: new(limits.Size(1500))}
	_, err := l.caller.Policy().Change(t.Context(), policy.Change{Set: policy.Document{Queues: map[string]policy.Queue{"q": limit}}}, false)
	testkit.Must(t, err)
	for seq, id := range []string{"first", "second", "first"} {
		l.Publish(broker.Request(100+seq), &broker.Publish{
			Sequence: broker.Sequence{Producer: "p", Seq: uint64(seq + 1)},
			Message:  message.Message{To: "q", DedupID: id, Body: make([]byte, 1000)},
		})
	}
	nextEvent[*broker.Blocked](l, nil)
	l.awaitCounts("q", 1, 0)
	testkit.Must(t, b.Replica.Group().Snapshot())

	// Taking the first makes room for the second, which fills the queue again.
	l.subscribe(1, broker.Subscription{Source: "q", Prefetch: 1})
	l.judge(l.receive(1), broker.Done)
	if third := nextEvent(l, func(r *broker.Reply) bool { return r.Request == 102 }); third.Err != nil || !third.Duplicate {
		t.Errorf("got %+v", third)
	}
}
