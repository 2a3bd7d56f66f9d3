//go:build faults

package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/history"
	"github.com/sluicemq/sluice/test/proc"
)

const (
	workQueue    = "work"    // shared by all consumers, with priorities, delays and retries
	orderedQueue = "ordered" // one message in flight per key
	cappedQueue  = "capped"  // so small that it refuses some publishes
	inputQueue   = "input"   // consumed by transactions
	backlogQueue = "backlog" // read only at the end, by one consumer
	laterQueue   = "later"   // holds one message that is not due for a day

	permits = 2
	// crew is how many clients there are of each kind.
	crew = 3
	// stay is about how long a client keeps a connection. Without that, all clients would
	// gather on the node that has gone longest without a fault.
	stay = 5 * time.Second
)

var loadPolicy = fmt.Sprintf(`
queues:
  ">": {max_attempts: 0, backoff: 10ms, max_backoff: 50ms}
  ordered: {ordered: true}
  capped: {store_limit: 2KiB, when_full: fail}
quotas:
  units: {algorithm: sliding-window, rate: %d/d, per: key}
  pool: {algorithm: concurrency, limit: %d}`, history.UnitsPerKey, permits)

// In the other queues, consumers race to start what was leased in order.
var promises = history.Promises{orderedQueue: {Ordered: true}, backlogQueue: {Ordered: true}, inputQueue: {Input: true}}

// load is the clients of a rig, and their history.
type load struct {
	*history.History
	rig *rig
	// nodes never changes, unlike the rig's members.
	nodes []*proc.Node
	// gate is held for reading around each round of new work.
	gate sync.RWMutex
	// serial numbers the transactions, and quotaCalls moves the quota's keys on.
	serial, quotaCalls atomic.Int64

	sources, consumers team
}

// team is goroutines that stop together.
type team struct {
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
}

func (t *team) stop() {
	t.cancel()
	t.running.Wait()
}

// A source makes one round of new work.
type source func(l *load, ctx context.Context, c *client.Client, name string)

var everyClient = []source{(*load).produce, (*load).post, (*load).spend}

func (r *rig) startLoad(sources ...source) *load {
	r.apply(loadPolicy)
	testkit.Must(r.t, call(r.t.Context(), r.members[0], http.MethodPost, "/v1/queues/"+laterQueue+"/messages?delay=24h", nil, new(struct{})))
	l := &load{History: history.New(promises), rig: r, nodes: r.cluster.Nodes}
	for _, t := range []*team{&l.sources, &l.consumers} {
		t.ctx, t.cancel = context.WithCancel(r.t.Context())
		r.t.Cleanup(t.stop)
	}
	for i := range crew {
		for _, round := range sources {
			l.roam(&l.sources, func(ctx context.Context, c *client.Client) { l.repeat(ctx, c, round, fmt.Sprint("client", i)) })
		}
		l.roam(&l.consumers, l.consume)
	}
	l.awaitConfirms()
	return l
}

// roam keeps a client at work, on one node after another.
func (l *load) roam(t *team, work func(context.Context, *client.Client)) {
	t.running.Go(func() {
		for t.ctx.Err() == nil {
			nodes := slices.Clone(l.nodes)
			rand.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
			c, err := client.Dial(t.ctx, servers(nodes))
			if err != nil {
				time.Sleep(briefFault)
				continue
			}
			ctx, cancel := context.WithTimeout(t.ctx, stay/2+rand.N(stay))
			work(ctx, c)
			cancel()
			_ = c.Close() // every call has had its answer
		}
	})
}

// repeat runs rounds until ctx ends, and lets the last one finish.
func (l *load) repeat(ctx context.Context, c *client.Client, round source, name string) {
	for ctx.Err() == nil {
		l.gate.RLock()
		l.patiently("a round of "+name, func(ctx context.Context) { round(l, ctx, c, name) })
		l.gate.RUnlock()
		time.Sleep(rand.N(50 * time.Millisecond))
	}
}

// patiently records a hang unless the client gives an answer, of any kind, by itself.
func (l *load) patiently(what string, do func(context.Context)) {
	ctx, cancel := context.WithTimeout(l.rig.t.Context(), testkit.Patience)
	defer cancel()
	if do(ctx); errors.Is(ctx.Err(), context.DeadlineExceeded) {
		l.Notice(history.Hung, "%s, until %v", what, time.Now())
	}
}

func (l *load) whilePaused(do func()) {
	l.gate.Lock()
	defer l.gate.Unlock()
	do()
}

// awaitConfirms waits until the cluster is seen to serve.
func (l *load) awaitConfirms() {
	const enough = 20 // more than one round, which may have been confirmed before a fault
	before := l.Confirms()
	testkit.Eventually(l.rig.t, func() error {
		if l.rig.expectAlive(); l.Confirms() < before+enough {
			return errors.New("no publish is confirmed")
		}
		return nil
	})
}

// finish stops the sources, drains every queue and checks the whole history.
func (l *load) finish() history.Findings {
	r := l.rig
	l.sources.stop()
	r.audit()
	l.awaitEmpty(inputQueue)
	c := r.dial(r.members)
	l.consumers.running.Go(func() { l.read(l.consumers.ctx, c, backlogQueue, 1) })
	l.awaitEmpty(workQueue, orderedQueue, cappedQueue, backlogQueue)
	l.consumers.stop()
	r.audit()

	if later := r.queue(laterQueue); later.Delayed != 1 {
		r.t.Errorf("a message that is due in a day is not waiting: %+v", later)
	}
	if _, err := c.Hold(r.t.Context(), "pool", permits, client.MaxWait(testkit.Patience)); err != nil {
		r.t.Errorf("permits outlived their holders: %v", err)
	}
	r.t.Log(l.Totals())
	return l.Check()
}

// expectSound finishes, and fails the test for any violation.
func (l *load) expectSound() {
	l.rig.t.Helper()
	if found := l.finish(); len(found) > 0 {
		l.rig.t.Error(found)
	}
}

func (l *load) awaitEmpty(queues ...string) {
	l.rig.t.Helper()
	for _, name := range queues {
		testkit.Eventually(l.rig.t, func() error {
			if q := l.rig.queue(name); q.Ready+q.Delayed+q.Unacked+q.Bytes > 0 {
				return fmt.Errorf("a queue does not drain: %+v", q)
			}
			return nil
		})
	}
}

// queue is the leader's view of a queue, which is empty if it was never used.
func (r *rig) queue(name string) (q admin.QueueInfo) {
	r.t.Helper()
	testkit.Eventually(r.t, func() error {
		err := call(r.t.Context(), r.cluster.Leader(), http.MethodGet, "/v1/queues/"+name, nil, &q)
		if refusal, told := errors.AsType[*client.Error](err); told && refusal.Code == "not_found" {
			return nil
		}
		return err
	})
	return q
}
