package limits

import (
	"flag"
	"testing"
	"time"

	"github.com/sluicemq/sluice/internal/sat"
)

// TestMain fixes the seed of the property tests; -rapid.seed=0 draws a new one.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}

// epoch is a realistic log time, on a multiple of every period that the stories use.
var epoch = sat.At(int64(20_000 * day))

// story is one counter and a clock.
type story struct {
	Rule
	counter Counter
	now     sat.Time
}

func newStory(r Rule) *story { return &story{Rule: r, now: epoch} }

// wait turns the clock back too.
func (s *story) wait(d time.Duration) { s.now = sat.At(s.now.Nanos() + int64(d)) }

func (s *story) ask(n int64) Verdict {
	v := s.Check(&s.counter, s.now, n, MaxDuration)
	if v.OK {
		s.Take(&s.counter, s.now, n)
	}
	return v
}

// exhaust takes single units until one is refused, and counts them.
func (s *story) exhaust() (granted int64) {
	for s.ask(1).OK {
		granted++
	}
	return granted
}

func (s *story) change(r Rule) {
	s.Rule = r
	s.Since = s.now
}

func bucket(count int64, per time.Duration, burst int64) Rule {
	return Rule{Algorithm: TokenBucket, Rate: Rate{Count: count, Per: per}, Burst: burst}
}

func sliding(count int64, per time.Duration) Rule {
	return Rule{Algorithm: SlidingWindow, Rate: Rate{Count: count, Per: per}}
}

func fixed(count int64, per time.Duration) Rule {
	return Rule{Algorithm: FixedWindow, Rate: Rate{Count: count, Per: per}}
}

func want[V comparable](t *testing.T, what string, got, want V) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}
