//go:build faults

package sim

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluicemq/sluice/internal/defence"
	"github.com/sluicemq/sluice/test/history"
)

// scenarioVariable gives the process of one seed its scenario, as JSON.
const scenarioVariable = "SLUICE_SIM_SCENARIO"

// The violations that no history shows.
const (
	crashed      history.Violation = "the process of the seed crashed"
	stopped      history.Violation = "a node stopped unasked"
	diverged     history.Violation = "a replica diverged"
	misjudged    history.Violation = "a node with a sound disk was rebuilt"
	overran      history.Violation = "an entry did more work than it may"
	stuck        history.Violation = "the cluster made no progress once the faults had stopped"
	restless     history.Violation = "the log never came to rest"
	miscounted   history.Violation = "usage differs from a recount"
	negativeWait history.Violation = "a wait was negative"
)

// scenario is all that a run is given.
type scenario struct {
	Seed   uint64
	Faults int
	// Only narrows the faults, and leaves out the rare features that With does not name.
	Only, With []string
	Without    []defence.Defence
	// Misstated has pairs of texts. The policy gets the second of each in place of the first, which the checks go by.
	Misstated []string
}

// report is what a run gives back.
type report struct {
	// Faults counts those that took effect, Events what came of them, and Rounds the work of each feature.
	Faults, Events, Rounds tally
	// Drawn lists the faults that were drawn, Struck those that took effect with their victims, and Times when they did.
	Drawn, Struck, Times []string
	Findings             history.Findings
	// Void says that the faults went beyond what is promised, so the run shows nothing.
	Void bool

	log string
	cpu time.Duration
}

func newReport() report { return report{Faults: tally{}, Events: tally{}, Rounds: tally{}} }

func (r report) discardLog() report {
	_ = os.Remove(r.log) // it is only litter
	return r
}

var lastWords = regexp.MustCompile(`(?m)^\s*(panic|fatal error): .*(\n.*){0,16}`)

// runApart runs the scenario in a process of its own. The caller discards the log, or names it.
func (s scenario) runApart(t *testing.T) report {
	r := newReport()
	log, err := os.CreateTemp("", fmt.Sprintf("sluice-sim-%d-*.log", s.Seed))
	if err == nil {
		defer log.Close()
		r.log = log.Name()
		err = s.spawn(t, log, &r)
	}
	if err != nil {
		text, _ := os.ReadFile(r.log) // without it there is still err
		r.Findings = history.Findings{crashed: {fmt.Sprintf("%v: %s", err, lastWords.Find(text))}}
	}
	return r
}

func (s scenario) spawn(t *testing.T, log *os.File, r *report) error {
	text, err := json.Marshal(s)
	if err != nil {
		return err
	}
	var out bytes.Buffer
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestOneSeed$")
	// On one processor, goroutines hand over without a system call. The other two settings save a quarter of the work.
	child.Env = append(os.Environ(), scenarioVariable+"="+string(text), "GOMAXPROCS=1", "GOGC=400", "GODEBUG=tlsmlkem=0")
	child.Stdout, child.Stderr = &out, log
	if err := child.Run(); err != nil {
		return fmt.Errorf("%w %s", err, &out)
	}
	r.cpu = child.ProcessState.UserTime() + child.ProcessState.SystemTime()
	return json.Unmarshal(out.Bytes(), r)
}

// TestOneSeed is the process of one seed. It ends from inside the bubble, since a node that halted cannot be stopped.
func TestOneSeed(t *testing.T) {
	text := os.Getenv(scenarioVariable)
	if text == "" {
		t.Skip("the other tests start this one")
	}
	var s scenario
	if err := json.Unmarshal([]byte(text), &s); err != nil {
		t.Fatal(err)
	}
	var ticks atomic.Int64
	go watchClock(&ticks)
	synctest.Test(t, func(t *testing.T) {
		go func() {
			for range time.Tick(10 * time.Millisecond) {
				ticks.Add(1)
			}
		}()
		if err := json.NewEncoder(os.Stdout).Encode(s.run()); err != nil {
			panic(err)
		}
		os.Exit(0)
	})
}

// watchClock ends the process, with every stack, if fake time stands still: soon if nothing runs, as
// when a sleeper holds a mutex that another wants, and later if something spins.
func watchClock(ticks *atomic.Int64) {
	const idleSeconds, busyLimit = 5, 30 * time.Second
	runnable := []metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}}
	last, idle, since := ticks.Load(), 0, cpuTime()
	for ; idle < idleSeconds && cpuTime()-since < busyLimit; time.Sleep(time.Second) {
		if metrics.Read(runnable); runnable[0].Value.Uint64() > 0 {
			idle = 0
		}
		if idle++; ticks.Load() != last {
			last, idle, since = ticks.Load(), 0, cpuTime()
		}
	}
	debug.SetTraceback("all")
	panic("fake time stands still")
}

// cpuTime, unlike the clock, does not count against a process that a busy machine starves.
func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for a bad argument
	return time.Duration(usage.Utime.Nano())
}
