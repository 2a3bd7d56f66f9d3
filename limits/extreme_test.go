package limits

import (
	"math"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/sluicemq/sluice/internal/sat"
)

// extremeRule has each figure at or near an end of its range.
func extremeRule(t *rapid.T) Rule {
	count := func() int64 { return rapid.SampledFrom([]int64{1, 2, MaxCount - 1, MaxCount}).Draw(t, "count") }
	period := func() time.Duration {
		return rapid.SampledFrom([]time.Duration{1, time.Second, MaxDuration}).Draw(t, "period")
	}
	r := Rule{Algorithm: rapid.SampledFrom(storedAlgorithms[1:]).Draw(t, "algorithm")}
	switch r.Algorithm {
	case Concurrency:
		r.Limit = count()
	case Breaker:
		r.Breaker = BreakerRule{FailureRatio: Whole, SlowRatio: 1, SlowCall: period(), OpenFor: period(), Window: period(), MinCalls: 1, Probes: count()}
	default:
		r.Rate, r.Burst, r.MaxWait = Rate{Count: count(), Per: period()}, count(), period()
	}
	return vary(t, r, rapid.SampledFrom([]time.Duration{1, time.Second, MaxDuration}))
}

func TestNoFigureOverflowsAtTheEndsOfTheRanges(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := newStory(extremeRule(t))
		began, estimate := epoch, int64(0)
		for range 50 {
			wait := rapid.SampledFrom([]time.Duration{0, 0, 0, 0, 1, 1, time.Second, MaxDuration, 5 * MaxDuration}).Draw(t, "wait")
			s.now = sat.At(s.now.Add(wait).Nanos()) // no clock reads Never
			n := rapid.SampledFrom([]int64{1, s.capacity(), MaxCount, 0, -1, math.MinInt64, math.MaxInt64}).Draw(t, "n")
			switch rapid.IntRange(0, 8).Draw(t, "step") {
			case 8:
				if wait := s.WaitBehind(&s.counter, s.now, Line{}.With(max(n, 0)).With(MaxCount), 1); wait < 0 {
					t.Fatalf("behind %d under %+v, the wait is %v", n, s.Rule, wait)
				}
			case 7:
				s.Settle(&s.counter, s.now, began, estimate, n)
			case 6:
				if s.Settles() && s.Counts() && s.ask(n).OK {
					s.counter.Reserve()
					began, estimate = s.now, n
				}
			case 4:
				s.change(extremeRule(t))
			case 5:
				s.Return(&s.counter, s.now, n, Outcome{Result: Result(rapid.IntRange(0, 2).Draw(t, "result")), Took: math.MaxInt64, Began: s.now})
			default:
				if v := s.ask(n); min(v.RetryAfter, v.Delay, v.Reset) < 0 || v.Remaining < 0 || v.Remaining > v.Limit {
					t.Fatalf("%d under %+v: %+v", n, s.Rule, v)
				}
			}
			stored, _ := s.counter.AppendBinary(nil)
			if err := s.counter.UnmarshalBinary(stored); err != nil || s.counter.held > MaxCount {
				t.Fatalf("the counter is %+v: %v", s.counter, err)
			}
		}
	})
}
