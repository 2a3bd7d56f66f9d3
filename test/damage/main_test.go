//go:build faults

package damage

import (
	"flag"
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
)

var (
	all      = flag.Bool("all", false, "run the whole matrix, not a sample")
	seed     = flag.Uint64("seed", rand.Uint64N(1e6), "seed of the sample, the victims and the flipped bits")
	clusters = flag.Int("clusters", 5, "how many clusters run side by side")
)

func TestMain(m *testing.M) {
	testkit.SideBySide(5)
	proc.Main(m, "faults")
}

func TestMatrix(t *testing.T) {
	t.Parallel()
	t.Logf("seed %d", *seed)
	cells := sample(*seed)
	if *all {
		cells = matrix()
	}
	var totals totals
	// Cases spend most of their time waiting, so more run at once than t.Parallel would allow.
	turns := make(chan struct{}, *clusters)
	var kindsRunning sync.WaitGroup
	for _, k := range kinds {
		kindsRunning.Go(func() {
			t.Run(k.name, func(t *testing.T) {
				for _, s := range situations {
					row := slices.DeleteFunc(slices.Clone(cells), func(c cell) bool { return c.kind.name != k.name || c.situation != s })
					if len(row) > 0 {
						turns <- struct{}{}
						t.Run(s.String(), func(t *testing.T) { runRow(t, row, &totals) })
						<-turns
					}
				}
			})
		})
	}
	kindsRunning.Wait()
	t.Log(&totals)
}

// runRow runs cells on one cluster, which each check has shown to be sound again.
func runRow(owner *testing.T, row []cell, totals *totals) {
	var r *rig
	for _, c := range row {
		passed := owner.Run(string(c.harm), func(t *testing.T) {
			var harmless string
			defer func() { totals.add(c, harmless, t.Failed()) }()
			if r == nil {
				r = startRig(owner, t, c.kind.setup, randomFor(owner.Name()).IntN(3))
			}
			r.t = t
			harmless, err := (&trial{rig: r, cell: c, bit: randomFor(t.Name()).IntN(8)}).run()
			if testkit.Must(r.t, err); harmless != "" {
				t.Log("harmless: ", harmless)
			}
		})
		if !passed && r != nil {
			r.cluster.Kill()
			r = nil
		}
	}
}

// randomFor does not depend on which other cases run.
func randomFor(name string) *rand.Rand {
	hash := fnv.New64a()
	hash.Write([]byte(name))
	return rand.New(rand.NewPCG(*seed, hash.Sum64()))
}
