package fsm_test

import (
	"flag"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"reflect"
	"runtime/debug"
	"testing"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/testkit"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the seed of the first random log")
	logCount  = flag.Int("logs", 0, "how many random logs each test runs, in place of its usual few")
	fullSize  = flag.Bool("full", false, "make the throngs in random logs five times as large")
	tracing   = flag.Bool("trace", false, "print each entry of a random log")
)

// maxFailures ends a long run that has found enough.
const maxFailures = 30

// TestNoLogStopsOrStallsTheMachine draws every command and policy key, at ordinary and at extreme values.
func TestNoLogStopsOrStallsTheMachine(t *testing.T) {
	changed := map[policy.Place]bool{}
	forSeeds(t, testkit.Size(10, 40), func(tr *trial) {
		w := newWorld(tr)
		w.wander(10 + w.IntN(90))
		w.finish()
		for place := range w.changed {
			changed[place] = true
		}
	})
	if *logCount > 0 || testing.Short() {
		return
	}
	for _, place := range everyPolicyKey() {
		if !changed[place] {
			t.Errorf("no log changed %s %s; give its type values in valuesByType", place.Section, place.Key)
		}
	}
}

// TestNoThrongStopsOrStallsTheMachine starts long work, and goes on at random while it is under way.
func TestNoThrongStopsOrStallsTheMachine(t *testing.T) {
	for _, c := range throngs {
		t.Run(c.name, func(t *testing.T) {
			forSeeds(t, 1, func(tr *trial) {
				w := newWorld(tr)
				w.gather(c)
				w.wander(w.IntN(20))
				w.finish()
			})
		})
	}
}

func TestEveryCommandHasAGenerator(t *testing.T) {
	forSeeds(t, 1, func(tr *trial) { tr.must(everyCommandIsDrawn(newWorld(tr), generators)) })
}

func everyCommandIsDrawn(w *world, generators []generator) error {
	var missing []reflect.Type
	made := map[reflect.Type]bool{}
	for _, g := range generators {
		made[reflect.TypeOf(g.draw(w, w.owners[0]))] = true
	}
	for _, command := range fsm.BlankCommands() {
		if !made[reflect.TypeOf(command)] {
			missing = append(missing, reflect.TypeOf(command))
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("there is no generator for %v; add one to generators", missing)
	}
	return nil
}

// forSeeds runs a trial for each seed, which decides all of it.
func forSeeds(t *testing.T, usual int, run func(*trial)) {
	if *logCount > 0 {
		usual = *logCount
	}
	failures := 0
	for seed := *firstSeed; seed < *firstSeed+uint64(usual) && failures < maxFailures; seed++ {
		if failure := attempt(rand.NewPCG(seed, uint64(crc32.ChecksumIEEE([]byte(t.Name())))), run); failure != "" {
			t.Errorf("%s\nrepeat it with: go test ./fsm -run '%s' -seed %d -logs 1 -full=%t -trace", failure, t.Name(), seed, *fullSize)
			failures++
		}
	}
}

// attempt says how a trial failed, if it did.
func attempt(source rand.Source, run func(*trial)) (failure string) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case violation:
			failure = string(cause)
		default:
			failure = fmt.Sprintf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	tr := newTrial(dice{rand.New(source)})
	defer tr.close()
	run(tr)
	return ""
}

// dice is the only source of chance. We turned down rapid here: it favours small values, where these
// tests need large ones, and shrinking a log of that size takes minutes.
type dice struct{ *rand.Rand }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

// startingLevel is the latest more often than not.
func (d dice) startingLevel() codec.Level {
	return min(codec.Level(d.IntN(2*int(codec.Latest)+1)), codec.Latest)
}

func pick[T any](d interface{ IntN(int) int }, from ...T) T { return from[d.IntN(len(from))] }
