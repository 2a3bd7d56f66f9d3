package envoy

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/refusal"
)

// rulesLife is how long descriptors are matched against one reading of the policy.
const rulesLife = time.Second

// rules remembers which quotas there are, because reading the policy costs a round of the
// cluster. How much they admit is not remembered: the broker decides that on every call.
type rules struct {
	known atomic.Pointer[knownRules]
	// reading lets one call at a time read them anew, for all that wait.
	reading *semaphore.Weighted
}

type knownRules struct {
	quotas map[string]policy.Quota
	until  time.Time
}

func newRules() *rules { return &rules{reading: semaphore.NewWeighted(1)} }

func (k *knownRules) fresh() bool { return k != nil && time.Now().Before(k.until) }

// expire makes the next call read them anew.
func (r *rules) expire() {
	if known := r.known.Load(); known != nil {
		r.known.CompareAndSwap(known, &knownRules{quotas: known.quotas})
	}
}

func (r *rules) current(ctx context.Context, node *admin.Service, caller *admin.Caller) (map[string]policy.Quota, error) {
	if known := r.known.Load(); known.fresh() {
		return known.quotas, nil
	}
	if err := r.reading.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer r.reading.Release(1)
	known := r.known.Load()
	if known.fresh() {
		return known.quotas, nil
	}
	// A node that has not caught up may lack quotas, and would let their descriptors pass.
	if err := node.Broker().Ready(); err != nil && (known == nil || known.quotas == nil) {
		return nil, refusal.New(refusal.Unavailable, "%v", err)
	}
	quotas, err := caller.Quotas().Rules(ctx)
	if err == nil {
		r.known.Store(&knownRules{quotas, time.Now().Add(rulesLife)})
	}
	return quotas, err
}
