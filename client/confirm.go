package client

import (
	"context"
	"sync/atomic"

	"github.com/sluicemq/sluice/internal/refusal"
)

// Confirm is the answer, still to come, to a publish or an ack.
type Confirm struct {
	client *Client
	// done is made only for those who ask before the answer.
	done     chan struct{}
	answered atomic.Bool

	id        uint64
	duplicate bool
	err       error
}

var alreadyDone = func() chan struct{} {
	done := make(chan struct{})
	close(done)
	return done
}()

// Done is closed when the answer has come.
func (f *Confirm) Done() <-chan struct{} {
	if f.answered.Load() {
		return alreadyDone
	}
	f.client.mu.Lock()
	defer f.client.mu.Unlock()
	if f.answered.Load() {
		return alreadyDone
	}
	if f.done == nil {
		f.done = make(chan struct{})
	}
	return f.done
}

// Wait returns the answer: for a publish, the message's id. If ctx ends first the request
// goes on, and the error is both ctx's and [ErrOutcomeUnknown].
func (f *Confirm) Wait(ctx context.Context) (uint64, error) {
	if err := f.await(ctx); err != nil {
		return 0, err
	}
	return f.id, f.err
}

// Duplicate reports whether the answer was that the [DedupID] is known. Nothing new was
// stored then, and the id is the earlier message's.
func (f *Confirm) Duplicate() bool { return f.answered.Load() && f.duplicate }

func (f *Confirm) await(ctx context.Context) error {
	if f.answered.Load() {
		return nil
	}
	select {
	case <-f.Done():
		return nil
	case <-ctx.Done():
		return refuse(refusal.OutcomeUnknown, "%v before the cluster answered, so the outcome is unknown", ctx.Err()).because(ctx.Err())
	}
}

func (f *Confirm) answer(err error) {
	f.err = err
	f.answered.Store(true)
	if f.done != nil {
		close(f.done)
	}
}

func answered(err error) *Confirm {
	f := new(Confirm)
	f.answer(err)
	return f
}
