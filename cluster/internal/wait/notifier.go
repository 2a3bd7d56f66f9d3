package wait

import (
	"context"
	"time"
)

// Notifier wakes one loop. A notification is kept until the loop next waits.
type Notifier chan struct{}

// NewNotifier returns one with no notification pending.
func NewNotifier() Notifier { return make(Notifier, 1) }

// Notify never blocks.
func (n Notifier) Notify() {
	select {
	case n <- struct{}{}:
	default:
	}
}

// Wait returns at a notification or after d, and reports whether ctx is still live.
func (n Notifier) Wait(ctx context.Context, d time.Duration) bool {
	select {
	case <-n:
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// Sleep waits for d, and reports whether ctx is still live.
func Sleep(ctx context.Context, d time.Duration) bool { return Notifier(nil).Wait(ctx, d) }
