package limits

import (
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestTheWaitBehindALineIsEnough(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := Rule{Algorithm: rapid.SampledFrom([]Algorithm{TokenBucket, SlidingWindow, FixedWindow}).Draw(t, "algorithm"), Rate: drawRate(t, 3*windowSlices)}
		r.Burst = rapid.Int64Range(1, 2*r.Rate.Count).Draw(t, "burst")
		s := newStory(vary(t, r, rapid.SampledFrom([]time.Duration{r.Rate.Per, 10 * r.Rate.Per})))
		if !s.Counts() {
			return
		}
		largest := rapid.Int64Range(1, s.capacity()).Draw(t, "largest")
		if s.Overdraft {
			largest *= 3
		}
		amount := rapid.Int64Range(1, largest)
		for range rapid.IntRange(0, 10).Draw(t, "earlier") {
			s.ask(amount.Draw(t, "n"))
			s.wait(drawStep(t, s.Rate))
		}
		ahead, n := rapid.SliceOfN(amount, 0, 12).Draw(t, "ahead"), amount.Draw(t, "n")
		var line Line
		for _, units := range ahead {
			line = line.With(units)
		}
		asked, wait := s.now, s.WaitBehind(&s.counter, s.now, line, n)
		for _, units := range append(ahead, n) {
			if s.wait(s.Check(&s.counter, s.now, units, 0).RetryAfter); !s.ask(units).OK {
				t.Fatalf("%d is refused after its RetryAfter", units)
			}
		}
		// Each wait in the line is rounded up to a nanosecond, and a grant may prolong the latest slice of a large window.
		slack := time.Duration(len(ahead))
		if s.Algorithm == SlidingWindow && s.Rate.Count > windowSlices {
			slack += wait / windowSlices
		}
		if took := s.now.Sub(asked); took > wait+slack {
			t.Fatalf("%d behind %v under %+v took %v, and was promised in %v", n, ahead, s.Rule, took, wait)
		}
	})
}
