package fsm_test

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/queue"
)

// throng is so many of something that no one entry may deal with them all.
type throng struct {
	name string
	size int
	// gather builds it on the first node, and returns the commands of which any sets long work going.
	gather func(w *world, n int) []fsm.Command
}

var throngs = []throng{
	{"leases", 30_000, func(w *world, n int) []fsm.Command {
		w.usePolicy(pick(w, `{}`, `queues: {a: {ordered: true}}`, `queues: {a: {breaker: {per: key}}}`,
			`{queues: {a: {delivery_quota: slots}}, quotas: {slots: {algorithm: concurrency, limit: 1000000, per: key}}}`))
		w.flood(n, pick(w, 1, 100, n), message.Message{To: "a", TTL: pick(w, 0, time.Hour)})
		s := w.consume("a", n)
		s.Traits.Sticky = w.oneIn(2)
		w.run(w.owners[0], s)
		w.catchUp()
		return among[fsm.Command](&fsm.Detach{Consumer: s.Consumer, Died: w.oneIn(2), Seen: pick(w, 0, uint64(n/2), math.MaxUint64)})
	}},
	{"timers", 20_000, func(w *world, n int) []fsm.Command {
		m := pick(w, message.Message{To: "a", Delay: time.Minute}, message.Message{To: "a", TTL: time.Minute}, message.Message{To: "a", DedupID: "id"})
		w.flood(n, pick(w, 1, n), m)
		w.pass(time.Hour)
		return among[fsm.Command](w.consume("a", 100), &fsm.Manage{Queue: "a.dead", Action: fsm.Redrive, Limit: math.MaxInt64})
	}},
	{"subscriptions", 1500, func(w *world, n int) []fsm.Command {
		source := pick(w, "t.x", "t.>", "t.x,own.%[1]d", "*.x,t.*,%[1]d.>")
		kind, window := pick(w, queue.Durable, queue.Subscriber), pick(w, 0, 2)
		w.each(n, func(i int) fsm.Command {
			s := w.consume(destination.Name(fmt.Sprintf("s%[1]d@"+source, i)), window)
			s.Kind = kind
			return s
		})
		return among[fsm.Command](w.transaction(0, 15, pick(w, 1, 15), message.Message{To: "t.x", Topic: true, TTL: pick(w, 0, time.Minute)}))
	}},
	{"queues", 3000, func(w *world, n int) []fsm.Command {
		var file strings.Builder
		fmt.Fprintf(&file, "quotas: {rate: %s}\nqueues:\n  \"q.>\": {delivery_quota: rate}\n",
			pick(w, `{rate: 100/s}`, `{rate: 100/s, per: key}`, `{algorithm: concurrency, limit: 10}`))
		for i := range 900 {
			fmt.Fprintf(&file, "  \"q.%d.*\": {prefetch: %[1]d}\n", i)
		}
		w.usePolicy(file.String())
		name := func(i int) destination.Name { return destination.Name(fmt.Sprint("q.", i, ".x")) }
		w.each(n, func(i int) fsm.Command { return w.transaction(0, 2, 2, message.Message{To: name(i), TTL: time.Hour}) })
		w.each(n, func(i int) fsm.Command { return w.consume(name(i), 1) })
		w.pass(pick(w, 0, time.Minute, 2*time.Hour))
		return among(w.change(w.quotaChange("rate")), fsm.Command(setPolicy(w, `queues: {">": {ordered: true}}`)))
	}},
	{"consumers", 5000, func(w *world, n int) []fsm.Command {
		traits := queue.Traits{Exclusive: w.oneIn(4), Sticky: w.oneIn(2), Selective: w.oneIn(4)}
		w.each(n, func(int) fsm.Command {
			s := w.consume("a", 2)
			s.Traits = traits
			return s
		})
		w.flood(2*n, pick(w, 1, n), message.Message{To: "a"})
		return among[fsm.Command](&fsm.Manage{Queue: "a", Action: fsm.Delete})
	}},
	{"callers", 10_000, func(w *world, n int) []fsm.Command {
		w.usePolicy(fmt.Sprintf("quotas: {slots: {max_waiting: 1000000, per: key, %s}}",
			pick(w, "rate: 1/s", "algorithm: concurrency, limit: 1", fmt.Sprint("algorithm: concurrency, limit: ", n/2))))
		keys, detached := pick(w, 1, n/2), w.oneIn(2)
		w.each(n, func(i int) fsm.Command {
			return &fsm.Acquire{Quotas: among("slots"), Key: fmt.Sprint(i % keys), User: "ann", N: 1, Patience: time.Hour, Detached: detached}
		})
		w.pass(pick(w, 0, 2*time.Minute))
		return among(w.change(policy.Change{DeleteQuotas: among("slots")}), w.change(w.quotaChange("slots")))
	}},
	{"wide callers", 600, func(w *world, n int) []fsm.Command {
		var quotas, entries []string
		for i := range mostQuotas {
			quotas, entries = append(quotas, fmt.Sprint("q", i)), append(entries, fmt.Sprintf("q%d: {rate: 1000/h, per: key, plans: {pro: {}}}", i))
		}
		w.run(w.owners[0], &fsm.RaiseLevel{Level: codec.Latest})
		w.usePolicy(fmt.Sprintf("quotas: {slots: {rate: 1/h, burst: %d}, %s}", n/2, strings.Join(entries, ", ")))
		quotas[0] = "slots"
		w.each(n, func(i int) fsm.Command {
			return &fsm.Acquire{Quotas: quotas, Key: fmt.Sprint(i), User: "ann", N: 1, Patience: time.Hour, Reserve: true}
		})
		w.each(len(w.permits), func(i int) fsm.Command {
			return &fsm.Release{Permit: w.permits[i], User: "ann", Costs: among(account.Cost{N: 2})}
		})
		assign := new(fsm.Assign)
		for i := range w.view().MaxAssignments() {
			assign.Assignments = append(assign.Assignments, account.Assignment{Key: fmt.Sprint(i), Plan: "pro"})
		}
		w.run(w.owners[0], assign)
		return among[fsm.Command](&fsm.ResetQuota{Quota: "slots"})
	}},
	{"retries", 6000, func(w *world, n int) []fsm.Command {
		w.usePolicy(`{queues: {"o.*": {retry_queue: a, backoff: 1ms, delivery_quota: rate}}, quotas: {rate: {rate: 1/h, burst: 1000000}}}`)
		origins := pick(w, 1, 3)
		for i := range origins {
			name := destination.Name(fmt.Sprint("o.", i))
			w.flood(n/origins, pick(w, 1, n), message.Message{To: name})
			s := w.consume(name, n)
			w.run(w.owners[0], s)
			w.catchUp()
			tags := w.leased[queue.ConsumerID{Owner: w.owners[0], Number: s.Consumer}]
			w.run(w.owners[0], &fsm.Settle{Consumer: s.Consumer, Tags: tags, Ending: queue.Ending{Verdict: queue.Failed}})
		}
		w.run(w.owners[0], w.change(policy.Change{Set: policy.Document{Quotas: map[string]policy.Quota{"rate": {Allowance: policy.Allowance{Burst: new(int64(1))}}}}}))
		w.pass(time.Minute)
		return among[fsm.Command](w.consume("a", 100))
	}},
	{"temporaries", 3000, func(w *world, n int) []fsm.Command {
		sessions := pick(w, 1, n)
		w.each(n, func(i int) fsm.Command {
			to := destination.Destination{Name: destination.Temporary(fmt.Sprint(i)), Topic: i%4 == 3}
			return &fsm.Register{Session: uint64(1 + i%sessions), Ephemeral: fsm.Temporary(to)}
		})
		w.each(n/2, func(i int) fsm.Command {
			return w.transaction(0, 1, 1, message.Message{To: destination.Temporary(fmt.Sprint(2 * i))})
		})
		return among[fsm.Command](&fsm.Unregister{Session: 1})
	}},
}

// gather builds a throng, sets its work going, and strikes in the midst of that.
func (w *world) gather(t throng) {
	w.audited = math.MaxInt32
	n := t.size
	if *fullSize {
		n *= 5
	}
	starters := t.gather(w, n)
	if w.oneIn(2) {
		w.run(w.owners[1], &fsm.RaiseLevel{Level: codec.Latest})
	}
	if !w.oneIn(4) {
		w.run(w.owners[0], pick(w, starters...))
	}
	for range 3 {
		switch w.IntN(6) {
		case 0, 1:
			w.apply(w.endNode(0), 0)
		case 2:
			w.run(w.owners[1], &fsm.Manage{Queue: pick(w, w.queues[0], w.queues[len(w.queues)-1]), Action: pick(w, fsm.Purge, fsm.Delete)})
		case 3:
			w.run(w.owners[1], &fsm.RaiseLevel{Level: codec.Latest})
		default:
			w.run(w.owners[0], w.command(w.owners[0]))
		}
		if w.oneIn(2) {
			w.restored.restore()
		}
	}
}

func (w *world) usePolicy(file string) { w.run(w.owners[0], setPolicy(w, file)) }

// each runs n commands, and then all the work that they leave.
func (w *world) each(n int, command func(i int) fsm.Command) {
	commands := make([]fsm.Command, n)
	for i := range commands {
		commands[i] = command(i)
	}
	w.runAll(w.owners[0], commands)
	w.catchUp()
	if s, is := commands[n-1].(*fsm.Subscribe); is {
		w.queues = append(w.queues, s.Queue)
	}
}

func (w *world) consume(name destination.Name, window int) *fsm.Subscribe {
	return &fsm.Subscribe{Consumer: w.newConsumer(w.owners[0]).Number, Queue: name, Credit: credit(window)}
}

// transaction has the messages from first up to end, spread over so many keys.
func (w *world) transaction(first, end, keys int, m message.Message) *fsm.Publish {
	p := new(fsm.Publish)
	for i := first; i < end; i++ {
		if m.Key = fmt.Sprint(i % keys); m.DedupID != "" {
			m.DedupID = fmt.Sprint(i)
		}
		p.Messages = append(p.Messages, logged(m))
	}
	return p
}

// flood publishes in the largest transactions that a node accepts.
func (w *world) flood(n, keys int, m message.Message) {
	const largest = 10_000
	for first := 0; first < n; first += largest {
		w.run(w.owners[0], w.transaction(first, min(first+largest, n), keys, m))
	}
	w.catchUp()
}
