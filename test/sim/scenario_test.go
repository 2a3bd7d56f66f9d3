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
	// Only narrows the faults, and With adds rare features.
	Only, With []string
	Without    []defence.Defence
}

// report is what a run gives back.
type report struct {
	// Faults counts those that took effect, Events what came of them, and Rounds the work of each feature.
	Faults, Events, Rounds tally
	// Drawn lists the faults that were drawn, and Struck those that took effect, with their victims and times.
	Drawn, Struck []string
	Findings      history.Findings

	log string
	cpu time.Duration
}

func newReport() report { return report{Faults: tally{}, Events: tally{}, Rounds: tally{}} }

var lastWords = regexp.MustCompile(`(?m)^(panic|fatal error): .*(\n.*){0,16}`)

// runApart runs the scenario in a process of its own. The caller removes the log, or names it.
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
// when a sleeper holds a mutex that another wants, and much later if something does.
func watchClock(ticks *atomic.Int64) {
	const idleLimit, busyLimit = 5, 600 // seconds
	runnable := []metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}}
	for last, idle, busy := int64(0), 0, 0; idle < idleLimit && busy < busyLimit; time.Sleep(time.Second) {
		metrics.Read(runnable)
		if now := ticks.Load(); now != last {
			last, idle, busy = now, 0, 0
		} else if runnable[0].Value.Uint64() == 0 {
			idle++
		} else {
			idle, busy = 0, busy+1
		}
	}
	debug.SetTraceback("all")
	panic("fake time stands still")
}
