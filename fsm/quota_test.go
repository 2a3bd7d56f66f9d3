package fsm_test

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/queue"
)

func latestWorld(tr *trial) *world {
	tr.run(1, &fsm.RaiseLevel{Level: codec.Latest})
	return newWorld(tr)
}

// TestNoLogOfQuotaCallsStopsOrStallsTheMachine keeps to quotas, whose states a mix of all commands seldom reaches.
func TestNoLogOfQuotaCallsStopsOrStallsTheMachine(t *testing.T) {
	forSeeds(t, testkit.Size(5, 15), func(tr *trial) {
		w := latestWorld(tr)
		w.mix = nil
		for _, g := range []generator{
			{20, (*world).acquire}, {8, (*world).release}, {3, (*world).withdraw}, {2, (*world).resetQuota}, {3, (*world).assign},
			{pick(w, 0, 2), func(w *world, _ uint64) fsm.Command { return w.change(w.quotaChange(pick(w, quotaNames...))) }},
			{pick(w, 0, 1), func(w *world, _ uint64) fsm.Command { return setPolicy(w, pick(w, quotaPolicies...)) }},
		} {
			w.mix = append(w.mix, slices.Repeat(among(g), g.weight)...)
		}
		w.usePolicy(pick(w, quotaPolicies...))
		w.wander(100)
		w.finish()
	})
}

// waiters follows those who wait for quotas.
type waiters struct {
	// asked has what each asks for, by its ticket, until it is answered.
	asked map[uint64]string
	// served has for each kind of request the last ticket that was granted.
	served map[string]uint64
}

func (ws *waiters) answer(a fsm.Answer) error {
	request, waits := ws.asked[a.To.Ticket]
	if delete(ws.asked, a.To.Ticket); !waits || a.Refusal != nil {
		return nil
	}
	if later := ws.served[request]; later > a.To.Ticket {
		return fmt.Errorf("caller %d was served before caller %d, and both ask for %s", later, a.To.Ticket, request)
	}
	ws.served[request] = a.To.Ticket
	return nil
}

// TestEveryWaiterIsServedInItsTurn changes no rule at the end, which would wake those whom nothing else does.
func TestEveryWaiterIsServedInItsTurn(t *testing.T) {
	forSeeds(t, testkit.Size(5, 20), func(tr *trial) {
		w, ws := latestWorld(tr), waiters{map[uint64]string{}, map[string]uint64{}}
		w.audited, w.rarity = 50, math.MaxInt32
		tr.observe = func(effects *fsm.Effects) {
			for _, a := range effects.Answers {
				w.must(ws.answer(a))
			}
			w.observe(effects)
		}
		rule := func() string {
			return pick(w, "rate: 3/s", "rate: 3/20s", "algorithm: sliding-window, rate: 3/s", "algorithm: fixed-window, rate: 3/s",
				"algorithm: concurrency, limit: 3", "rate: 3/s, warm_up: 5s", "rate: 3/s, overdraft: true") + pick(w, "", ", per: key")
		}
		w.usePolicy(fmt.Sprintf("quotas: {rate: {%s}, keyed: {%s}, slots: {%s}}", rule(), rule(), rule()))
		kinds := make([]*fsm.Acquire, 6)
		for i := range kinds {
			kinds[i] = &fsm.Acquire{User: "ann", Patience: year}
			for _, j := range w.Perm(len(quotaNames))[:1+w.IntN(len(quotaNames))] {
				kinds[i].Quotas, kinds[i].Parts = append(kinds[i].Quotas, quotaNames[j]), append(kinds[i].Parts, account.Part{Key: pick(w, "1", "2"), N: w.Int64N(4)})
			}
		}
		releaseOne := func() {
			i := w.IntN(len(w.permits))
			permit := w.permits[i]
			w.permits = slices.Delete(w.permits, i, i+1)
			w.run(1, &fsm.Release{Permit: permit, User: "ann"})
		}
		for range 150 {
			switch w.pass(pick(w, 0, 0, 30*time.Millisecond, 700*time.Millisecond)); {
			case w.oneIn(10):
				w.run(1, w.withdraw(1))
			case len(w.permits) > 0 && w.oneIn(2):
				releaseOne()
			default:
				a := pick(w, kinds...)
				ws.asked[w.tickets+1] = fmt.Sprint(a.Quotas, a.Parts)
				w.run(1, a)
			}
		}
		w.must(endsInTime(func() bool {
			if len(w.permits) > 0 {
				releaseOne()
				return false
			}
			return !w.tick()
		}))
		if len(ws.asked) > 0 {
			w.Fatalf("nothing is held or due, and these callers still wait: %v", ws.asked)
		}
		w.finish()
	})
}

// starts has the times at which the messages of one origin and key were delivered.
type starts []int64

func (s starts) within(count int, span time.Duration) error {
	if last := len(s) - 1; last >= count && s[last]-s[last-count] < int64(span) {
		return fmt.Errorf("%d deliveries began within %s, where %d may in %s", count+1, time.Duration(s[last]-s[last-count]), count, span)
	}
	return nil
}

// TestRetriesKeepToTheQuotasOfTheirOrigins has one or several queues share a retry queue, whose messages all end well.
func TestRetriesKeepToTheQuotasOfTheirOrigins(t *testing.T) {
	forSeeds(t, testkit.Size(5, 15), func(tr *trial) {
		const allowed = 2
		w, origins := latestWorld(tr), among[destination.Name]("o1", "o2", "o3")[:pick(tr, 1, 2, 3)]
		span, per := pick(w, time.Second, time.Minute), pick(w, "none", "key")
		quota := fmt.Sprintf("{algorithm: sliding-window, rate: %d/%s, per: %s}", allowed, span, per)
		w.usePolicy(fmt.Sprintf(`{quotas: {o1: %s, o2: %[1]s, o3: %[1]s}, queues: {o1: {delivery_quota: o1}, o2: {delivery_quota: o2}, o3: {delivery_quota: o3},
			again: {breaker: off}, ">": {retry_queue: again, max_attempts: 0, backoff: 10ms, max_backoff: 1s, ack_timeout: 0, breaker: %s}}}`,
			quota, pick(w, "off", "{min_calls: 2, open_for: 10s, probes: 1}", "{min_calls: 1, open_for: 3s, per: key}")))
		w.audited = 50
		seen, counterOf := map[string]starts{}, map[uint64]string{}
		tr.observe = func(effects *fsm.Effects) {
			for _, d := range effects.Deliveries {
				if counterOf[d.Ref.ID] == "" {
					counterOf[d.Ref.ID] = string(w.steady.read(queue.Held{Ref: d.Ref}).Body)
				}
				counter := counterOf[d.Ref.ID]
				seen[counter] = append(seen[counter], w.now)
				w.must(seen[counter].within(allowed, span))
			}
			w.observe(effects)
		}
		for _, name := range slices.Concat(origins, among[destination.Name]("again")) {
			w.run(1, w.consume(name, 3))
		}
		settle := func(verdict queue.Verdict) (some bool) {
			for _, id := range w.consumers {
				if tags := w.leased[id]; len(tags) > 0 {
					w.leased[id], some = nil, true
					w.run(1, &fsm.Settle{Consumer: id.Number, Tags: tags, Credit: credit(3), Ending: queue.Ending{Verdict: verdict}})
				}
			}
			return some
		}
		for range 60 {
			if w.pass(pick(w, 0, span/10, span)); w.oneIn(2) {
				m := message.Message{To: pick(w, origins...), Key: pick(w, "", "1", "2")}
				if m.Body = []byte(m.To); per == "key" {
					m.Body = append(m.Body, m.Key...)
				}
				w.run(1, &fsm.Publish{Messages: among(logged(m))})
			}
			w.catchUp()
			settle(pick(w, queue.Failed, queue.Failed, queue.Done))
		}
		w.must(endsInTime(func() bool { return !settle(queue.Done) && !w.tick() }))
		for q := range w.view().Queues() {
			if q.Ready+q.Delayed > 0 {
				w.Fatalf("nothing is due, and %s holds %d messages back", q.Name, q.Ready+q.Delayed)
			}
		}
		tr.observe = w.observe
		w.finish()
	})
}
