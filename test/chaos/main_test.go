//go:build faults

package chaos

import (
	"flag"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
)

var (
	faultCount = flag.Int("faults", 3*len(allFaults), "how many faults TestGuaranteesHoldUnderFaults injects")
	seed       = flag.Uint64("seed", rand.Uint64N(1e6), "seed of the faults")
	except     = flag.String("except", "", "names of faults to leave out, with commas between them")
)

func TestMain(m *testing.M) {
	testkit.SideBySide(6)
	proc.Main(m, "faults")
}

func TestGuaranteesHoldUnderFaults(t *testing.T) {
	t.Parallel()
	r := startRig(t, harsh)
	l := r.startLoad(everyClient...)
	kinds := slices.DeleteFunc(slices.Clone(allFaults), func(f fault) bool { return slices.Contains(strings.Split(*except, ","), f.name) })
	r.torment(l, kinds, *faultCount)
	l.expectSound()
}
