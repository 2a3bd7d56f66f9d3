package limits

import (
	"math/big"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/sluicemq/sluice/internal/sat"
)

// The models keep every grant and restate each algorithm's definition over that history.

type grant struct{ at, n int64 }

type model func(r Rule, history []grant, now, n int64) bool

// tokenModel grants n if no span that ends now would then hold more than burst + rate×span.
func tokenModel(r Rule, history []grant, now, n int64) bool {
	sum := n
	for i := len(history) - 1; i >= 0 && n <= r.Burst; i-- {
		sum += history[i].n
		earned := new(big.Rat).Mul(big.NewRat(r.Rate.Count, int64(r.Rate.Per)), big.NewRat(now-history[i].at, 1))
		if big.NewRat(sum-r.Burst, 1).Cmp(earned) > 0 {
			return false
		}
	}
	return n <= r.Burst
}

func grantedSince(history []grant, from int64) (sum int64) {
	for _, g := range history {
		if g.at >= from {
			sum += g.n
		}
	}
	return sum
}

func slidingModel(r Rule, history []grant, now, n int64) bool {
	return grantedSince(history, now-int64(r.Rate.Per)+1)+n <= r.Rate.Count
}

func fixedModel(r Rule, history []grant, now, n int64) bool {
	return grantedSince(history, now/int64(r.Rate.Per)*int64(r.Rate.Per))+n <= r.Rate.Count
}

func drawRate(t *rapid.T, maxCount int64) Rate {
	return Rate{Count: rapid.Int64Range(1, maxCount).Draw(t, "count"), Per: time.Duration(rapid.Int64Range(1, int64(7*day)).Draw(t, "per"))}
}

func drawStep(t *rapid.T, r Rate) time.Duration {
	longest := rapid.SampledFrom([]int64{0, int64(r.Per) / r.Count, int64(r.Per) / 8, int64(r.Per)}).Draw(t, "scale")
	return time.Duration(rapid.Int64Range(0, longest).Draw(t, "step"))
}

func TestVerdictsAgreeWithThePlainDefinitions(t *testing.T) {
	for algorithm, c := range map[Algorithm]struct {
		allows   model
		maxCount int64
	}{
		TokenBucket:   {tokenModel, MaxCount},
		SlidingWindow: {slidingModel, windowSlices},
		FixedWindow:   {fixedModel, MaxCount},
	} {
		t.Run(string(algorithm), rapid.MakeCheck(func(t *rapid.T) {
			s := newStory(Rule{Algorithm: algorithm, Rate: drawRate(t, c.maxCount)})
			s.Burst = rapid.Int64Range(1, min(3*s.Rate.Count, MaxCount)).Draw(t, "burst")
			largest := s.capacity() + 1
			if s.Overdraft = s.capacity() < MaxCount/4 && rapid.Bool().Draw(t, "overdraft"); s.Overdraft {
				largest = 3 * s.capacity()
			}
			var history []grant
			for range 60 {
				s.wait(drawStep(t, s.Rate))
				n := rapid.Int64Range(0, largest).Draw(t, "n")
				room := n
				if s.Overdraft { // it is granted while a unit is left, and the history has it in full
					room = min(n, 1)
				}
				allowed := c.allows(s.Rule, history, s.now.Nanos(), room)
				v := s.ask(n)
				if v.OK != allowed || v.Never != !c.allows(s.Rule, nil, s.now.Nanos(), room) {
					t.Fatalf("%d after %v: got %+v, and the model says %v", n, history, v, allowed)
				}
				if v.OK {
					history = append(history, grant{s.now.Nanos(), n})
				}
				firstAllowedIn := func(wait time.Duration, n int64) bool {
					at := s.now.Add(wait).Nanos()
					return c.allows(s.Rule, history, at, n) && (wait == 0 || !c.allows(s.Rule, history, at-1, n))
				}
				switch {
				case !v.OK && !v.Never && !firstAllowedIn(v.RetryAfter, room):
					t.Fatalf("RetryAfter is not the first moment for %d: %+v", n, v)
				case !firstAllowedIn(v.Reset, v.Limit):
					t.Fatalf("Reset is not the first moment for the whole limit: %+v", v)
				case v.Remaining > 0 && !c.allows(s.Rule, history, s.now.Nanos(), v.Remaining) || c.allows(s.Rule, history, s.now.Nanos(), v.Remaining+1):
					t.Fatalf("Remaining is not the most that fits: %+v", v)
				}
			}
		}))
	}
}

func TestLargeSlidingWindowErrsOnlyBySliceAndOnTheSafeSide(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := newStory(sliding(rapid.Int64Range(windowSlices+1, 1000).Draw(t, "count"), time.Second))
		stricter := sliding(s.Rate.Count, time.Second+time.Second/windowSlices)
		var history []grant
		for range 400 {
			s.wait(time.Duration(rapid.Int64Range(0, 20).Draw(t, "ms")) * time.Millisecond)
			n := rapid.Int64Range(1, 40).Draw(t, "n")
			switch v := s.ask(n); {
			case v.OK && !slidingModel(s.Rule, history, s.now.Nanos(), n):
				t.Fatalf("granted %d too many", n)
			case v.OK:
				history = append(history, grant{s.now.Nanos(), n})
			case slidingModel(stricter, history, s.now.Nanos(), n):
				t.Fatalf("refused %d, which even a window one slice longer would grant", n)
			}
		}
	})
}

func TestLeakyBucketAgreesWithAQueueServedAtItsRate(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := Rule{Algorithm: LeakyBucket, Rate: drawRate(t, 1e9), Burst: rapid.Int64Range(1, 3).Draw(t, "burst")}
		r.MaxWait = drawStep(t, r.Rate)
		serving := func(n int64) *big.Rat {
			return new(big.Rat).Mul(big.NewRat(n, 1), big.NewRat(int64(r.Rate.Per), r.Rate.Count))
		}
		var c Counter
		now, free := epoch.Nanos(), new(big.Rat) // free is when everything granted has been served
		for range 60 {
			now += int64(drawStep(t, r.Rate))
			if free.Cmp(big.NewRat(now, 1)) < 0 {
				free.SetInt64(now)
			}
			wait := new(big.Rat).Sub(free, serving(r.Burst-1))
			wait.Sub(wait, big.NewRat(now, 1))
			whole, part := new(big.Int).DivMod(wait.Num(), wait.Denom(), new(big.Int))
			delay := time.Duration(max(whole.Int64()+int64(part.Sign()), 0))

			n, patience := rapid.Int64Range(1, r.Rate.Count).Draw(t, "n"), drawStep(t, r.Rate)
			v, allowed := r.Check(&c, sat.At(now), n, patience), min(patience, r.MaxWait)
			if v.OK != (delay <= allowed) || v.OK && v.Delay != delay || !v.OK && v.RetryAfter != delay-allowed {
				t.Fatalf("got %+v; the model starts it in %v, with %v allowed", v, delay, allowed)
			}
			if v.OK {
				r.Take(&c, sat.At(now), n)
				free.Add(free, serving(n))
			}
		}
	})
}

func TestConcurrencyAgreesWithCountingPermits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := newStory(Rule{Algorithm: Concurrency, Limit: 5})
		var out []grant
		t.Repeat(map[string]func(*rapid.T){
			"take": func(t *rapid.T) {
				n := rapid.Int64Range(1, 6).Draw(t, "n")
				v := s.ask(n)
				if v.OK != (grantedSince(out, 0)+n <= s.Limit) || v.Never != (n > s.Limit) || v.RetryAfter != 0 {
					t.Fatalf("%d with %v out of %d: %+v", n, out, s.Limit, v)
				}
				if v.OK {
					out = append(out, grant{s.now.Nanos(), n})
				}
			},
			"return": func(*rapid.T) {
				if len(out) > 0 {
					s.Return(&s.counter, s.now, out[0].n, Outcome{})
					out = out[1:]
				}
			},
			"change": func(t *rapid.T) {
				s.change(Rule{Algorithm: Concurrency, Limit: rapid.Int64Range(1, 9).Draw(t, "limit")})
			},
			"": func(t *rapid.T) {
				if s.wait(time.Hour); (s.IdleAt(&s.counter) == sat.Never) != (len(out) > 0) {
					t.Fatalf("IdleAt is %d with %v out", s.IdleAt(&s.counter), out)
				}
			},
		})
	})
}
