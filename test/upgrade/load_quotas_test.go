//go:build upgrade

package upgrade

import (
	"errors"
	"fmt"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit"
)

func (l *load) startQuotas() {
	c := l.dial()
	for _, quota := range []string{"token-bucket", "leaky-bucket", "sliding-window", "fixed-window"} {
		l.spendKeys(c, quota)
	}
	l.spendRefilling(c)
	l.holdPermits(c)
	l.openBreakers(c)
}

// try reports whether a quota grants one unit.
func (l *load) try(c *client.Client, quota, key string) (granted bool, err error) {
	_, err = c.TryAcquire(l.calls, quota, 1, client.QuotaKey(key))
	if errors.Is(err, client.ErrQuotaExceeded) {
		return false, nil
	}
	return err == nil, err
}

// spendKeys asks of a quota that gives each key three units and never refills. It keeps taking new
// keys and coming back to old ones, so that what one release counted binds the other.
func (l *load) spendKeys(c *client.Client, quota string) {
	const allowed = 3
	grants, progress := map[int64]int{}, l.track(quota)
	ask := func(key int64) (granted bool, err error) {
		if granted, err = l.try(c, quota, fmt.Sprint(key)); granted {
			progress.Add(1)
			if grants[key]++; grants[key] > allowed {
				err = fmt.Errorf("key %d was granted more than %d", key, allowed)
			}
		}
		return granted, err
	}
	l.repeat(quota, pace, func(n int64) error {
		_, newErr := ask(n / 2)
		_, oldErr := ask(n / 8)
		return errors.Join(newErr, oldErr)
	})
	l.audits = append(l.audits, func() {
		for key := range grants {
			for granted := true; granted; {
				var err error
				granted, err = ask(key)
				testkit.Must(l.t, err)
			}
		}
	})
}

func (l *load) spendRefilling(c *client.Client) {
	const burst, perSecond = 2, 5
	began, grants := time.Now(), l.track("refilling")
	l.repeat("refilling", pace, func(int64) error {
		granted, err := l.try(c, "refilling", "")
		if granted && float64(grants.Add(1)) > burst+perSecond*time.Since(began).Seconds() {
			return fmt.Errorf("%d were granted in %v", grants.Load(), time.Since(began))
		}
		return err
	})
}

// holdPermits takes the second of two permits, and must then get no third. The first was taken
// before the upgrade.
func (l *load) holdPermits(c *client.Client) {
	refusals := l.track("concurrency")
	l.repeat("concurrency", pace, func(int64) error {
		second, err := c.Hold(l.calls, "concurrency", 1, client.MaxWait(0))
		if errors.Is(err, client.ErrQuotaExceeded) {
			return nil // the last round's is not back yet
		} else if err != nil {
			return err
		}
		defer second.Release(nil)

		third, err := c.Hold(l.calls, "concurrency", 1, client.MaxWait(0))
		if errors.Is(err, client.ErrQuotaExceeded) {
			refusals.Add(1)
			return nil
		} else if err != nil {
			return err
		}
		defer third.Release(nil)
		select {
		case <-second.Lost():
			return nil
		default:
			return errors.New("three permits are out, and the limit is two")
		}
	})
}

// openBreakers fails calls until a key's breaker opens, which it does for good, and goes on to the next key.
func (l *load) openBreakers(c *client.Client) {
	opened := l.track("breaker")
	isOpen := func(key int64) (bool, error) {
		permit, err := c.Hold(l.calls, "breaker", 1, client.QuotaKey(fmt.Sprint(key)), client.MaxWait(0))
		if errors.Is(err, client.ErrBreakerOpen) {
			return true, nil
		} else if err != nil {
			return false, err
		}
		permit.Release(errors.New("the call failed"))
		return false, nil
	}
	l.repeat("breaker", pace, func(int64) error {
		open, err := isOpen(opened.Load())
		if open {
			opened.Add(1)
		}
		return err
	})
	l.audits = append(l.audits, func() {
		for key := range opened.Load() {
			open, err := isOpen(key)
			testkit.Must(l.t, err)
			testkit.Equal(l.t, fmt.Sprintf("breaker %d is still open", key), open, true)
		}
	})
}
