package envoy

import (
	"context"
	"sync"
	"time"

	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/refusal"
)

// rulesLife is how long descriptors are matched against one reading of the policy.
const rulesLife = time.Second

// rules remembers which quotas there are, because reading the policy costs a round of the
// cluster. How much they admit is not remembered: the broker decides that on every call.
type rules struct {
	mu     sync.Mutex
	quotas map[string]policy.Quota
	until  time.Time
}

func (r *rules) current(ctx context.Context, node *admin.Service, caller *admin.Caller) (map[string]policy.Quota, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Now().Before(r.until) {
		return r.quotas, nil
	}
	// A node that has not caught up may lack quotas, and would let their descriptors pass.
	if err := node.Broker().Ready(); err != nil && r.quotas == nil {
		return nil, refusal.New(refusal.Unavailable, "%v", err)
	}
	quotas, err := caller.Quotas().Rules(ctx)
	if err != nil {
		return nil, err
	}
	r.quotas, r.until = quotas, time.Now().Add(rulesLife)
	return r.quotas, nil
}
