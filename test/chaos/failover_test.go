//go:build faults

package chaos

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/cluster/faults"
	"github.com/sluicemq/sluice/test/proc"
)

var fullLoadFor = flag.Duration("duration", 10*time.Second, "how long BenchmarkElectionsAtFullLoad runs")

func BenchmarkFailoverOnKill(b *testing.B) {
	failover(b, func(_ *rig, n *proc.Node) { n.Kill() }, func(r *rig, n *proc.Node) { r.start(n) })
}

func BenchmarkFailoverOnFreeze(b *testing.B) {
	failover(b, func(_ *rig, n *proc.Node) { n.Freeze() }, func(_ *rig, n *proc.Node) { n.Thaw() })
}

func BenchmarkFailoverOnHungDisk(b *testing.B) {
	failover(b, func(r *rig, n *proc.Node) { r.slowDisks(time.Hour, n) }, func(r *rig, _ *proc.Node) { r.mend() })
}

// failover reports the longest gap in confirms. A client of the leader has to notice the loss
// and move, so it is reported apart from one of a follower.
func failover(b *testing.B, strike, revive func(*rig, *proc.Node)) {
	r := startRig(b, faults.Plan{})
	gaps := map[string][]time.Duration{}
	for b.Loop() {
		r.settle()
		leader := r.cluster.Leader()
		watches := map[string]*gapWatch{
			"follower": r.watchGaps(r.others(leader)),
			"leader":   r.watchGaps(append(only(leader), r.others(leader)...)),
		}
		time.Sleep(time.Second)
		strike(r, leader)
		for role, watch := range watches {
			gaps[role] = append(gaps[role], watch.finish())
		}
		revive(r, leader)
	}
	b.ReportMetric(0, "ns/op")
	for role, all := range gaps {
		slices.Sort(all)
		b.ReportMetric(all[len(all)/2].Seconds()*1000, "median-ms-via-"+role)
		b.ReportMetric(all[len(all)-1].Seconds()*1000, "worst-ms-via-"+role)
	}
}

// gapWatch publishes one message at a time.
type gapWatch struct {
	ending  atomic.Bool
	longest chan time.Duration
}

func (r *rig) watchGaps(nodes []*proc.Node) *gapWatch {
	const confirmsAfterwards = 100
	w, c := &gapWatch{longest: make(chan time.Duration, 1)}, r.dial(nodes)
	go func() {
		var longest time.Duration
		for left := confirmsAfterwards; left > 0; {
			began := time.Now()
			if _, err := c.Publish(r.t.Context(), "gaps", []byte("x")); err != nil {
				r.t.Error(err)
				break
			}
			if longest = max(longest, time.Since(began)); w.ending.Load() {
				left--
			}
		}
		_ = c.Close() // nothing is in flight
		w.longest <- longest
	}()
	return w
}

func (w *gapWatch) finish() time.Duration {
	w.ending.Store(true)
	return <-w.longest
}

// flood publishes 1 KiB messages through every node, as fast as they are taken, and consumes them.
func (r *rig) flood(ctx context.Context, consumed *atomic.Int64) {
	var clients sync.WaitGroup
	for i, n := range r.members {
		c, queue, body := r.dial(only(n)), fmt.Sprint("load", i), make([]byte, 1<<10)
		clients.Go(func() {
			for ctx.Err() == nil {
				if _, err := c.PublishAsync(ctx, queue, body); err != nil && ctx.Err() == nil {
					r.t.Error(err)
					return
				}
			}
		})
		clients.Go(func() {
			count := func(context.Context, *client.Message) error {
				consumed.Add(1)
				return nil
			}
			if err := c.Consume(ctx, queue, count); err != nil {
				r.t.Error(err)
			}
		})
	}
	clients.Wait()
}

// BenchmarkElectionsAtFullLoad fails if the term moves.
func BenchmarkElectionsAtFullLoad(b *testing.B) {
	r := startRig(b, faults.Plan{})
	r.apply(`queues: {">": {store_limit: 256MiB}}`)
	term := r.status().Term
	var consumed atomic.Int64
	for b.Loop() {
		ctx, cancel := context.WithTimeout(b.Context(), *fullLoadFor)
		r.flood(ctx, &consumed)
		cancel()
	}
	elections := r.status().Term - term
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(consumed.Load())/b.Elapsed().Seconds(), "msg/s")
	b.ReportMetric(float64(elections), "elections")
	if elections > 0 {
		b.Errorf("%d needless elections", elections)
	}
}
