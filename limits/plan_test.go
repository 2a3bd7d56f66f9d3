package limits

import (
	"testing"
	"time"

	"pgregory.net/rapid"
)

// move puts the story's key on another plan.
func (s *story) move(r Rule) {
	r.Since = s.Since
	s.Rule = r
	s.counter.Move(s.now)
}

func allowing(count int64, r Rule) Rule {
	if r.Algorithm == Concurrency {
		r.Limit = count
	} else {
		r.Rate.Count, r.Burst = count, count
	}
	return r
}

func TestZeroRefusesAllAndUnlimitedGrantsAll(t *testing.T) {
	leaky := Rule{Algorithm: LeakyBucket, Rate: Rate{Count: 1, Per: time.Second}, Burst: 1, MaxWait: time.Second}
	for _, r := range append(settling(1, time.Second), leaky, Rule{Algorithm: Concurrency}) {
		closed, open := newStory(allowing(0, r)), newStory(allowing(Unlimited, r))
		closed.Overdraft = r.Settles()
		for _, n := range []int64{0, 1, MaxCount, MaxCount} {
			want(t, string(r.Algorithm)+" of 0", closed.ask(n), Verdict{Never: true})
			want(t, "unlimited "+string(r.Algorithm), open.ask(n), Verdict{OK: true})
		}
	}
}

func TestPermitsTakenWithNoLimitCountUnderTheNext(t *testing.T) {
	s := newStory(Rule{Algorithm: Concurrency, Limit: Unlimited})
	s.ask(7)
	s.move(allowing(10, s.Rule))
	want(t, "free permits", s.exhaust(), 3)
}

// While the clock stands, what is granted under a plan and what was granted before it stay within that plan.
func TestMovingBetweenPlansRefillsNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		monthly := Rule{Algorithm: FixedWindow, Rate: Rate{Count: 1, Per: Month.usual(), Calendar: Month}}
		s := newStory(rapid.SampledFrom(append(settling(1, time.Hour), monthly)).Draw(t, "rule"))
		var spent int64
		for range 30 {
			count := rapid.SampledFrom([]int64{0, 5, 20, 100, Unlimited}).Draw(t, "plan")
			s.move(allowing(count, s.Rule))
			n := rapid.Int64Range(1, 30).Draw(t, "n")
			v := s.ask(n)
			if v.OK != (n <= count-spent) {
				t.Fatalf("%d of %d, with %d spent: %+v", n, count, spent, v)
			}
			if v.OK && count != Unlimited {
				spent += n
			}
		}
	})
}

func TestAMovedKeyFollowsEachPlanForItsOwnTime(t *testing.T) {
	s := newStory(bucket(1, time.Minute, 100))
	s.exhaust()
	s.wait(150 * time.Second)
	s.move(bucket(1, time.Second, 100))
	s.wait(3500 * time.Millisecond)
	want(t, "2.5 tokens on the old plan and 3.5 on the new", s.exhaust(), 6)
}

func TestAResetCounterIsAsGoodAsNewButForItsPermits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		used := newStory(drawRule(t))
		fresh := newStory(used.Rule)
		amount, pause := rapid.Int64Range(1, 4), Rate{Count: 100, Per: 10 * time.Second}
		for range 10 {
			if n := amount.Draw(t, "n"); used.ask(n).OK && used.Holds() {
				if used.Algorithm == Concurrency && !used.Adaptive && rapid.Bool().Draw(t, "keep") {
					fresh.Take(&fresh.counter, used.now, n)
				} else {
					used.Return(&used.counter, used.now, n, Outcome{Result: Failed, Began: used.now})
				}
			}
			used.wait(drawStep(t, pause))
		}
		used.counter.Reset(used.now)
		for range 10 {
			n := amount.Draw(t, "n")
			fresh.now = used.now
			if got, expected := used.ask(n), fresh.ask(n); got != expected {
				t.Fatalf("%d: got %+v, and a new counter says %+v", n, got, expected)
			}
			used.wait(drawStep(t, pause))
		}
	})
}
