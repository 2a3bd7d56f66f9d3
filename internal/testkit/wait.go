package testkit

import (
	"context"
	"fmt"
	"time"
)

// Patience bounds every wait. It is long because a busy machine must not fail a test.
const Patience = 2 * time.Minute

// The pause between two tries is an eighth of the wait so far, within these bounds. So a short
// wait ends soon after it could, and a long one takes few tries, which is all it costs in fake time.
const (
	minPause = 5 * time.Millisecond
	maxPause = 100 * time.Millisecond
)

// Poll calls check until it returns nil. After patience it gives up, with check's last error.
func Poll(patience time.Duration, check func() error) error {
	for began := time.Now(); ; {
		err := check()
		if err == nil {
			return nil
		}
		waited := time.Since(began)
		if waited >= patience {
			return fmt.Errorf("after %v: %w", patience, err)
		}
		time.Sleep(min(max(waited/8, minPause), maxPause))
	}
}

// Eventually waits until check returns nil, and ends the test with its last error if it never does.
func Eventually(t T, check func() error) {
	t.Helper()
	Must(t, Poll(Patience, check))
}

// Until waits until a condition holds. what completes "waiting until".
func Until(t T, what string, holds func() bool) {
	t.Helper()
	Eventually(t, func() error {
		if !holds() {
			return fmt.Errorf("still waiting until %s", what)
		}
		return nil
	})
}

// Await waits until read gives a value that is wanted, and returns it. what describes such a value.
func Await[V any](t T, what string, read func() V, wanted func(V) bool) (got V) {
	t.Helper()
	Eventually(t, func() error {
		if got = read(); !wanted(got) {
			return fmt.Errorf("still %+v; want %s", got, what)
		}
		return nil
	})
	return got
}

// AwaitEqual waits until read gives want.
func AwaitEqual[V comparable](t T, what string, want V, read func() V) {
	t.Helper()
	Await(t, fmt.Sprintf("%+v for %s", want, what), read, func(got V) bool { return got == want })
}

// Receive waits for a value from a channel, or for the channel to be closed.
func Receive[V any](t T, from <-chan V) (v V) {
	t.Helper()
	select {
	case v = <-from:
	case <-time.After(Patience):
		t.Fatalf("after %v: no %T came", Patience, v)
	}
	return v
}

// Offer sends v only if that does not block, so that it can serve in a callback.
func Offer[V any](to chan<- V, v V) {
	select {
	case to <- v:
	default:
	}
}

// Sleep waits for d, or until ctx ends and then returns its error.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
