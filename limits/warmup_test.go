package limits

import (
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestAWarmingBucketKeepsThePlainBoundAndItsWord(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := newStory(Rule{Algorithm: TokenBucket, Rate: drawRate(t, 1000)})
		s.Burst, s.WarmUp = rapid.Int64Range(1, 3*s.Rate.Count).Draw(t, "burst"), 1+3*drawStep(t, s.Rate)
		var history []grant
		for range 60 {
			s.wait(drawStep(t, s.Rate))
			n := rapid.Int64Range(1, s.Burst).Draw(t, "n")
			switch v := s.ask(n); {
			case v.OK && !tokenModel(s.Rule, history, s.now.Nanos(), n):
				t.Fatalf("granted %d after %v, which a plain bucket refuses", n, history)
			case v.OK:
				history = append(history, grant{s.now.Nanos(), n})
			case v.Never || s.Check(&s.counter, s.now.Add(v.RetryAfter-1), n, 0).OK:
				t.Fatalf("RetryAfter is not the first moment for %d: %+v", n, v)
			case !s.Check(&s.counter, s.now.Add(v.RetryAfter+drawStep(t, s.Rate)), n, 0).OK:
				t.Fatalf("%d is refused after its RetryAfter: %+v", n, v)
			}
		}
	})
}

// saturate takes each unit as soon as it can start, for a time, and counts them.
func (s *story) saturate(span time.Duration) (granted int64) {
	for end := s.now.Add(span); s.now.Before(end); {
		v := s.Check(&s.counter, s.now, 1, 0)
		if s.wait(v.RetryAfter); v.OK {
			s.Take(&s.counter, s.now, 1)
			granted++
		}
	}
	return granted
}

func TestABucketWarmsFromAThirdOfItsRateAndCoolsAgain(t *testing.T) {
	for _, algorithm := range []Algorithm{TokenBucket, LeakyBucket} {
		for _, burst := range []int64{1, 3} {
			s := newStory(Rule{Algorithm: algorithm, Rate: Rate{Count: 300, Per: time.Second}, Burst: burst, MaxWait: time.Second, WarmUp: time.Minute})
			nextSecondHas := func(when string, least, most int64) {
				t.Helper()
				if got := s.saturate(time.Second); got < least || got > most {
					t.Errorf("a %s with a burst of %d grants %d in a second %s; want %d to %d", algorithm, burst, got, when, least, most)
				}
			}
			nextSecondHas("at first", 100, 103)
			s.saturate(29 * time.Second)
			nextSecondHas("half way", 130, 140)
			s.saturate(29 * time.Second)
			nextSecondHas("after its warm-up", 299, 301)
			s.saturate(time.Minute)
			s.wait(29 * time.Second)
			nextSecondHas("after a pause", 300, 303)
			s.wait(61 * time.Second)
			nextSecondHas("after a rest", 100, 103)
		}
	}
}
