package testkit_test

import (
	"errors"
	"fmt"
	"io"
	"runtime"
	"testing"
	"time"

	"github.com/sluicemq/sluice/internal/testkit"
)

// victim is a test that is expected to fail.
type victim struct{ failure chan string }

func (victim) Helper() {}

func (v victim) Fatalf(format string, args ...any) {
	v.failure <- fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func TestEveryCheckAndWaitCanFailAndSaysWhy(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		one := func() int { return 1 }
		for want, fail := range map[string]func(testkit.T){
			"EOF":                  func(t testkit.T) { testkit.Must(t, io.EOF) },
			"count: got 1; want 2": func(t testkit.T) { testkit.Equal(t, "count", 1, 2) },
			`got the error EOF; want one of the kind "short write"`: func(t testkit.T) { testkit.ErrorIs(t, io.EOF, io.EOF, io.ErrShortWrite) },
			"after 2m0s: EOF":                          func(t testkit.T) { testkit.Eventually(t, func() error { return io.EOF }) },
			"after 2m0s: still waiting until it rains": func(t testkit.T) { testkit.Until(t, "it rains", func() bool { return false }) },
			"after 2m0s: still 1; want 2 for count":    func(t testkit.T) { testkit.AwaitEqual(t, "count", 2, one) },
			"after 2m0s: no int came":                  func(t testkit.T) { testkit.Receive(t, make(chan int)) },
		} {
			v := victim{make(chan string, 1)}
			go func() {
				defer close(v.failure)
				fail(v)
			}()
			if got := <-v.failure; got != want {
				t.Errorf("got the failure %q; want %q", got, want)
			}
		}
	})
}

func TestAWaitEndsSoonAfterItsConditionHolds(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		for wait, late := range map[time.Duration]time.Duration{0: 0, 20 * time.Millisecond: 5 * time.Millisecond, time.Minute: 100 * time.Millisecond} {
			began := time.Now()
			testkit.Eventually(t, func() error {
				if time.Since(began) < wait {
					return errors.New("not yet")
				}
				return nil
			})
			if took := time.Since(began); took < wait || took > wait+late {
				t.Errorf("a wait of %v took %v", wait, took)
			}
		}
	})
}
