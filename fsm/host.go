package fsm

import (
	"slices"

	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/limits"
	"github.com/sluicemq/sluice/queue"
)

// host is the machine as its queues and its accounts see it.
type host struct{ m *Machine }

func (h host) Now() sat.Time { return h.m.root.now() }

func (h host) Stepwise() bool { return h.m.env.Stepwise() }

// Step is for waiters and permits, which cost nothing below the level Stepwise.
func (h host) Step() bool { return !h.Stepwise() || h.m.env.Step() }

func (h host) Spend(steps int) { h.m.env.Spend(steps) }

func (h host) Revision() uint64 { return h.m.root.policyVersion }

func (h host) NewID() uint64 {
	h.m.root.lastID++
	return h.m.root.lastID
}

func (h host) PolicyOf(name destination.Name) *queue.Policy {
	return h.m.queues.route(destination.Destination{Name: name}).Policy
}

func (h host) BytesOf(name destination.Name) sat.Size {
	if q := h.m.queues.peek(name); q != nil {
		return q.Bytes().Plus(h.m.feeds.owedTo(q).Bytes).Plus(h.m.branches.heldIn(name))
	}
	return h.m.branches.heldIn(name)
}

func (h host) BytesOfKey(name destination.Name, key queue.Key) sat.Size {
	held := h.m.branches.held[account.KeyID(name, string(key))]
	if q := h.m.queues.peek(name); q != nil {
		return q.View(h.m.env).KeyBytes(key).Plus(held)
	}
	return held
}

func (h host) OwedBy(topic destination.Name) (copies int64, feeds int) {
	return h.m.feeds.owedBy(topic)
}

func (h host) ExpireCounterAt(e *account.Expiry, due sat.Time, id account.CounterID) {
	h.m.chores.move(e, due, &chore{kind: expireCounter, id: id}, h.m.root.level)
}

func (h host) ExpirePermitAt(e *account.Expiry, due sat.Time, id uint64) {
	h.m.chores.move(e, due, &chore{kind: expirePermit, permit: id}, h.m.root.level)
}

func (h host) Charged(id account.CounterID) { h.m.effects.Charges = append(h.m.effects.Charges, id) }

func (h host) Answer(to account.Caller, grant *account.Grant, refused *refusal.Error) {
	h.m.effects.answer(Answer{To: Address(to), Outcome: Outcome{Refusal: refused}, Grant: grant})
}

func (h host) Admit(from, origin queue.Terms, key queue.Key, size sat.Size) ([]queue.Permit, *queue.Wait) {
	return h.m.accounts.Quotas.ChargeDelivery(from, origin, string(key), size)
}

func (h host) Return(permits []queue.Permit, outcome limits.Outcome) {
	h.m.accounts.Quotas.Return(permits, outcome)
}

func (h host) Deliver(c *queue.Consumer, lease *queue.Lease) {
	h.m.queues.consumers.Edit(c.ID)
	h.m.effects.Deliveries = append(h.m.effects.Deliveries, Delivery{Consumer: c.ID, Tag: lease.Tag, Key: lease.Key, Ref: lease.Ref})
}

func (h host) Touch(c *queue.Consumer) { h.m.queues.consumers.Edit(c.ID) }

// Move needs no room: the message is already paid for, and refusing would strand it.
func (h host) Move(to destination.Name, key queue.Key, ref queue.Ref, at sat.Time) {
	m := h.m
	if to.IsSubscription() && m.queues.peek(to) == nil {
		to = to.Base() // the subscription is gone; do not bring it back to life
	}
	if m.ephemerals.check(destination.Destination{Name: to}) != nil {
		m.messages.free(ref, 1) // it goes the way of all else that was in that queue
		return
	}
	m.store.Retain(refWeight)
	m.queues.add(to, key, ref, at)
}

func (h host) Free(ref queue.Ref) { h.m.messages.free(ref, 1) }

func (h host) ExpireInto(ref queue.Ref, to destination.Name) bool {
	return h.m.messages.expireInto(&ref, to)
}

func (h host) Keep(ref queue.Ref) { h.m.messages.keep(ref) }

func (h host) Forget(ref queue.Ref) { h.m.messages.forget(ref) }

func (h host) Revive(ref queue.Ref) { h.m.messages.revive(ref) }

func (h host) Crowded() bool { return h.m.accounts.Meters.Crowded() }

func (h host) Report(q *queue.Queue, held queue.Held) {
	h.m.effects.Shifts = append(h.m.effects.Shifts, Shift{q.Name, held})
}

func (h host) Fallback(number uint8) destination.Name {
	if number == 0 {
		return ""
	}
	return h.m.root.fallbacks[number-1]
}

func (h host) Announce(q *queue.Queue, key queue.Key, ref queue.Ref) {
	h.m.effects.Arrivals = append(h.m.effects.Arrivals, Arrival{q.Name, key, ref})
}

func (h host) Prompt(c *queue.Consumer, afresh bool) {
	h.m.queues.consumers.Edit(c.ID)
	prompts, prompt := h.m.effects.Prompts, Prompt{c.ID, afresh}
	if !slices.Contains(prompts[max(len(prompts)-1, 0):], prompt) {
		h.m.effects.Prompts = append(h.m.effects.Prompts, prompt)
	}
}
