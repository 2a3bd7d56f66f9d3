package limits

import (
	"bytes"
	"math"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/sluicemq/sluice/internal/sat"
)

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
	return vary(t, r, span)
}

// seesaw is a zone whose clocks jump over a midnight soon after the epoch, and go back before the next.
var seesaw = Zone{"Seesaw", []Shift{{}, {epoch.Add(day), time.Hour}, {epoch.Add(2*day - time.Hour), 0}}}

// vary gives a rule, now and then, each of the other settings that a policy allows its algorithm.
func vary(t *rapid.T, r Rule, span *rapid.Generator[time.Duration]) Rule {
	has := func(setting string) bool { return rapid.IntRange(0, 2).Draw(t, setting) == 2 }
	r.Overdraft = r.Settles() && has("overdraft")
	r.Adaptive = r.Algorithm == Concurrency && has("adaptive")
	if (r.Algorithm == TokenBucket || r.Algorithm == LeakyBucket) && has("warm-up") {
		r.WarmUp = span.Draw(t, "warm-up")
	}
	if r.Algorithm == FixedWindow && has("calendar") {
		r.Rate.Calendar, r.Zone = Period(rapid.IntRange(int(Day), int(Month)).Draw(t, "period")), rapid.SampledFrom([]Zone{{}, seesaw}).Draw(t, "zone")
		r.Rate.Per = r.Rate.Calendar.usual()
	}
	if r.Algorithm == Breaker || !has("absolute") || !has("absolute") {
		return r
	}
	count := rapid.SampledFrom([]int64{0, Unlimited}).Draw(t, "count")
	switch {
	case r.Adaptive:
		r.Limit = min(count, MaxCount)
	case r.Algorithm == Concurrency:
		r.Limit = count
	default:
		r.Rate.Count, r.Burst = count, count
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
		var out, reserved []grant
		var stored Counter
		both := func(change func(*Counter)) {
			change(&s.counter)
			change(&stored)
		}
		amount := rapid.OneOf(rapid.Int64Range(0, 3), rapid.Int64())
		take := func(t *rapid.T, n int64) bool {
			expected, v := s.Check(&stored, s.now, n, MaxDuration), s.ask(n)
			if v != expected || v.Remaining < 0 || v.Remaining > v.Limit || v.RetryAfter < 0 || v.Reset < 0 {
				t.Fatalf("from memory %+v, from disk %+v", v, expected)
			}
			if !v.OK && !v.Never && s.Algorithm != Concurrency {
				if at := s.now.Add(v.RetryAfter); v.RetryAfter == 0 || at != sat.Never && v.RetryAfter < math.MaxInt64 && !s.Check(&stored, at, n, MaxDuration).OK {
					t.Fatalf("a refusal's time to retry is not enough: %+v", v)
				}
			}
			if v.OK {
				if s.Take(&stored, s.now, n); s.Holds() {
					out = append(out, grant{s.now.Nanos(), n})
				}
			}
			return v.OK
		}
		giveBack := func(result Result) {
			if len(out) > 0 {
				o := Outcome{Result: result, Began: sat.At(out[0].at), Took: s.now.Sub(sat.At(out[0].at))}
				both(func(c *Counter) { s.Return(c, s.now, out[0].n, o) })
				out = out[1:]
			}
		}
		result := func(t *rapid.T) Result { return Result(rapid.IntRange(0, 2).Draw(t, "result")) }
		t.Repeat(map[string]func(*rapid.T){
			"wait": func(t *rapid.T) {
				s.wait(drawStep(t, Rate{Count: 3600, Per: rapid.SampledFrom([]time.Duration{time.Hour, 2 * day}).Draw(t, "up to")}))
			},
			"change": func(t *rapid.T) { s.change(drawRule(t)) },
			"move": func(t *rapid.T) {
				s.move(drawRule(t))
				stored.Move(s.now)
			},
			"reset":  func(*rapid.T) { both(func(c *Counter) { c.Reset(s.now) }) },
			"take":   func(t *rapid.T) { take(t, amount.Draw(t, "n")) },
			"return": func(t *rapid.T) { giveBack(result(t)) },
			"calls": func(t *rapid.T) { // enough of them for an adaptive limit to move
				width, took, result := rapid.IntRange(1, 25).Draw(t, "width"), drawStep(t, Rate{Count: 10, Per: time.Second}), result(t)
				for range 3 {
					for range width {
						take(t, 1)
					}
					for s.wait(took); len(out) > 0; {
						giveBack(result)
					}
				}
			},
			"reserve": func(t *rapid.T) {
				if n := amount.Draw(t, "estimate"); s.Settles() && s.Counts() && take(t, n) {
					both((*Counter).Reserve)
					reserved = append(reserved, grant{s.now.Nanos(), n})
				}
			},
			"settle": func(t *rapid.T) {
				if len(reserved) > 0 {
					used := amount.Draw(t, "used")
					both(func(c *Counter) { s.Settle(c, s.now, sat.At(reserved[0].at), reserved[0].n, used) })
					reserved = reserved[1:]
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
	rules = append(rules,
		Rule{Algorithm: TokenBucket, Rate: Rate{Count: 5, Per: time.Second}, Burst: 50, WarmUp: time.Minute, Overdraft: true},
		Rule{Algorithm: FixedWindow, Rate: Rate{Count: 5, Per: day, Calendar: Day}, Zone: seesaw},
		Rule{Algorithm: Concurrency, Limit: 50, Adaptive: true})
	for _, r := range rules {
		s := newStory(r)
		s.ask(2)
		f.Add(encode(f, &s.counter))
		if r.Settles() {
			s.counter.Reserve()
		}
		s.ask(1)
		s.counter.Move(s.now)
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
			r.WaitBehind(&c, epoch, Line{Units: 7, Largest: 3}, 1)
			r.Settle(&c, epoch.Add(time.Second), epoch, 1, 0)
			r.Return(&c, epoch.Add(time.Second), 1, Outcome{Took: time.Second, Began: epoch})
			r.IdleAt(&c)
			if err := c.UnmarshalBinary(append(encode(t, &c), 0)); err == nil {
				t.Fatal("a trailing byte went unnoticed")
			}
		}
	})
}

// The first release reads only the first version, so a counter keeps to that until it needs more.
func TestOnlyACounterThatNeedsItHasTheSecondVersion(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := newStory(drawRule(t))
		s.ask(1)
		needs := s.Counts() && (s.Rate.Calendar != 0 || s.WarmUp > 0 || s.Adaptive && !s.Closed())
		if version := encode(t, &s.counter)[0]; (version == extendedVersion) != needs {
			t.Fatalf("version %d under %+v", version, s.Rule)
		}
	})
}
