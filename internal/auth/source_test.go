package auth

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/sluicemq/sluice/internal/testkit"
)

func TestASourceIsAnAddressOrAnIPv6Network(t *testing.T) {
	for remote, want := range map[string]string{
		"192.0.2.1:5": "192.0.2.1", "[::ffff:192.0.2.1]:6": "192.0.2.1", "[2001:db8::7%eth0]:5": "2001:db8::/64", "pipe": "",
	} {
		if got := originOf(remote).String(); got != want {
			t.Errorf("%s comes from %q, want %q", remote, got, want)
		}
	}
}

func TestPenaltiesGrowAndAreForgotten(t *testing.T) {
	s, now := new(source), time.Unix(1e9, 0)
	for i, want := range []int{0, 0, 0, 125, 250, 500, 1000, 2000, 2000} {
		due := s.fail(now)
		if got := due.Sub(now); got != time.Duration(want)*time.Millisecond {
			t.Errorf("failure %d is held for %v", i+1, got)
		}
		now = due
	}
	if now = now.Add(forgetFailures + 1); s.fail(now) != now {
		t.Error("a source that has been quiet is still slowed")
	}
}

func TestASourceHasOnePasswordCheckedAtATimeAndDelaysNoOther(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		const hashTime, guesses = 50 * time.Millisecond, 20
		ss, start := newSources(), time.Now()
		check := func(remote string) {
			_, _, err := ss.check(t.Context(), provenLogin{origin: originOf(remote)}, func() (bool, error) { time.Sleep(hashTime); return false, nil })
			if err != nil {
				t.Error(err)
			}
		}
		var guessers sync.WaitGroup
		for port := range guesses {
			guessers.Go(func() { check(fmt.Sprint("192.0.2.1:", port)) })
		}
		if check("192.0.2.2:1"); time.Since(start) != hashTime {
			t.Errorf("another source took %v", time.Since(start))
		}
		if guessers.Wait(); time.Since(start) != guesses*hashTime {
			t.Errorf("%d guesses took %v", guesses, time.Since(start))
		}
	})
}

func TestTheMemoryOfSourcesIsBounded(t *testing.T) {
	ss := newSources()
	for i := range 4 * maxProven {
		login := provenLogin{origin: originOf(fmt.Sprintf("[2001:db8:%x::1]:1", i))}
		_, _, err := ss.check(context.Background(), login, func() (bool, error) { return i%2 == 0, nil })
		testkit.Must(t, err)
	}
	if len(ss.all) != maxSources || len(ss.proven) != maxProven {
		t.Errorf("it remembers %d sources and %d logins", len(ss.all), len(ss.proven))
	}
}
