package fsm_test

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/limits"
)

// These are the generators of what a quota's callers and operators do.

// mostQuotas is how many a node lets one request name.
const mostQuotas = 64

func (w *world) quotaKey() string { return value(w, among("", "1", "1", "2", "ann"), longestKey) }

func (w *world) cost(usual ...int64) int64 { return value(w, usual, 1<<20, limits.MaxCount) }

func (w *world) acquire(uint64) fsm.Command {
	a := &fsm.Acquire{Key: w.quotaKey(), User: w.user(), N: w.cost(1, 1, 2), Patience: w.delay(0, time.Minute), Detached: w.oneIn(2), Reserve: w.oneIn(3)}
	for _, i := range w.Perm(len(quotaNames))[:pick(w, 1, 1, 2, 3)] {
		a.Quotas = append(a.Quotas, quotaNames[i])
	}
	if w.oneIn(2) {
		a.Call = account.Call{Client: pick[uint64](w, 1, 2), Seq: value(w, among[uint64](1, 2, 3, 5000), math.MaxUint64), Resent: w.oneIn(2)}
	}
	if w.oneIn(2) {
		return a
	}
	a.Key, a.N = "", 0
	for range a.Quotas {
		a.Parts = append(a.Parts, account.Part{Key: w.quotaKey(), N: w.cost(0, 1, 1, 2, 7)})
	}
	for i := range value(w, among(0, 0, 1), mostQuotas-len(a.Quotas)) {
		a.Quotas, a.Parts = append(a.Quotas, pick(w, quotaNames...)), append(a.Parts, account.Part{Key: fmt.Sprint("more", i), N: 1})
	}
	return a
}

func (w *world) withdraw(uint64) fsm.Command {
	return &fsm.Withdraw{Ticket: w.tickets - min(w.tickets, pick[uint64](w, 0, 1, 2, 5))}
}

func (w *world) release(uint64) fsm.Command {
	r := &fsm.Release{
		Permit: pick(w, append(w.permits[max(len(w.permits)-5, 0):], 0)...), User: w.user(),
		Result: pick(w, limits.Succeeded, limits.Failed, limits.Abandoned),
	}
	for _, quota := range pick(w, nil, among(""), among(""), among(pick(w, quotaNames...)), among("", "keyed")) {
		r.Costs = append(r.Costs, account.Cost{Quota: quota, N: w.cost(0, 1, 3)})
	}
	return r
}

func (w *world) resetQuota(uint64) fsm.Command {
	return &fsm.ResetQuota{Quota: pick(w, quotaNames...), Key: pick(w, "", w.quotaKey())}
}

func (w *world) assign(uint64) fsm.Command {
	a := &fsm.Assign{Imported: w.oneIn(2)}
	for range pick(w, 1, 1, 3) {
		a.Assignments = append(a.Assignments, account.Assignment{Key: value(w, among("1", "2", "ann"), longestKey), Plan: pick(w, "", pick(w, planNames...), "pro")})
	}
	for i := range value(w, among(0), w.view().MaxAssignments()-len(a.Assignments)) {
		a.Assignments = append(a.Assignments, account.Assignment{Key: fmt.Sprint(i), Plan: a.Assignments[0].Plan})
	}
	return a
}

// emptyPlans takes every key off its plan, and wants as many listed as are counted.
func (w *world) emptyPlans(owner uint64) {
	for _, size := range w.view().Accounts().PlanSizes() {
		var keys []string
		w.steady.look(func(v fsm.View) { keys, _ = v.Accounts().PlanKeys(size.Plan, "", int(size.Keys)+10_000) })
		if int64(len(keys)) != size.Keys {
			w.Fatalf("plan %q counts %d keys, and lists %d", size.Plan, size.Keys, len(keys))
		}
		for some := range slices.Chunk(keys, w.view().MaxAssignments()) {
			off := new(fsm.Assign)
			for _, key := range some {
				off.Assignments = append(off.Assignments, account.Assignment{Key: key})
			}
			w.run(owner, off)
		}
	}
}
