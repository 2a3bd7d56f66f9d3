package limits

import (
	"testing"
	"time"
)

func TestSaturatedBucketAdmitsBurstPlusRateTimesTime(t *testing.T) {
	for text, expected := range map[string]int64{"0.2/s": 1 + 2, "160/s": 160 + 1600, "1500/s": 1500 + 15_000, "50000/s": 50_000 + 500_000} {
		rate, err := ParseRate(text)
		want(t, "error", err, nil)
		s := newStory(bucket(rate.Count, rate.Per, rate.Count))
		admitted := s.exhaust()
		for range 10_000 {
			s.wait(time.Millisecond)
			admitted += s.exhaust()
		}
		want(t, "admitted in 10 s at "+text, admitted, expected)
	}
}

func TestSlidingWindowHoldsAcrossAWindowEdge(t *testing.T) {
	s := newStory(sliding(17, 30*time.Second))
	s.wait(29 * time.Second)
	want(t, "before the edge", s.exhaust(), 17)
	s.wait(2 * time.Second)
	want(t, "after the edge", s.ask(1), Verdict{RetryAfter: 28 * time.Second, Limit: 17, Reset: 28 * time.Second})
	s.wait(28 * time.Second)
	want(t, "a period later", s.exhaust(), 17)
}

func TestBusySlidingWindowStaysSmall(t *testing.T) {
	s := newStory(sliding(50_000, time.Second))
	var grants []int64
	for range 180_000 {
		if s.wait(time.Second / 60_000); s.ask(1).OK {
			grants = append(grants, s.now.Nanos())
		}
	}
	for i, at := range grants[50_000:] {
		if at-grants[i] < int64(time.Second) {
			t.Fatalf("50,001 grants within %v", time.Duration(at-grants[i]))
		}
	}
	if stored := len(encode(t, &s.counter)); len(grants) < 148_000 || stored > 2560 || cap(s.counter.window.slots) > 4*maxSlots {
		t.Errorf("%d grants in 3 s took %d bytes on disk and %d slots in memory", len(grants), stored, cap(s.counter.window.slots))
	}
}

func TestLeakyBucketPacesAndThenOverflows(t *testing.T) {
	s := newStory(Rule{Algorithm: LeakyBucket, Rate: Rate{Count: 10, Per: time.Second}, Burst: 1, MaxWait: 300 * time.Millisecond})
	for i := range 4 {
		v := s.ask(1)
		want(t, "delay", v.Delay, time.Duration(i)*100*time.Millisecond)
		want(t, "remaining", v.Remaining, int64(3-i))
	}
	want(t, "overflow", s.ask(1), Verdict{RetryAfter: 100 * time.Millisecond, Limit: 10, Reset: 400 * time.Millisecond})
	want(t, "more than it ever holds", s.ask(11).Never, true)
}

func TestRefusalByOneQuotaChargesNeither(t *testing.T) {
	site, user := newStory(bucket(100, time.Minute, 100)), newStory(bucket(5, time.Minute, 5))
	for range 200 {
		if site.Check(&site.counter, epoch, 1, 0).OK && user.ask(1).OK {
			site.Take(&site.counter, epoch, 1)
		}
	}
	want(t, "left for the site", site.exhaust(), 95)
}

func TestTimeGoingBackGivesNoWindfallAndNoLockOut(t *testing.T) {
	for _, r := range []Rule{bucket(10, time.Minute, 10), sliding(10, time.Minute), fixed(10, time.Minute)} {
		s := newStory(r)
		s.ask(4)
		s.wait(-time.Hour)
		want(t, "an hour back", s.exhaust(), 6)
		s.wait(time.Hour)
		want(t, "back at the present", s.exhaust(), 0)
		s.wait(time.Hour)
		want(t, "an hour ahead", s.exhaust(), 10)
	}
}

func TestChangingARuleDoesNotRefillIt(t *testing.T) {
	rules := func(count int64, per time.Duration) []Rule {
		return []Rule{bucket(count, per, count), sliding(count, per), fixed(count, per)}
	}
	for _, before := range append(rules(10, time.Hour), Rule{Algorithm: Concurrency, Limit: 10}) {
		for count, left := range map[int64]int64{4: 0, 10: 3, 15: 8} {
			for _, after := range rules(count, time.Minute) {
				s := newStory(before)
				s.ask(7)
				s.change(after)
				what := string(before.Algorithm) + " to " + string(after.Algorithm) + " " + after.Rate.String()
				want(t, what, s.exhaust(), left)
				s.wait(time.Minute)
				want(t, what+", a period later", s.exhaust(), count)
			}
		}
	}
}

func TestUntouchedKeyFollowsEachRuleForItsOwnTime(t *testing.T) {
	s := newStory(bucket(1, time.Minute, 100))
	s.exhaust()
	s.wait(150 * time.Second)
	s.change(bucket(1, time.Second, 100))
	s.wait(3500 * time.Millisecond)
	want(t, "2.5 tokens at the old rate and 3.5 at the new", s.exhaust(), 6)
}

func TestPermitsOutliveAChangeOfAlgorithmAndBack(t *testing.T) {
	semaphore := Rule{Algorithm: Concurrency, Limit: 3}
	s := newStory(semaphore)
	s.exhaust()
	s.change(bucket(10, time.Second, 10))
	s.Return(&s.counter, s.now, 1, Outcome{})
	s.change(semaphore)
	want(t, "free permits", s.exhaust(), 1)
}

func BenchmarkGrant(b *testing.B) {
	for _, r := range []Rule{bucket(1e6, time.Second, 1e6), sliding(1e6, time.Second), fixed(1e6, time.Second)} {
		b.Run(string(r.Algorithm), func(b *testing.B) {
			for s := newStory(r); b.Loop(); s.wait(2 * time.Microsecond) {
				s.ask(1)
			}
		})
	}
}
