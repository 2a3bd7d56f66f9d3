package stomp

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/transport/internal/request"
)

// commitPatience is how long the end of a subscription waits for a commit that a limit holds up.
const commitPatience = 5 * time.Second

// commits counts those that have no outcome yet. A client need not wait for one before it ends a
// subscription, which would give back the messages that the commit acks.
type commits struct {
	pending atomic.Int64
	ended   chan struct{}
}

func newCommits() *commits { return &commits{ended: make(chan struct{}, 1)} }

// track counts a commit until the function that it returns has told done.
func (cs *commits) track(done request.Done) request.Done {
	cs.pending.Add(1)
	return func(err *refusal.Error) {
		done(err)
		cs.pending.Add(-1)
		select {
		case cs.ended <- struct{}{}:
		default:
		}
	}
}

// await outlasts a hangup, which usually follows DISCONNECT at once.
func (cs *commits) await() {
	ctx, cancel := context.WithTimeout(context.Background(), commitPatience)
	defer cancel()
	for cs.pending.Load() > 0 {
		select {
		case <-cs.ended:
		case <-ctx.Done():
			return
		}
	}
}
