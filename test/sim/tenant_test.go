//go:build faults

package sim

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/test/history"
)

// blockedKeys has a publish quota block one key after another of one client and queue. Each moves to a producer of
// its own, with publishes in flight, and comes back after a rest.
func blockedKeys() feature {
	rounds := 0
	return feature{
		name: "blocked keys", every: 400 * time.Millisecond, promises: history.Promises{"shops": {Ordered: true}},
		queues: []string{"shops: {publish_quota: [shop]}"}, quotas: []string{"shop: {rate: 10/s, burst: 2, per: key}"},
		round: func(ctx context.Context, u *user) error {
			const keys = 24
			rounds++
			key := func() string { return fmt.Sprint((rounds + pick(u.dice, []int{0, 0, 0, 1, 2})) % keys) }
			return u.pipeline(ctx, 1+u.dice.IntN(10), "shops", key, pick(u.dice, []client.PublishOption{client.BlockWhenFull(), client.FullTimeout(briefFault)}))
		},
		windUp: reading("shops"),
	}
}

// rationedRetries has two queues share a retry queue. The quota of one is per key, and that of the other is not.
func rationedRetries() feature {
	const perKey, inAll = 3, 25
	var mu sync.Mutex
	delivered, raised, rounds := map[string]int{}, false, 0
	count := func(u *user, m *client.Message) {
		counter, allowed := m.Key, perKey
		if cmp.Or(m.Origin, m.Queue) == "pooled" {
			counter, allowed = "pooled", inAll
		}
		mu.Lock()
		defer mu.Unlock()
		if delivered[counter]++; delivered[counter] > allowed && !raised {
			u.Notice(history.OverAdmitted, "delivery %d of %s, from %s at %v", delivered[counter], counter, m.Queue, time.Now())
		}
	}
	return feature{
		name: "rationed retries", every: time.Second,
		queues: []string{"charged: {delivery_quota: [charged], retry_queue: second-try}", "pooled: {delivery_quota: [pooled], retry_queue: second-try}"},
		quotas: []string{
			fmt.Sprintf("charged: {algorithm: sliding-window, rate: %d/365d, per: key}", perKey), fmt.Sprintf("pooled: {algorithm: sliding-window, rate: %d/365d}", inAll),
		},
		setUp: func(_ context.Context, u *user) error {
			handle := func(m *client.Message, d *history.Delivery) error {
				if count(u, m); !u.oneIn(3) {
					return errFlaky
				}
				return u.ack(m, d)
			}
			u.read(reader{from: "charged", handle: handle}, reader{from: "pooled", handle: handle}, reader{from: "second-try", handle: handle})
			return nil
		},
		round: func(ctx context.Context, u *user) error {
			rounds++
			return u.pipeline(ctx, 2, pick(u.dice, []string{"charged", "charged", "pooled"}), func() string { return fmt.Sprint(rounds) })
		},
		windUp: func(ctx context.Context, u *user) error {
			mu.Lock()
			raised = true
			mu.Unlock()
			return u.do(ctx, http.MethodPatch, "/v1/policy", `{"set": {"quotas": {"charged": {"rate": "100000000/s"}, "pooled": {"rate": "100000000/s"}}}}`)
		},
	}
}
