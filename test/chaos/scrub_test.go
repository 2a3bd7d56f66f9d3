//go:build faults

package chaos

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/cluster/faults"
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

// BenchmarkScrubCost runs the same load behind a backlog of 500 MB, with the scrub and without, in
// turn. Runs differ by more than the scrub costs, so it also reports the processor time of a node at rest.
func BenchmarkScrubCost(b *testing.B) {
	const restFor = 20 * time.Second
	r := startRig(b, faults.Plan{})
	r.members[0].Sluice("bench", "throughput", "--consumers", "0", "--messages", "500000")
	figures, order := map[string][]float64{}, []string{"with", "without"}
	for b.Loop() {
		for _, mode := range order {
			r.cluster.Kill()
			if r.mend(); mode == "without" {
				r.inject(func(p *faults.Plan) { p.Without = []faults.Defence{faults.Scrub} })
			}
			r.start(r.members...)
			r.settle()
			var load struct {
				Rate float64 `json:"msgs_per_sec"`
			}
			r.must(json.Unmarshal([]byte(r.members[0].Sluice("bench", "throughput", "--json")), &load))
			time.Sleep(restFor / 2)
			before := r.members[0].CPU()
			time.Sleep(restFor)
			share := 100 * float64(r.members[0].CPU()-before) / float64(restFor)
			figures["msg/s-"+mode] = append(figures["msg/s-"+mode], load.Rate)
			figures["%core-at-rest-"+mode] = append(figures["%core-at-rest-"+mode], share)
		}
		slices.Reverse(order)
	}
	r.cluster.Kill()
	r.mend()
	r.start(r.members...)
	began := time.Now()
	for r.await(r.members[0], "sound", func(m cluster.Member) bool { return m.Healthy }).Scrubs == 0 {
		time.Sleep(time.Second)
	}
	b.ReportMetric(time.Since(began).Seconds(), "s/scrub")
	b.ReportMetric(0, "ns/op")
	for unit, all := range figures {
		slices.Sort(all)
		b.Logf("%s: %.2f", unit, all)
		b.ReportMetric(all[len(all)/2], unit)
	}
}
