// Package periodic repeats a node's background work.
package periodic

import (
	"context"
	"time"
)

// Run calls do once in each period, until ctx ends.
func Run(ctx context.Context, period time.Duration, do func()) {
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			do()
		case <-ctx.Done():
			return
		}
	}
}

// Until calls done at once and then after each period, until it reports true or ctx ends.
func Until(ctx context.Context, period time.Duration, done func() bool) error {
	for !done() {
		select {
		case <-time.After(period):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}
