package flow

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/internal/testkit/clustertest"
)

func giveUp(context.Context, *client.Message) error { return client.Hopeless(errors.New("no")) }

func TestAWildcardIsNotFedTheDeadLettersThatItMade(t *testing.T) {
	for name, c := range map[string]struct{ policy, pattern, dead, asking string }{
		"by default":          {`"orders.>": {max_attempts: 3}`, "orders.>", "orders.eu.dead", "orders.*.dead"},
		"named by the policy": {`"orders.*": {dead_letter: orders.failed}`, "orders.>", "orders.failed", "orders.failed"},
		"under DLQ":           {`">": {dead_letter: DLQ.all}`, ">", "DLQ.all", "DLQ.>"},
		"by a template":       {`"orders.>": {dead_letter: "{queue}.failed"}`, "orders.>", "orders.eu.failed", "orders.eu.failed"},
		"kept apart":          {`"orders.>": {dead_letter: failed.orders}`, "*.*", "failed.orders", "failed.>"},
	} {
		t.Run(name, func(t *testing.T) {
			testkit.FakeTime(t, func(t *testing.T) {
				f := clustertest.OneNode(t)
				f.Set("queues: {" + c.policy + "}")
				var attempts atomic.Int64
				count := func(ctx context.Context, m *client.Message) error {
					attempts.Add(1)
					return giveUp(ctx, m)
				}
				f.On(c.pattern).Consume(count)
				f.On("orders.eu").Publish("bad")
				time.Sleep(5 * time.Second)
				f.On(c.pattern).Consume(count) // one that finds the dead-letter queue there
				time.Sleep(5 * time.Second)
				testkit.Equal(f, "the attempts", attempts.Load(), 1)
				testkit.Equal(f, "the consumers of the dead letters", f.On(c.dead).Info().Consumers, 0)
				testkit.Equal(f, "the dead letter", bodies(f.On(c.asking).Take(1)...), "bad")
			})
		})
	}
}

func TestAWildcardFollowsThePolicyOnWhatIsADeadLetterQueue(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.OneNode(t).On("orders.failed")
		inbox := f.On("orders.>").Inbox(client.ManualAck())
		f.Publish("held")
		testkit.Receive(f, inbox)

		f.Set(`queues: {orders.eu: {dead_letter: orders.failed}}`)
		f.AwaitHolding(holding{Ready: 1})
		f.Change(policy.Change{DeleteQueues: []string{"orders.eu"}})
		testkit.Equal(f, "what comes again", bodies(testkit.Receive(f, inbox)), "held")

		f.Set(`queues: {orders: {dead_letter: "{queue}.failed"}, "orders.*": {dead_letter: "{queue}.failed"}}`)
		f.AwaitHolding(holding{Ready: 1})
	})
}

func TestABusyWildcardKeepsNothingFromAnIdleConsumer(t *testing.T) {
	for name, c := range map[string]struct {
		idle    string
		options []client.ConsumeOption
	}{
		"of the queue":       {"w.b", nil},
		"of a pattern":       {"*.b", nil},
		"when the busy pull": {"w.b", []client.ConsumeOption{client.Prefetch(0)}},
	} {
		t.Run(name, func(t *testing.T) {
			testkit.FakeTime(t, func(t *testing.T) {
				f := clustertest.ThreeNodes(t).Via(0)
				a, b := f.On("w.a"), f.On("w.b")
				f.Via(1).On("w.*").Consume(f.Stall, append(c.options, client.ShutdownGrace(tick))...)
				a.Publish("work")
				a.AwaitHolding(holding{Unacked: 1})
				b.Publish("early")
				time.Sleep(time.Second)

				var inbox <-chan *client.Message
				expectPrompt(f, "a message from before it came", func() {
					inbox = f.Via(2).On(c.idle).Inbox()
					testkit.Receive(f, inbox)
				})
				for range 3 {
					time.Sleep(time.Second)
					expectPrompt(f, "a new message", func() {
						b.Publish("late")
						testkit.Equal(f, "whether it is marked as redelivered", testkit.Receive(f, inbox).Redelivered, false)
					})
				}
			})
		})
	}
}

func TestAWildcardsBufferIsRecalledForAnIdleConsumer(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		const quick, rest = 500, 500
		f := clustertest.OneNode(t).On("w.b")
		f.Number(quick + rest)
		var handled atomic.Int64
		f.On("w.*").Consume(func(ctx context.Context, m *client.Message) error {
			if handled.Add(1) > quick {
				return f.Stall(ctx, m)
			}
			return nil
		}, client.ShutdownGrace(tick))
		if info := f.AwaitInfo(func(q admin.QueueInfo) bool { return q.Acked == quick }); info.Unacked < 10 {
			t.Fatalf("its buffer has only %d", info.Unacked)
		}
		expectPrompt(f, "the rest", func() { f.Via(0).Drain(rest - 1) })
	})
}

func TestTheDeadLettersOfTheLongestNameCanBeReadAndManaged(t *testing.T) {
	long := strings.Repeat("n", 255)
	var topics []string
	for _, letter := range "abcdefgh" {
		topics = append(topics, strings.Repeat(string(letter), 255))
	}
	for name, c := range map[string]struct {
		from, queue string
		to          string
		publish     []client.PublishOption
		consume     []client.ConsumeOption
	}{
		"a queue": {from: long, queue: long, to: long},
		"a subscription": {
			from: strings.Join(topics, ","), queue: long + "@" + strings.Join(topics, ","), to: topics[3],
			publish: []client.PublishOption{client.Topic()}, consume: []client.ConsumeOption{client.Topic(), client.Durable(long)},
		},
	} {
		t.Run(name, func(t *testing.T) {
			testkit.FakeTime(t, func(t *testing.T) {
				f := clustertest.OneNode(t)
				dead, queue := f.On(long+".dead"), f.On(c.queue)
				bury := func() {
					stop := f.On(c.from).Consume(giveUp, c.consume...)
					defer stop()
					f.On(c.to).Publish("bad", c.publish...)
					queue.AwaitHolding(holding{})
				}
				dead.Configure(`prefetch: 7`)
				stop := dead.Consume(clustertest.Ack) // before it exists
				bury()
				dead.AwaitInfo(func(q admin.QueueInfo) bool { return q.Acked == 1 && *q.Policy.Prefetch == 7 })
				stop()

				bury()
				testkit.Equal(f, "the origin", clustertest.Get[[]admin.PeekedMessage](f, "/v1/queues/"+dead.Queue+"/messages")[0].Origin, c.queue)
				dead.Manage(http.MethodPost, "/redrive")
				queue.AwaitHolding(holding{Ready: 1})
				queue.Purge()
				queue.AwaitHolding(holding{})
				bury()
				dead.Purge()
				dead.AwaitHolding(holding{})
				queue.Manage(http.MethodDelete, "")
			})
		})
	}
}
