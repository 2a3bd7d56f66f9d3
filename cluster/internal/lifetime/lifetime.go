// Package lifetime is one run of a node: the goroutines that work for it, and why it ended.
//
// Closing sockets and files it leaves to their owners. errgroup was turned down: a failure may come
// from any goroutine, Raft's too, and must be known while a hung one has yet to return.
package lifetime

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluicemq/sluice/cluster/internal/wait"
)

// Two ends that are no failure of the node's own.
var (
	ErrClosed  = errors.New("this node is shutting down")
	ErrRemoved = errors.New("removed from its cluster")
)

// Lifetime is shared by all the parts of a node.
type Lifetime struct {
	ctx     context.Context
	cancel  context.CancelCauseFunc
	failing func(cause error)
	leaving atomic.Bool
	tasks   sync.WaitGroup
}

// New begins a run. failing is told of each failure before anything else hears of it.
func New(failing func(cause error)) *Lifetime {
	l := &Lifetime{failing: failing}
	l.ctx, l.cancel = context.WithCancelCause(context.Background())
	return l
}

// Context ends with the run.
func (l *Lifetime) Context() context.Context { return l.ctx }

// Over reports whether the run has ended.
func (l *Lifetime) Over() bool { return l.ctx.Err() != nil }

// End ends the run. Only the first cause is kept.
func (l *Lifetime) End(cause error) { l.cancel(cause) }

// Fail ends a run that cannot go on. It may be called from anywhere.
func (l *Lifetime) Fail(cause error) {
	l.failing(cause)
	l.End(cause)
}

// Err says why the run could not go on. It is nil while it lasts, and after a plain close.
func (l *Lifetime) Err() error {
	if err := context.Cause(l.ctx); !errors.Is(err, ErrClosed) {
		return err
	}
	return nil
}

// Reason is the answer to a request that comes too late: Err, or else ErrClosed.
func (l *Lifetime) Reason() error {
	if err := l.Err(); err != nil {
		return err
	}
	return ErrClosed
}

// Leave says that the node is about to stop in good order, and reports whether that is news.
func (l *Lifetime) Leave() bool { return !l.leaving.Swap(true) }

// Leaving reports whether Leave has been called.
func (l *Lifetime) Leaving() bool { return l.leaving.Load() }

// Sleep waits for d, and reports whether the run still lasts.
func (l *Lifetime) Sleep(d time.Duration) bool { return wait.Sleep(l.ctx, d) }

// Go starts tasks, each of which must return once the run is over.
func (l *Lifetime) Go(tasks ...func()) {
	for _, task := range tasks {
		l.tasks.Go(task)
	}
}

// Wait returns when every task has.
func (l *Lifetime) Wait() { l.tasks.Wait() }
