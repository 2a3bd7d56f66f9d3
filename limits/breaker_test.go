package limits

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func breaker() Rule {
	return Rule{Algorithm: Breaker, Breaker: BreakerRule{
		FailureRatio: Whole / 2, SlowRatio: Whole, SlowCall: time.Second,
		MinCalls: 4, Probes: 2, Window: 10 * time.Second, OpenFor: 30 * time.Second,
	}}
}

func (s *story) state() string { return s.State(&s.counter, s.now) }

// begin takes a permit, and returns the way to give it back.
func (s *story) begin(t *testing.T) (end func(Result)) {
	t.Helper()
	want(t, "admitted", s.ask(1).OK, true)
	began := s.now
	return func(result Result) {
		s.Return(&s.counter, s.now, 1, Outcome{Result: result, Began: began, Took: s.now.Sub(began)})
	}
}

func (s *story) trip(t *testing.T) {
	t.Helper()
	for range s.Breaker.MinCalls {
		s.begin(t)(Failed)
	}
	want(t, "after failures", s.state(), "open")
}

func TestBreakerAgreesWithALogOfOutcomes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := newStory(breaker())
		s.Breaker.Probes, s.Breaker.OpenFor = 1, 3*time.Second
		type call struct {
			at           int64
			failed, slow bool
		}
		var calls []call
		var probeAt int64 // 0 while closed
		for range 100 {
			// On whole slices of the window, the breaker's tallies are exact.
			s.wait(time.Duration(rapid.IntRange(0, 4).Draw(t, "seconds")) * time.Second)
			v := s.ask(1)
			if v.RetryAfter != time.Duration(max(probeAt-s.now.Nanos(), 0)) || v.OK != (s.now.Nanos() >= probeAt) {
				t.Fatalf("got %+v, and the model probes in %v", v, time.Duration(probeAt-s.now.Nanos()))
			}
			if !v.OK {
				continue
			}
			c, o := call{s.now.Nanos(), rapid.Bool().Draw(t, "failed"), rapid.Bool().Draw(t, "slow")}, Outcome{Began: s.now}
			if c.failed {
				o.Result = Failed
			}
			if c.slow {
				o.Took = time.Second
			}
			s.Return(&s.counter, s.now, 1, o)

			calls = slices.DeleteFunc(append(calls, c), func(c call) bool { return s.now.Nanos()-c.at >= int64(s.Breaker.Window) })
			failures := len(slices.DeleteFunc(slices.Clone(calls), func(c call) bool { return !c.failed }))
			allSlow := !slices.ContainsFunc(calls, func(c call) bool { return !c.slow })
			switch {
			case probeAt > 0 && (c.failed || c.slow), len(calls) >= 4 && (2*failures >= len(calls) || allSlow):
				calls, probeAt = nil, s.now.Nanos()+int64(s.Breaker.OpenFor)
			case probeAt > 0:
				calls, probeAt = nil, 0
			}
		}
	})
}

func TestBreakerClosesOnlyWhenEveryProbeSucceeds(t *testing.T) {
	s := newStory(breaker())
	s.trip(t)
	s.wait(30 * time.Second)
	first, second := s.begin(t), s.begin(t)
	first(Succeeded)
	want(t, "a third probe", s.ask(1).OK, false)
	second(Abandoned)
	want(t, "after an abandoned probe", s.state(), "half-open")
	s.begin(t)(Succeeded)
	want(t, "after two good probes", s.state(), "closed")
}

func TestSilentProbeExpiresAndTheBreakerRecovers(t *testing.T) {
	s := newStory(breaker())
	s.trip(t)
	s.wait(30 * time.Second)
	want(t, "probes", s.exhaust(), 2)
	s.wait(10 * time.Second)
	want(t, "retry after", s.ask(1).RetryAfter, 20*time.Second)
	s.wait(20 * time.Second)
	s.begin(t)(Succeeded)
	s.begin(t)(Succeeded)
	want(t, "state", s.state(), "closed")
}

func TestCallsFromBeforeItOpenedDoNotMoveTheBreaker(t *testing.T) {
	s := newStory(breaker())
	var old []func(Result)
	for range 5 {
		old = append(old, s.begin(t))
	}
	s.trip(t)
	s.wait(30 * time.Second)
	old[0](Failed)
	want(t, "after an old failure", s.state(), "half-open")
	s.begin(t)(Succeeded)
	s.begin(t)(Succeeded)
	for _, end := range old[1:] {
		end(Failed)
	}
	want(t, "after more old failures", s.state(), "closed")
}

func TestBreakerThatNobodyCallsIsForgotten(t *testing.T) {
	s := newStory(breaker())
	s.trip(t)
	s.wait(30*time.Second + forgetAfter)
	want(t, "idle at", s.IdleAt(&s.counter), s.now)
	want(t, "state", s.state(), "closed")
}
