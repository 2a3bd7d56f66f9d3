package flow

import (
	"context"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/internal/testkit/clustertest"
)

func TestKeysTakeTurns(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.OneNode(t)
		f.Number(clustertest.Size(200, 2000, 100_000), client.Key("big"))
		f.Publish("b0", client.Key("b"))
		f.Publish("b1", client.Key("b"))
		f.Publish("none")
		testkit.Equal(f, "the order", bodies(f.Take(6, client.Prefetch(0))...), "0 b0 none 1 b1 2")
	})
}

func TestAStalledOrderedKeyHoldsUpNoOther(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.ThreeNodes(t)
		f.Configure(`ordered: true`)
		const each = 3
		stalled, keys := clustertest.Size(200, 2000, 10_000), clustertest.Size(100, 1000, 5000)
		f.Number(stalled, client.Key("stalled"))
		f.PublishEach(keys*each, func(i int) *client.Confirm {
			return f.Begin([]byte(strconv.Itoa(i%each)), client.Key(strconv.Itoa(i/each)))
		})

		var mu sync.Mutex
		var handled []*client.Message
		for node := range 3 {
			f.Via(node).Consume(func(ctx context.Context, m *client.Message) error {
				if m.Key == "stalled" {
					return f.Stall(ctx, m)
				}
				mu.Lock()
				defer mu.Unlock()
				handled = append(handled, m)
				return nil
			}, client.Concurrency(8))
		}
		f.AwaitHolding(holding{Ready: int64(stalled - 1), Unacked: 1})
		mu.Lock()
		defer mu.Unlock()
		testkit.Equal(f, "handled", len(handled), keys*each)
		expectEachKeyInOrder(f, handled)
	})
}

func TestNothingPassesAnOrderedMessageThatAwaitsItsRetry(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.OneNode(t)
		f.Configure(`ordered: true, backoff: 20ms, max_attempts: 3`)
		f.Number(3, client.Key("account"))
		inbox := f.Inbox(client.ManualAck(), client.Concurrency(4))
		for _, step := range []struct {
			body    string
			outcome error
		}{
			{"0", errDown},
			{"0", client.Snooze(20 * time.Millisecond)},
			{"0", errDown},
			{"0", errDown},
			{"1", client.Hopeless(errDown)},
			{"2", errDown},
		} {
			m := testkit.Receive(f, inbox)
			testkit.Equal(f, "the next message", bodies(m), step.body)
			m.Nack(step.outcome)
		}
	})
}

func TestSnoozingAKeyPausesItForEveryWorkerAndSpendsNoAttempt(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.ThreeNodes(t)
		f.Configure(`max_attempts: 1`)
		snooze := func(key string, d time.Duration) {
			f.Publish("0", client.Key(key))
			ctx, stop := context.WithCancel(f.Ctx)
			defer stop()
			f.Must(f.Client.Consume(ctx, f.Queue, func(context.Context, *client.Message) error {
				stop()
				return client.SnoozeKey(d)
			}))
			f.Publish("1", client.Key(key))
		}
		snooze("a", time.Hour)
		other := f.Via(1)
		f.Publish("flows", client.Key("b"))
		testkit.Equal(f, "the other worker's message", bodies(other.Take(1)...), "flows")
		f.AwaitHolding(holding{Ready: 2})

		const pause = 500 * time.Millisecond
		start := time.Now()
		snooze("c", pause)
		resumed := other.Take(2)
		if waited := time.Since(start); waited < pause || waited > pause+tick {
			t.Errorf("the key resumed after %s", waited)
		}
		expectEachKeyInOrder(f, resumed)
		testkit.Equal(f, "the attempt", resumed[0].Attempt, 1)
	})
}
