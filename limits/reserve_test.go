package limits

import (
	"math/big"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/sluicemq/sluice/internal/sat"
)

// spentModel is what counts against a rule after a history, times the length of its period.
func spentModel(r Rule, history []grant, now int64) *big.Int {
	per := int64(r.Rate.Per)
	switch r.Algorithm {
	case SlidingWindow:
		return times(grantedSince(history, now-per+1), per)
	case FixedWindow:
		return times(grantedSince(history, now/per*per), per)
	}
	most := new(big.Int)
	for _, g := range history {
		if excess := new(big.Int).Sub(times(grantedSince(history, g.at), per), times(r.Rate.Count, now-g.at)); excess.Cmp(most) > 0 {
			most = excess
		}
	}
	return most
}

func times(a, b int64) *big.Int { return new(big.Int).Mul(big.NewInt(a), big.NewInt(b)) }

// The history has each refund taken off its grant, as if the real cost had been known, and each overrun at the
// time of its settlement.
func TestASettledCounterIsAsIfTheRealCostHadBeenCharged(t *testing.T) {
	for name, c := range map[string]struct {
		algorithm       Algorithm
		maxCount, steps int64
		// exact says that a refund falls short by less than a unit.
		exact bool
	}{
		"fixed window": {FixedWindow, 1000, 80, true}, "sliding window": {SlidingWindow, windowSlices, 80, true}, "large sliding window": {SlidingWindow, 5000, 80, false},
		"bucket": {TokenBucket, 1000, maxTroughs, true}, "busy bucket": {TokenBucket, 100_000, 120, false},
	} {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			s := newStory(Rule{Algorithm: c.algorithm, Rate: drawRate(t, c.maxCount), Overdraft: rapid.Bool().Draw(t, "overdraft")})
			s.Burst = s.Rate.Count * rapid.SampledFrom([]int64{1, 3, 100}).Draw(t, "burst")
			var history []grant
			var open []int
			var refunds int64
			for range c.steps {
				if s.wait(drawStep(t, s.Rate)); s.IdleAt(&s.counter).DueBy(s.now) && rapid.Bool().Draw(t, "forget") {
					s.counter = Counter{}
				}
				n := rapid.Int64Range(0, min(s.capacity(), 2*s.Rate.Count)).Draw(t, "n")
				switch step := rapid.IntRange(0, 3).Draw(t, "step"); {
				case step == 3 && len(open) > 0:
					i := rapid.IntRange(0, len(open)-1).Draw(t, "which")
					reserved := &history[open[i]]
					open = slices.Delete(open, i, i+1)
					if s.Settle(&s.counter, s.now, sat.At(reserved.at), reserved.n, n); n > reserved.n {
						history = append(history, grant{s.now.Nanos(), n - reserved.n})
					} else {
						reserved.n, refunds = n, refunds+1
					}
				case s.ask(n).OK:
					if history = append(history, grant{s.now.Nanos(), n}); step > 0 {
						s.counter.Reserve()
						open = append(open, len(history)-1)
					}
				}
				per := int64(s.Rate.Per)
				ideal := spentModel(s.Rule, history, s.now.Nanos())
				least := ideal.Div(ideal.Add(ideal, big.NewInt(per-1)), big.NewInt(per)).Int64()
				most := least
				if s.Algorithm == TokenBucket {
					most += refunds
				}
				if used := s.Used(&s.counter, s.now); used < least || c.exact && used > most {
					t.Fatalf("%d are used, and %d to %d after %v", used, least, most, history)
				}
			}
		}))
	}
}

func (s *story) reserve(t *testing.T, n int64) (began sat.Time) {
	t.Helper()
	want(t, "reserved", s.ask(n).OK, true)
	s.counter.Reserve()
	return s.now
}

func settling(count int64, per time.Duration) []Rule {
	return []Rule{bucket(count, per, count), sliding(count, per), fixed(count, per)}
}

func TestAnOverrunIsOwedUntilTimePaysIt(t *testing.T) {
	s := newStory(bucket(10, time.Second, 10))
	s.Settle(&s.counter, s.now, s.reserve(t, 5), 5, 40)
	want(t, "after the overrun", s.ask(1), Verdict{RetryAfter: 3100 * time.Millisecond, Limit: 10, Reset: 4 * time.Second})
}

func TestAnEstimateFromBeforeAResetIsNotRefunded(t *testing.T) {
	for _, r := range settling(10, time.Hour) {
		s := newStory(r)
		began := s.reserve(t, 10)
		s.wait(1)
		s.counter.Reset(s.now)
		s.reserve(t, 10)
		s.Settle(&s.counter, s.now, began, 10, 0)
		want(t, string(r.Algorithm), s.exhaust(), 0)
	}
}

func TestAnEstimateIsRefundedOnALargerPlan(t *testing.T) {
	for i, r := range settling(10, time.Hour) {
		s := newStory(r)
		began := s.reserve(t, 10)
		s.move(settling(20, time.Hour)[i])
		s.Settle(&s.counter, s.now, began, 10, 4)
		want(t, string(r.Algorithm), s.exhaust(), 16)
	}
}
