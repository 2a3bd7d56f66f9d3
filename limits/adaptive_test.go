package limits

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/sluicemq/sluice/internal/sat"
)

// backend serves so many calls at a time. It queues the rest, or fails them at once.
type backend struct {
	capacity int
	takes    time.Duration
	// varies makes the time of a call exponential, and exact has calls end in waves. Flaky is the share that
	// fails whatever the load.
	varies, exact, rejects bool
	flaky                  float64
}

// trial has more callers than the limit ever admits, in simulated time.
type trial struct {
	*story
	backend
	random          *rand.Rand
	serving         int
	queued, running []call
}

type call struct {
	began, ends sat.Time
	result      Result
	served      bool
}

// rejection is how long a call takes that the backend has no room for.
const rejection = 3 * time.Millisecond

func newTrial(ceiling int64, seed uint64) *trial {
	return &trial{story: newStory(Rule{Algorithm: Concurrency, Limit: ceiling, Adaptive: true}), random: rand.New(rand.NewPCG(seed, 0))}
}

// run returns the successes as a share of the most that the backend can do, and their mean time as a multiple of its own.
func (x *trial) run(span time.Duration) (goodput, latency float64) {
	var succeeded int
	var took time.Duration
	for until := x.now.Add(span); x.now.Before(until); {
		x.admit()
		c := x.running[0]
		x.now, x.running = c.ends, x.running[1:]
		if c.served {
			x.serving--
		}
		if c.result == Succeeded {
			succeeded, took = succeeded+1, took+c.ends.Sub(c.began)
		}
		x.Return(&x.counter, x.now, 1, Outcome{Result: c.result, Took: c.ends.Sub(c.began), Began: c.began})
	}
	most := float64(x.capacity) * span.Seconds() / x.takes.Seconds() * (1 - x.flaky)
	return float64(succeeded) / most, took.Seconds() / float64(max(succeeded, 1)) / x.takes.Seconds()
}

func (x *trial) admit() {
	for x.ask(1).OK {
		x.queued = append(x.queued, call{began: x.now})
	}
	for len(x.queued) > 0 && (x.serving < x.capacity || x.rejects) {
		c := x.queued[0]
		x.queued, c.ends, c.result = x.queued[1:], x.now.Add(rejection), Failed
		if c.served = x.serving < x.capacity; c.served {
			x.serving++
			factor := 0.99 + x.random.Float64()/50
			switch {
			case x.varies:
				factor = x.random.ExpFloat64()
			case x.exact:
				factor = 1
			}
			if c.ends = x.now.Add(time.Duration(factor * float64(x.takes))); x.random.Float64() >= x.flaky {
				c.result = Succeeded
			}
		}
		at, _ := slices.BinarySearchFunc(x.running, c, func(a, b call) int { return a.ends.Compare(b.ends) })
		x.running = slices.Insert(x.running, at, c)
	}
}

func TestAdaptiveLimitFollowsTheBackend(t *testing.T) {
	const ms = time.Millisecond
	resized := func(b backend, capacities ...int) (phases []backend) {
		for _, b.capacity = range capacities {
			phases = append(phases, b)
		}
		return phases
	}
	for name, phases := range map[string][]backend{
		"quick calls":          resized(backend{takes: 10 * ms}, 20, 5, 50),
		"middling calls":       resized(backend{takes: 50 * ms}, 20, 5, 50),
		"slow calls":           resized(backend{takes: 100 * ms}, 20, 5, 50),
		"calls of all lengths": resized(backend{takes: 10 * ms, varies: true}, 20, 5, 50),
		"calls in waves":       resized(backend{takes: 50 * ms, exact: true}, 20, 5, 50),
		"it rejects":           resized(backend{takes: 50 * ms, rejects: true}, 20, 5, 50),
		"it fails anyway":      resized(backend{takes: 20 * ms, flaky: 0.25}, 20, 5, 50),
		"it starts small":      resized(backend{takes: 50 * ms}, 3, 150, 10),
		"it changes its pace":  {{capacity: 20, takes: 20 * ms}, {capacity: 20, takes: 100 * ms}, {capacity: 20, takes: 10 * ms}},
	} {
		for seed := range uint64(5) {
			t.Run(fmt.Sprint(name, "/", seed), func(t *testing.T) {
				x := newTrial(200, seed)
				for _, x.backend = range phases {
					x.run(8*time.Second + time.Duration(seed)*300*ms)
					if goodput, latency := x.run(10 * time.Second); goodput < 0.9 || latency >= 2 {
						t.Errorf("%+v: goodput %.2f at %.2f times the unloaded latency", x.backend, goodput, latency)
					} else {
						t.Logf("%d: goodput %.2f, latency %.2f", x.capacity, goodput, latency)
					}
				}
			})
		}
	}
}

func TestAdaptiveLimitStaysWithinItsCeiling(t *testing.T) {
	x := newTrial(30, 1)
	x.backend = backend{capacity: 1000, takes: 20 * time.Millisecond}
	var most int64
	for range 1000 {
		x.run(10 * time.Millisecond)
		x.admit()
		most = max(most, x.counter.held)
	}
	want(t, "the most permits out", most, 30)
}

func TestAdaptiveLimitShedsAnOutageAndRecovers(t *testing.T) {
	x := newTrial(200, 1)
	x.backend = backend{capacity: 40, takes: 20 * time.Millisecond}
	x.run(5 * time.Second)
	x.flaky = 1
	x.run(5 * time.Second)
	want(t, "the limit while every call fails", x.limitNow(&x.counter), 1)
	x.flaky = 0
	x.run(8 * time.Second)
	if goodput, _ := x.run(2 * time.Second); goodput < 0.9 {
		t.Errorf("goodput is %.2f after the outage", goodput)
	}
}

func TestAdaptiveLimitLeavesALightLoadAlone(t *testing.T) {
	s, random := newStory(Rule{Algorithm: Concurrency, Limit: 200, Adaptive: true}), rand.New(rand.NewPCG(1, 0))
	for i := range 5000 {
		began := s.now
		s.ask(1)
		s.wait(time.Duration(1+i/1000*50) * time.Millisecond)
		s.Return(&s.counter, s.now, 1, Outcome{Result: Result(random.IntN(2)), Took: s.now.Sub(began), Began: began})
	}
	want(t, "permits at once", s.exhaust(), firstLimit)
}

func TestRequestAboveAnAdaptiveLimitGoesAlone(t *testing.T) {
	s := newStory(Rule{Algorithm: Concurrency, Limit: 200, Adaptive: true})
	want(t, "above the ceiling", s.ask(201).Never, true)
	want(t, "alone", s.ask(100).OK, true)
	want(t, "beside it", s.ask(1).OK, false)
}
