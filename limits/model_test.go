package limits

import (
	"bytes"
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
			var history []grant
			for range 60 {
				s.wait(drawStep(t, s.Rate))
				n := rapid.Int64Range(0, s.capacity()+1).Draw(t, "n")
				allowed := c.allows(s.Rule, history, s.now.Nanos(), n)
				v := s.ask(n)
				if v.OK != allowed || v.Never != !c.allows(s.Rule, nil, s.now.Nanos(), n) {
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
				case !v.OK && !v.Never && !firstAllowedIn(v.RetryAfter, n):
					t.Fatalf("RetryAfter is not the first moment for %d: %+v", n, v)
				case !firstAllowedIn(v.Reset, v.Limit):
					t.Fatalf("Reset is not the first moment for the whole limit: %+v", v)
				case !c.allows(s.Rule, history, s.now.Nanos(), v.Remaining) || c.allows(s.Rule, history, s.now.Nanos(), v.Remaining+1):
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

func drawRule(t *rapid.T) Rule {
	r := Rule{Algorithm: rapid.SampledFrom(storedAlgorithms[1:]).Draw(t, "algorithm")}
	few := rapid.OneOf(rapid.Int64Range(1, 5), rapid.Int64Range(1, MaxCount))
	span := rapid.SampledFrom([]time.Duration{time.Second, 7 * time.Second, time.Hour, MaxDuration})
	switch r.Algorithm {
	case Concurrency:
		r.Limit = few.Draw(t, "limit")
	case Breaker:
		r.Breaker = BreakerRule{
			FailureRatio: Whole / 2, MinCalls: 2, Probes: rapid.Int64Range(1, 3).Draw(t, "probes"),
			OpenFor: span.Draw(t, "open for"), Window: span.Draw(t, "window"),
		}
	default:
		r.Rate, r.Burst, r.MaxWait = Rate{Count: few.Draw(t, "count"), Per: span.Draw(t, "per")}, few.Draw(t, "burst"), span.Draw(t, "wait")
	}
	return r
}

func encode(t rapid.TB, c *Counter) []byte {
	data, err := c.AppendBinary(nil)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// One replica keeps its counter in memory and another reads it from disk at every step.
func TestReplicasAgreeThroughAnyRulesAndRestarts(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := newStory(drawRule(t))
		var out []grant
		var stored Counter
		t.Repeat(map[string]func(*rapid.T){
			"wait":   func(t *rapid.T) { s.wait(drawStep(t, Rate{Count: 3600, Per: 2 * time.Hour})) },
			"change": func(t *rapid.T) { s.change(drawRule(t)) },
			"take": func(t *rapid.T) {
				n := rapid.OneOf(rapid.Int64Range(0, 3), rapid.Int64()).Draw(t, "n")
				expected, v := s.Check(&stored, s.now, n, MaxDuration), s.ask(n)
				if v != expected || v.Remaining < 0 || v.Remaining > v.Limit || v.RetryAfter < 0 || v.Reset < 0 {
					t.Fatalf("from memory %+v, from disk %+v", v, expected)
				}
				if !v.OK && !v.Never && s.Algorithm != Concurrency && v.RetryAfter == 0 {
					t.Fatalf("a refusal does not say when to retry: %+v", v)
				}
				if v.OK {
					if s.Take(&stored, s.now, n); s.Holds() {
						out = append(out, grant{s.now.Nanos(), n})
					}
				}
			},
			"return": func(t *rapid.T) {
				if len(out) > 0 {
					o := Outcome{Result: Result(rapid.IntRange(0, 2).Draw(t, "result")), Began: sat.At(out[0].at)}
					s.Return(&s.counter, s.now, out[0].n, o)
					s.Return(&stored, s.now, out[0].n, o)
					out = out[1:]
				}
			},
			"": func(t *rapid.T) {
				data := encode(t, &s.counter)
				if idle := sat.Latest(s.IdleAt(&s.counter), s.now); idle != sat.Never {
					if kept, fresh := s.Check(&s.counter, idle, 1, 0), s.Check(&Counter{}, idle, 1, 0); kept != fresh {
						t.Fatalf("once idle it answers %+v, and a new counter %+v", kept, fresh)
					}
				}
				if !bytes.Equal(data, encode(t, &s.counter)) || !bytes.Equal(data, encode(t, &stored)) {
					t.Fatalf("looking changed the counter, or the replicas differ: %+v and %+v", s.counter, stored)
				}
				if err := stored.UnmarshalBinary(data); err != nil {
					t.Fatal(err)
				}
			},
		})
	})
}

func FuzzStoredCounterIsRefusedOrUsable(f *testing.F) {
	rules := []Rule{bucket(5, time.Second, 5), sliding(5, time.Second), fixed(5, time.Hour), breaker()}
	for _, r := range rules {
		s := newStory(r)
		s.ask(2)
		f.Add(encode(f, &s.counter))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, r := range rules {
			var c Counter
			if c.UnmarshalBinary(data) != nil {
				return
			}
			if r.Check(&c, epoch, 1, 0).OK {
				r.Take(&c, epoch, 1)
			}
			if err := c.UnmarshalBinary(append(encode(t, &c), 0)); err == nil {
				t.Fatal("a trailing byte went unnoticed")
			}
		}
	})
}
