package history

import (
	"errors"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/sluicemq/sluice/client"
)

// UnitsPerKey is what a quota must allow each key, with no refill, for its calls to be checked.
const UnitsPerKey = 20

// acquire is a call for one unit of a key's quota that was granted or refused.
type acquire struct {
	key         string
	asked, told time.Time
	granted     bool
	remaining   int64
	// resent says that it was answered from a receipt, which does not show what remains.
	resent bool
}

// Acquired enters the answer to a try for one unit. key names the quota too, if there are several.
func (h *History) Acquired(key string, asked time.Time, grant client.Grant, err error) {
	if err == nil || errors.Is(err, client.ErrQuotaExceeded) {
		a := acquire{key: key, asked: asked, told: time.Now(), granted: err == nil, resent: grant.Limit == 0, remaining: grant.Remaining}
		h.record(func() { h.acquires = append(h.acquires, a) })
	}
}

// counter is a quota that never refills; its state is what remains. A grant whose answer was
// lost may stay charged, so an answer may show less than the last one left, but never more.
var counter = porcupine.Model{
	Init: func() any { return int64(UnitsPerKey) },
	Step: func(state, input, _ any) (bool, any) {
		a := input.(acquire)
		if !a.granted {
			return true, int64(0)
		}
		if a.resent { // it must have taken a unit all the same
			a.remaining = state.(int64) - 1
		}
		return 0 <= a.remaining && a.remaining < state.(int64), a.remaining
	},
}

func (h *History) checkQuota(found Findings) {
	byKey, origin := map[string][]porcupine.Operation{}, time.Now()
	for _, a := range h.acquires {
		byKey[a.key] = append(byKey[a.key], porcupine.Operation{
			Input: a, Call: int64(a.asked.Sub(origin)), Return: int64(a.told.Sub(origin)),
		})
	}
	for key, operations := range byKey {
		if !porcupine.CheckOperations(counter, operations) {
			found.add(OverAdmitted, "key %s: %+v", key, operations)
		}
	}
}
