package queue

import (
	"cmp"
	"slices"

	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/sat"
)

// A message of a group waits in the group's lane, which keeps its order, and yet quotas and breakers may charge it to
// another key: its account. Thousands of lanes can then wait for one counter. With a timer each, all would wake for
// every token. So they stand in a holdup, which lets one out for each turn of the queue.

// maxHoldups bounds those of a backlog, which are part of its record. Lanes of further accounts wait on timers.
const maxHoldups = 128

// ChargedTo is the key by which quotas and breakers count a message that has this key.
func (r *Ref) ChargedTo(key Key) Key { return cmp.Or(r.Account, key) }

// holdup is the lanes whose first messages wait for one account.
type holdup struct {
	account Key
	// until is zero once they may ask again.
	until sat.Time
	keys  list[Key, *Key]
}

func (h *holdup) Code(c *codec.Coder) {
	h.account.Code(c)
	h.until.Code(c)
	h.keys.Code(c)
}

func (b *Backlog) holdupOf(account Key) int {
	return slices.IndexFunc(b.holdups, func(h holdup) bool { return h.account == account })
}

// holdUp has a lane wait for an account. Selective consumers go past the rotation, and heed only timers.
func (q *Queue) holdUp(env *Env, h head, account Key, until sat.Time) {
	b := q.backlog
	at := b.holdupOf(account)
	if len(q.roster.selective) > 0 || at < 0 && len(b.holdups) == maxHoldups {
		b.throttle(env, h, until)
		return
	}
	if at < 0 {
		at, b.holdups = len(b.holdups), append(b.holdups, holdup{account: account})
	}
	h.lane.heldUp, b.holdups[at].until = true, until
	b.holdups[at].keys.push(env.Host, env.KeyPages, h.key)
}

// endHoldups lets the lanes ask again whose time has come.
func (b *Backlog) endHoldups(now sat.Time) {
	for i := range b.holdups {
		if h := &b.holdups[i]; h.until.DueBy(now) {
			h.until = sat.Time{}
		}
	}
}

// relieve follows the return of an account's permit.
func (b *Backlog) relieve(account Key) {
	if at := b.holdupOf(account); at >= 0 {
		b.holdups[at].until = sat.Time{}
	}
}

// heldUpUntil is when the first holdup ends, if any has yet to.
func (b *Backlog) heldUpUntil() (first sat.Time) {
	for i := range b.holdups {
		first = sat.Earliest(first, b.holdups[i].until)
	}
	return first
}

// letOut returns to the rotation one lane that may ask again, and reports whether it did. Accounts take turns.
func (b *Backlog) letOut(env *Env) bool {
	at := slices.IndexFunc(b.holdups, func(h holdup) bool { return h.until.IsZero() })
	if at < 0 || !env.Step() {
		return false
	}
	h := b.holdups[at]
	key := h.keys.pop(env.KeyPages)
	if b.holdups = slices.Delete(b.holdups, at, at+1); !h.keys.empty() {
		b.holdups = append(b.holdups, h)
	}
	lane := b.lane(env, key)
	lane.heldUp = false
	b.settleLane(env, key, lane)
	return true
}

// heldUpUntil is when a lane's holdup ends, if it is in one and that has yet to.
func (v View) heldUpUntil(lane *Lane) (until sat.Time) {
	for i := 0; lane.heldUp && i < len(lane.fifos); i++ {
		if refs := &lane.fifos[i].refs; !refs.empty() {
			if at := v.q.backlog.holdupOf(refs.head().Account); at >= 0 {
				until = sat.Earliest(until, v.q.backlog.holdups[at].until)
			}
		}
	}
	return until
}
