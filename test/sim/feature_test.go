//go:build faults

package sim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"syscall"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/test/history"
)

// features is the whole workload. To add to it, write a function like those below, and list it here.
var features = []func() feature{
	work, ordered, backlog, limited, transactions, expiry, deadLetters, dedup, topics, routes, purges, policyChanges,
	dyingConsumers, longDelay, counters, waits, permits, deliveryQuotas, rations,
	severalKeys, plans, reservations, calendar, adaptiveLimit, blockedKeys, rationedRetries,
	migration, twoPhases,
	moves, pausedKeys, schedules, scheduler, hoard, wideTopic, farRefill,
}

// A feature is one part of the workload, on queues, topics and quotas of its own.
type feature struct {
	name string
	// queues, routes and quotas are its entries in the policy. Unless they say otherwise, a message is retried for ever.
	queues, routes, quotas []string
	promises               history.Promises
	// oneSeedIn makes a feature that costs much rare. Its rounds end with the first that succeeds.
	oneSeedIn int

	// setUp comes before the faults. round comes about every so often during them, and must succeed once
	// they have stopped. windUp then sees to it that the feature's queues drain. Any may be nil.
	setUp, round, windUp step
	every                time.Duration
}

// A step is tried again if it must succeed and fails.
type step func(context.Context, *user) error

var errFlaky = errors.New("a handler fails now and then")

// work has keys, priorities, delays, headers, retries and snoozes, and consumers that compete.
func work() feature {
	return feature{
		name: "work", every: 200 * time.Millisecond,
		setUp: func(_ context.Context, u *user) error {
			r := reader{
				from: "work", options: []client.ConsumeOption{client.Concurrency(4)},
				handle: u.failing(8, errFlaky, client.Snooze(briefFault), client.SnoozeKey(briefFault)),
			}
			u.read(r, r)
			return nil
		},
		round: func(ctx context.Context, u *user) error {
			extra := pick(u.dice, []client.PublishOption{client.Delay(upTo(u.dice, briefFault)), client.Header("a", "b"), client.NonPersistent()})
			return u.burst(ctx, "work", client.Priority(u.dice.IntN(10)), extra)
		},
	}
}

func ordered() feature {
	return feature{
		name: "ordered", every: 500 * time.Millisecond,
		queues: []string{"ordered: {ordered: true}"}, promises: history.Promises{"ordered": {Ordered: true}},
		setUp: func(_ context.Context, u *user) error {
			r := reader{from: "ordered", options: []client.ConsumeOption{client.Concurrency(4)}, handle: u.failing(8, errFlaky)}
			u.read(r, r)
			return nil
		},
		round: func(ctx context.Context, u *user) error { return u.burst(ctx, "ordered") },
	}
}

// backlog is read only at the end, so it must last through every fault. A publish over HTTP has no
// producer to number it, so only the numbering of a node's batches keeps it from being stored twice.
func backlog() feature {
	return feature{
		name: "backlog", every: 150 * time.Millisecond, promises: history.Promises{"backlog": {Ordered: true}},
		round: func(ctx context.Context, u *user) error {
			if u.oneIn(2) {
				return u.burst(ctx, "backlog")
			}
			t := u.NewToken("backlog", "http")
			var answer struct{ ID uint64 }
			err := u.call(pick(u.dice, u.members()), http.MethodPost, "/v1/queues/backlog/messages", u.Body(t), &answer)
			if errors.Is(err, syscall.ECONNREFUSED) {
				u.Unsent(t)
			} else {
				u.Published(t, answer.ID, err)
			}
			return err
		},
		windUp: reading("backlog"),
	}
}

// limited has producers blocked, refused and timed out, by a queue's limit and by a publish quota.
func limited() feature {
	return feature{
		name: "limits", every: time.Second,
		queues: []string{"capped: {store_limit: 1KiB, publish_quota: [ingest]}"}, quotas: []string{"ingest: {rate: 10/s, burst: 2}"},
		setUp: reading("capped"),
		round: func(ctx context.Context, u *user) error {
			return u.burst(ctx, "capped", pick(u.dice, []client.PublishOption{client.BlockWhenFull(), client.FailWhenFull(), client.FullTimeout(briefFault / 4)}))
		},
	}
}

// transactions turn each input into a message for a queue and one for a topic. Each attempt has tokens of
// its own, so that the history shows which took effect.
func transactions() feature {
	return feature{
		name: "transactions", every: 700 * time.Millisecond,
		promises: history.Promises{"input": {Input: true}, "receipts": {Subscriptions: []string{"books"}}},
		setUp: func(ctx context.Context, u *user) error {
			if err := u.subscribe(ctx, "books", "receipts"); err != nil {
				return err
			}
			transact := func(m *client.Message, d *history.Delivery) error {
				outputs, tx := []history.Token{u.NewToken("output", "tx"), u.NewToken("receipts", "tx")}, u.client.Begin()
				tx.Ack(m)
				tx.Publish("output", u.Body(outputs[0]))
				tx.Publish("receipts", u.Body(outputs[1]), client.Topic())
				err := u.take(func(ctx context.Context, _ *user) error { return tx.Commit(ctx) })
				u.Committed(d, outputs, err)
				return err
			}
			u.read(reader{from: "input", through: u.client, options: []client.ConsumeOption{client.Concurrency(4)}, handle: transact})
			return nil
		},
		round: func(ctx context.Context, u *user) error { return u.burst(ctx, "input") },
		windUp: func(_ context.Context, u *user) error {
			u.read(reader{from: "output"}, durable("books", "receipts"))
			return nil
		},
	}
}

// expiry has messages expire before they are due, or just after. None is lost, as they become dead letters.
func expiry() feature {
	return feature{
		name: "expiry", every: time.Second,
		setUp: reading("brief"), windUp: reading("brief.dead"),
		round: func(ctx context.Context, u *user) error {
			return u.burst(ctx, "brief", client.Delay(upTo(u.dice, briefFault)), client.TTL(time.Millisecond+upTo(u.dice, briefFault)))
		},
	}
}

// deadLetters go by way of a retry queue, and are redriven.
func deadLetters() feature {
	return feature{
		name: "dead letters", every: time.Second,
		queues: []string{"fragile: {max_attempts: 2, retry_queue: fragile.retry}"},
		setUp: func(_ context.Context, u *user) error {
			handle := u.failing(2, errFlaky, client.Hopeless(errFlaky))
			u.read(reader{from: "fragile", handle: handle}, reader{from: "fragile.retry", handle: handle})
			return nil
		},
		round: func(ctx context.Context, u *user) error {
			if u.oneIn(3) {
				return u.do(ctx, http.MethodPost, "/v1/queues/fragile.dead/redrive", "")
			}
			return u.burst(ctx, "fragile")
		},
		windUp: reading("fragile.dead"),
	}
}

// dedup publishes a message, and then one that it has published before, through any client.
func dedup() feature {
	var sent []history.Token
	return feature{
		name: "dedup ids", every: time.Second, queues: []string{"once: {dedup_window: 30d}"}, setUp: reading("once"),
		round: func(ctx context.Context, u *user) (err error) {
			sent = append(sent, u.NewToken("once", "id"))
			for _, t := range []history.Token{sent[len(sent)-1], pick(u.dice, sent)} {
				id, refusal := u.anyClient().Publish(ctx, "once", u.Body(t), client.DedupID(t.String()))
				u.Published(t, id, refusal)
				err = cmp.Or(err, refusal)
			}
			return err
		},
	}
}

func durable(name, pattern string) reader {
	return reader{from: pattern, subscription: name, options: []client.ConsumeOption{client.Durable(name)}}
}

// subscribe makes a durable subscription, and leaves it.
func (u *user) subscribe(ctx context.Context, name, pattern string) error {
	return u.visit(ctx, durable(name, pattern))
}

// visit makes what a reader reads, and leaves it.
func (u *user) visit(ctx context.Context, r reader) error {
	ctx, ready := context.WithCancel(ctx)
	defer ready()
	return u.client.Consume(ctx, r.from, func(context.Context, *client.Message) error { return errFlaky }, append(r.options, client.OnReady(ready))...)
}

// topics has a durable subscriber that is there, one that is away, and one that is not durable, all by wildcards.
func topics() feature {
	return feature{
		name: "topics", every: 700 * time.Millisecond, promises: history.Promises{"news": {Subscriptions: []string{"present", "away"}}},
		queues: []string{"news.eu: {keep_acked: 2s}"},
		setUp: func(ctx context.Context, u *user) error {
			if err := cmp.Or(u.subscribe(ctx, "present", "news.>"), u.subscribe(ctx, "away", "news.*")); err != nil {
				return err
			}
			u.read(durable("present", "news.>"), reader{from: "*.eu", subscription: "passer-by", options: []client.ConsumeOption{client.Topic()}})
			return nil
		},
		round: func(ctx context.Context, u *user) error {
			return u.burst(ctx, pick(u.dice, []string{"news.eu", "news.us"}), client.Topic())
		},
		windUp: func(_ context.Context, u *user) error {
			u.read(durable("away", "news.*"))
			return nil
		},
	}
}

// routes forward each message by its header, to a queue and on to a virtual topic with its queue and a wildcard.
func routes() feature {
	readers := []reader{
		{from: "ledger", subscription: "ledger"}, {from: "Sub.a.paid.card", subscription: "a"}, {from: "Sub.b.paid.>", subscription: "b"},
	}
	return feature{
		name: "routes", every: 700 * time.Millisecond, promises: history.Promises{"payments": {Subscriptions: []string{"ledger", "a", "b"}}},
		routes: []string{
			`payments: {from: payments, to: [ledger, "topic://paid.card"], where: "amount > 0"}`,
			`paid: {from: "topic://paid.>", to: "Sub.*.{topic}"}`,
		},
		setUp: func(ctx context.Context, u *user) error {
			if err := cmp.Or(u.visit(ctx, readers[1]), u.visit(ctx, readers[2])); err != nil {
				return err
			}
			u.read(readers[:2]...)
			return nil
		},
		round: func(ctx context.Context, u *user) error {
			return u.burst(ctx, "payments", client.Header("amount", "1"))
		},
		windUp: func(_ context.Context, u *user) error {
			u.read(readers[2])
			return nil
		},
	}
}

// purges moves to another queue after a purge that failed, which may yet take anything from its own.
func purges() feature {
	number := 0
	return feature{
		name: "purges", every: time.Second, windUp: reading("purged.*"),
		round: func(ctx context.Context, u *user) error {
			queue := fmt.Sprint("purged.", number)
			if err := u.burst(ctx, queue, client.Delay(pick(u.dice, []time.Duration{0, briefFault}))); err != nil || u.oneIn(2) {
				return err
			}
			asked := time.Now()
			err := u.do(ctx, http.MethodDelete, "/v1/queues/"+queue+"/messages", "")
			if u.Purged(queue, asked, err); err != nil {
				number++
			}
			return err
		},
	}
}

// policyChanges changes every queue at once, in ways that break no promise, and pauses one of its own.
func policyChanges() feature {
	const resume = "/v1/queues/paused/resume"
	return feature{
		name: "policy changes", every: time.Second, setUp: reading("paused"),
		round: func(ctx context.Context, u *user) error {
			change := fmt.Sprintf(`{"set": {"queues": {">": {"prefetch": %d, "ack_timeout": "%ds"}}}}`, pick(u.dice, []int{0, 1, 1000}), 1+u.dice.IntN(5))
			return cmp.Or(u.burst(ctx, "paused"), u.do(ctx, http.MethodPatch, "/v1/policy", change),
				u.do(ctx, http.MethodPost, pick(u.dice, []string{"/v1/queues/paused/pause", resume}), ""))
		},
		windUp: func(ctx context.Context, u *user) error { return u.do(ctx, http.MethodPost, resume, "") },
	}
}

// dyingConsumers hold messages that they never ack.
func dyingConsumers() feature {
	return feature{
		name: "dying consumers", every: 2 * time.Second, windUp: reading("held"),
		round: func(ctx context.Context, u *user) error {
			return cmp.Or(u.burst(ctx, "held"), u.dieHolding(ctx, "held", 1, briefFault))
		},
	}
}

// longDelay has a message wait for longer than any clock steps.
func longDelay() feature {
	return feature{
		name: "long delay",
		setUp: func(ctx context.Context, u *user) error {
			return u.do(ctx, http.MethodPost, "/v1/queues/later/messages?delay=720h", "")
		},
		windUp: func(ctx context.Context, u *user) error {
			var q admin.QueueInfo
			if err := u.get("/v1/queues/later", &q); err != nil {
				return err
			}
			if q.Delayed != 1 {
				return fmt.Errorf("a message that is due in a month is not waiting: %+v", q)
			}
			return u.do(ctx, http.MethodDelete, "/v1/queues/later", "")
		},
	}
}

var rateAlgorithms = []string{"token-bucket", "leaky-bucket", "sliding-window", "fixed-window"}

// counters spends quotas that refill too slowly to matter, through several clients at once, until a key is used up.
func counters() feature {
	f, rounds := feature{name: "quota counters", every: 400 * time.Millisecond}, 0
	for _, algorithm := range rateAlgorithms {
		burst := ""
		if algorithm == "leaky-bucket" {
			burst = fmt.Sprint(", burst: ", history.UnitsPerKey)
		}
		f.quotas = append(f.quotas, fmt.Sprintf("%s: {algorithm: %[1]s, rate: %d/365d, per: key%s}", algorithm, history.UnitsPerKey, burst))
	}
	f.round = func(ctx context.Context, u *user) error {
		turn := int(u.Seed%4) + rounds/(history.UnitsPerKey/2)
		quota, key := rateAlgorithms[turn%len(rateAlgorithms)], fmt.Sprint(turn)
		rounds++
		var calls sync.WaitGroup
		errs := make([]error, crew)
		for i, c := range u.load.clients {
			calls.Go(func() {
				asked := time.Now()
				grant, err := c.TryAcquire(ctx, quota, 1, client.QuotaKey(key))
				// A node's refusal counts what it has proposed. If it dies, that is never spent, so a grant may follow.
				if errs[i] = err; err == nil {
					u.Acquired(quota+" "+key, asked, grant, nil)
				} else if errors.Is(err, client.ErrQuotaExceeded) {
					u.count("quota calls refused", 1)
				}
			})
		}
		calls.Wait()
		return errors.Join(errs...)
	}
	return f
}

// waits joins the waitlists of quotas that refill quickly.
func waits() feature {
	f := feature{name: "quota waits", every: time.Second}
	for _, algorithm := range rateAlgorithms {
		f.quotas = append(f.quotas, fmt.Sprintf("quick-%s: {algorithm: %[1]s, rate: 1/200ms}", algorithm))
	}
	f.round = func(ctx context.Context, u *user) error {
		quota := "quick-" + pick(u.dice, rateAlgorithms)
		return cmp.Or(u.anyClient().Acquire(ctx, quota, 1), u.anyClient().Acquire(ctx, quota, 1, client.MaxWait(briefFault)))
	}
	return f
}

// permits holds a concurrency quota and a breaker. No permit may outlive its holder.
func permits() feature {
	hold := func(ctx context.Context, u *user, quotas string, n int64, result error) error {
		permit, err := u.anyClient().Hold(ctx, quotas, n, client.MaxWait(briefFault))
		if err == nil {
			time.Sleep(upTo(u.dice, briefFault))
			permit.Release(result)
		}
		return err
	}
	return feature{
		name: "permits", every: time.Second,
		quotas: []string{"pool: {algorithm: concurrency, limit: 2}", "fuse: {algorithm: breaker, min_calls: 2, open_for: 1s}"},
		round: func(ctx context.Context, u *user) error {
			return hold(ctx, u, "pool,fuse", 1, pick(u.dice, []error{nil, errFlaky}))
		},
		windUp: func(ctx context.Context, u *user) error { return hold(ctx, u, "pool", 2, nil) },
	}
}

// deliveryQuotas holds deliveries back by a rate, a concurrency quota and a breaker.
func deliveryQuotas() feature {
	return feature{
		name: "delivery quotas", every: time.Second,
		queues: []string{"paced: {delivery_quota: [pace, seats], breaker: {min_calls: 2, open_for: 200ms, per: key}}"},
		quotas: []string{"pace: {rate: 20/s, burst: 1, per: key}", "seats: {algorithm: concurrency, limit: 2}"},
		setUp: func(_ context.Context, u *user) error {
			u.read(reader{from: "paced", options: []client.ConsumeOption{client.Concurrency(4)}, handle: u.failing(4, errFlaky)})
			return nil
		},
		round: func(ctx context.Context, u *user) error { return u.burst(ctx, "paced") },
	}
}

func rations() feature {
	f := rationed("rationed", "{algorithm: sliding-window, rate: 3/365d, per: key}", 3)
	f.name, f.every = "delivery rations", 2*time.Second
	f.round = func(ctx context.Context, u *user) error { return u.burst(ctx, "rationed") }
	return f
}

// rationed gives a queue a delivery quota that allows each key so many deliveries, until it is raised at the end.
func rationed(queue, quota string, perKey int) feature {
	var mu sync.Mutex
	delivered, raised := map[string]int{}, false
	return feature{
		queues: []string{fmt.Sprintf("%s: {delivery_quota: [%[1]s]}", queue)}, quotas: []string{queue + ": " + quota},
		setUp: func(_ context.Context, u *user) error {
			u.read(reader{from: queue, handle: func(m *client.Message, d *history.Delivery) error {
				mu.Lock()
				defer mu.Unlock()
				if delivered[m.Key]++; delivered[m.Key] > perKey && !raised {
					u.Notice(history.OverAdmitted, "delivery %d of %s, at %v", delivered[m.Key], m.Key, time.Now())
				}
				return u.ack(m, d)
			}})
			return nil
		},
		windUp: func(ctx context.Context, u *user) error {
			mu.Lock()
			raised = true
			mu.Unlock()
			return u.do(ctx, http.MethodPatch, "/v1/policy", fmt.Sprintf(`{"set": {"quotas": {%q: {"rate": "100000000/s"}}}}`, queue))
		},
	}
}
