//go:build faults

package sim

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// faultsPerSeed keeps a run short enough to read, and long enough to pay for its start and its audits.
const faultsPerSeed = 250

// ample is so many faults that the rarest is all but sure to be among them.
const ample = 8000

var (
	faultCount = flag.Int("faults", 0, "how many faults to inject; with 0, as many as -for allows")
	duration   = flag.Duration("for", time.Minute, "how long to go on starting seeds, without -faults")
	firstSeed  = flag.Uint64("seed", rand.Uint64N(1e9), "the first seed; the others follow it")
	jobs       = flag.Int("jobs", runtime.GOMAXPROCS(0), "how many seeds run at once")
	only       = flag.String("only", "", "names of the faults to draw, with commas between them; all if empty")
	with       = flag.String("with", "", "names of rare features that every seed is to use, with commas between them")
	keep       = flag.Bool("keep", false, "keep the logs of seeds that pass, too")
)

func names(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' })
}

func TestGuaranteesHoldUnderFaults(t *testing.T) {
	checkNames(t)
	c := campaign{began: time.Now(), next: *firstSeed, sum: newReport()}
	var running sync.WaitGroup
	for range *jobs {
		running.Go(func() {
			for s, more := c.take(); more; s, more = c.take() {
				r := s.runApart(t)
				if len(r.Findings) > 0 {
					t.Errorf("seed %d; its log is %s\n%v", s.Seed, r.log, r.Findings)
				} else if !*keep && !r.Void {
					r.discardLog()
				}
				t.Log(c.add(s, r))
			}
		})
	}
	running.Wait()
	t.Log(&c)
	if c.sum.Faults.total() >= ample && *only == "" {
		c.expectCoverage(t)
	}
}

func checkNames(t *testing.T) {
	for _, name := range names(*only) {
		if !slices.ContainsFunc(allFaults, func(f fault) bool { return f.name == name }) {
			t.Fatalf("-only: there is no fault %q; see allFaults", name)
		}
	}
	for _, name := range names(*with) {
		if !slices.ContainsFunc(features, func(f func() feature) bool { return f().name == name }) {
			t.Fatalf("-with: there is no feature %q; see features", name)
		}
	}
}

// expectCoverage fails if a fault has lost its effect, or a feature works only without faults.
func (c *campaign) expectCoverage(t *testing.T) {
	for _, f := range allFaults {
		if c.sum.Faults[f.name] == 0 {
			t.Errorf("the fault %q never took effect", f.name)
		}
	}
	for _, newFeature := range features {
		if f := newFeature(); f.round != nil && f.oneSeedIn == 0 && c.sum.Rounds[f.name] == 0 {
			t.Errorf("no round of %q succeeded", f.name)
		}
	}
}

func TestASeedDrawsTheSameFaults(t *testing.T) {
	t.Parallel()
	s := scenario{Seed: *firstSeed, Faults: 50}
	first, second := s.runApart(t).discardLog(), s.runApart(t).discardLog()
	alike := func(a, b []string) (n int) {
		for n < min(len(a), len(b)) && a[n] == b[n] {
			n++
		}
		return n
	}
	// One run may draw a storm more, if fewer of its faults took effect.
	if n := alike(first.Drawn, second.Drawn); n < s.Faults || n < min(len(first.Drawn), len(second.Drawn)) {
		t.Errorf("seed %d drew only %d faults alike:\n%q %v\n%q %v", s.Seed, n, first.Drawn, first.Findings, second.Drawn, second.Findings)
	}
	t.Logf("the first %d of %d faults also struck the same victims, and the first %d at the same times", alike(first.Struck, second.Struck), len(first.Struck), alike(first.Times, second.Times))
}

// campaign is a series of seeds. One that fails counts for nothing, and does not end it.
type campaign struct {
	began time.Time

	mu   sync.Mutex
	next uint64
	// promised counts the faults of the seeds that passed or are running.
	promised     int
	passed       int
	failed, void []uint64
	sum          report
}

func (c *campaign) take() (s scenario, more bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s = scenario{Seed: c.next, Faults: faultsPerSeed, Only: names(*only), With: names(*with)}
	if more = time.Since(c.began) < *duration; *faultCount > 0 {
		s.Faults = min(s.Faults, *faultCount-c.promised)
		more = s.Faults > 0 && (len(c.failed)+len(c.void))*faultsPerSeed < *faultCount
	}
	if more {
		c.next, c.promised = c.next+1, c.promised+s.Faults
	}
	return s, more
}

// add enters a seed's report, and says how far the campaign has come.
func (c *campaign) add(s scenario, r report) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(r.Findings) > 0 {
		c.failed, c.promised = append(c.failed, s.Seed), c.promised-s.Faults
	} else if r.Void {
		c.void, c.promised = append(c.void, s.Seed), c.promised-s.Faults
	} else {
		c.passed, c.promised = c.passed+1, c.promised-s.Faults+r.Faults.total()
		c.sum.Faults.addAll(r.Faults)
		c.sum.Events.addAll(r.Events)
		c.sum.Rounds.addAll(r.Rounds)
		c.sum.cpu += r.cpu
	}
	return fmt.Sprintf("seed %d: %d faults in %v of CPU; %d so far, and %d seeds failed",
		s.Seed, r.Faults.total(), r.cpu.Round(time.Millisecond), c.sum.Faults.total(), len(c.failed))
}

func (c *campaign) String() string {
	return fmt.Sprintf("from -seed %d, %d seeds passed, with %d faults in %v of CPU; failed: %v; void: %v\nfaults:\n%vevents:\n%vrounds that succeeded:\n%v",
		*firstSeed, c.passed, c.sum.Faults.total(), c.sum.cpu.Round(time.Second), c.failed, c.void, c.sum.Faults, c.sum.Events, c.sum.Rounds)
}

// tally counts by name.
type tally map[string]int

func (t tally) addAll(other map[string]int) {
	for name, n := range other {
		t[name] += n
	}
}

func (t tally) total() (sum int) {
	for _, n := range t {
		sum += n
	}
	return sum
}

func (t tally) String() string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(t)) {
		fmt.Fprintf(&text, "%9d %s\n", t[name], name)
	}
	return text.String()
}
