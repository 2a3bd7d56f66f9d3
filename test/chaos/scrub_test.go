//go:build faults

package chaos

import (
	"context"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/cluster/faults"
	"github.com/sluicemq/sluice/internal/defence"
)

func TestScrubsAndComparisonsOfAnIdleClusterWriteNothing(t *testing.T) {
	t.Parallel()
	r := startRig(t, faults.Plan{QuickScrub: true})
	r.publishEach(r.members, 20)
	awaitScrubs := func(more uint64) {
		for _, n := range r.members {
			from := r.await(n, "sound", func(m cluster.Member) bool { return m.Healthy }).Scrubs
			r.await(n, "scrubbed again", func(m cluster.Member) bool { return m.Scrubs >= from+more })
		}
	}
	fingerprints := func() (all []string) {
		for _, n := range r.members {
			all = append(all, fingerprint(t, n.Dir))
		}
		return all
	}
	time.Sleep(10 * time.Second) // the guarantee allows writes for so long
	before := fingerprints()
	if awaitScrubs(3); !slices.Equal(before, fingerprints()) {
		t.Error("an idle node changed its files")
	}
}

// BenchmarkScrubCost times one scrub of a backlog of 500 MB. It then switches the scrub on and off
// every second under one full load, as separate runs differ by more than the scrub costs. Its rests
// go on while it is off, so it does up to twice its usual work while it is on.
func BenchmarkScrubCost(b *testing.B) {
	r := startRig(b, faults.Plan{})
	r.members[0].Sluice("bench", "throughput", "--consumers", "0", "--messages", "500000")
	r.apply(`queues: {"load0": {store_limit: 64MiB}, "load1": {store_limit: 64MiB}, "load2": {store_limit: 64MiB}}`)
	r.cluster.Kill()
	r.start(r.members...)
	began := time.Now()
	for r.await(r.members[0], "sound", func(m cluster.Member) bool { return m.Healthy }).Scrubs == 0 {
		time.Sleep(time.Second)
	}
	round := time.Since(began)

	var consumed atomic.Int64
	var load sync.WaitGroup
	ctx, stop := context.WithCancel(b.Context())
	load.Go(func() { r.flood(ctx, &consumed) })
	second := func(without ...defence.Defence) float64 {
		r.inject(func(p *faults.Plan) { p.Without = without })
		before, began := consumed.Load(), time.Now()
		time.Sleep(time.Second)
		return float64(consumed.Load()-before) / time.Since(began).Seconds()
	}
	var runs, unscrubbed, lost, squares float64
	for b.Loop() {
		off, on := second(defence.Scrub), second()
		runs, unscrubbed, lost, squares = runs+1, unscrubbed+off, lost+off-on, squares+(off-on)*(off-on)
	}
	stop()
	load.Wait()
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(round.Seconds(), "s/scrub")
	b.ReportMetric(unscrubbed/runs, "msg/s")
	b.ReportMetric(100*lost/unscrubbed, "%lost")
	b.ReportMetric(100*math.Sqrt(squares-lost*lost/runs)/unscrubbed, "%standard-error")
}
