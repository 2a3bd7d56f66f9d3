package quota

import (
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit"
)

var errFailing = errors.New("the endpoint is down")

func fail(*client.Message) error { return errFailing }

func TestADeliveryQuotaFollowsAMessageIntoItsRetryQueue(t *testing.T) {
	t.Parallel()
	for name, queues := range map[string]string{
		"the origin alone has it": `{hooks: {delivery_quota: [shop], retry_queue: hooks.retry, backoff: 10ms, max_attempts: 0}}`,
		"both have it":            `{">": {delivery_quota: [shop]}, hooks: {retry_queue: hooks.retry, backoff: 10ms, max_attempts: 0}}`,
	} {
		for _, per := range []string{"none", "key"} {
			t.Run(name+", per "+per, func(t *testing.T) {
				testkit.FakeTime(t, func(t *testing.T) {
					f := setUp(t, `{queues: `+queues+`, quotas: {shop: {algorithm: sliding-window, rate: 2/m, per: `+per+`}}}`)
					f.publish("hooks", "A", 2)
					first, again := f.consume("hooks", 2, fail), f.consume("hooks.retry", 2, fail)
					for minute := 1; minute <= 2; minute++ {
						time.Sleep(55 * time.Second)
						if calls := first.count("A") + again.count("A"); calls != 2*minute {
							t.Fatalf("%d calls in minute %d", calls, minute)
						}
					}
				})
			})
		}
	}
}

func TestABreakerFollowsAMessageIntoItsRetryQueue(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, `queues: {hooks: {breaker: {min_calls: 2, open_for: 30s}, retry_queue: hooks.retry, backoff: 100ms, max_attempts: 0}}`)
		var mended atomic.Bool
		endpoint := func(*client.Message) error {
			if mended.Load() {
				return nil
			}
			return errFailing
		}
		f.publish("hooks", "A", 2)
		first, again := f.consume("hooks", 2, endpoint), f.consume("hooks.retry", 2, endpoint)
		time.Sleep(25 * time.Second)
		if calls := first.count("A") + again.count("A"); calls != 2 {
			t.Fatalf("%d calls while it is open", calls)
		}
		mended.Store(true)
		f.publish("hooks", "A", 5)
		time.Sleep(8 * time.Second)
		if first, again := f.queue("hooks").Acked, f.queue("hooks.retry").Acked; first != 5 || again != 2 {
			t.Errorf("%d and %d retries are acked after the probe, want 5 and 2", first, again)
		}
	})
}

func TestRetriesThatWaitForTheirOriginHoldUpNoOtherQueues(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, `
queues: {"hooks.*": {retry_queue: retries, backoff: 10ms}, hooks.slow: {delivery_quota: [shop]}}
quotas: {shop: {algorithm: sliding-window, rate: 50/d}}`)
		f.publish("hooks.slow", "", 50)
		f.consume("hooks.slow", 2, fail)
		f.consume("retries", 1, nil)
		time.Sleep(time.Second)
		f.publish("hooks.fast", "", 10)
		f.consume("hooks.fast", 2, fail)
		time.Sleep(time.Second)
		if acked := f.queue("retries").Acked; acked != 10 {
			t.Fatalf("%d retries are acked, want those of the other queue", acked)
		}
		f.set(`quotas: {shop: {algorithm: sliding-window, rate: 100/d}}`)
		time.Sleep(7 * time.Second)
		if acked := f.queue("retries").Acked; acked != 60 {
			t.Errorf("%d retries are acked once the quota is raised", acked)
		}
	})
}
