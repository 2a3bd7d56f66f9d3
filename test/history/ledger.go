package history

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/sluicemq/sluice/client"
)

// A ledger's state is a value, so that the search can compare and remember it. These are its bounds.
const maxCounters, maxPermits = 3, 64

// Unlimited is the limit of a plan that has none.
const Unlimited = math.MaxInt64

// Counter is one key of a quota that time does not refill.
type Counter struct {
	Quota string
	// Limits is by plan. A key on no plan, or on one that is missing here, has that of "".
	Limits    map[string]int64
	Overdraft bool
	// WarmsUp says that a first grant costs three times its units, and makes the bucket warm.
	WarmsUp bool
	// Adaptive says that it counts permits, under a limit that may be lower than Limits has it.
	Adaptive bool
	// Monthly says that its month has less than a day to go as the history begins, and that the next does not end.
	Monthly bool
}

// Ledger has the calls on a few counters that nobody else uses. No call may be repeated unseen, so the model is
// exact: a grant must show what the calls before it leave, neither more nor less. Only a refusal may be out of date.
type Ledger struct {
	history           *History
	name              string
	counters          []Counter
	calls             []porcupine.Operation
	permits, refusals int
}

// Amounts is by the name of a quota.
type Amounts map[string]int64

// Grant is the answer to a request that was granted, as the HTTP API gives it.
type Grant struct {
	Quota            string
	Limit, Remaining int64
	ResetMS          int64 `json:"reset_ms"`
	Permit           uint64
}

// Permit is what a grant reserved or holds.
type Permit struct {
	number int
	costs  Amounts
}

// NewLedger begins one whose counters have spent nothing, and whose key is on no plan.
func (h *History) NewLedger(name string, counters ...Counter) *Ledger {
	l := &Ledger{history: h, name: name, counters: counters}
	h.record(func() { h.ledgers = append(h.ledgers, l) })
	if slices.ContainsFunc(counters, func(c Counter) bool { return c.Monthly }) {
		l.enter(time.Now(), monthEnds{}, errors.New("nobody sees when"))
	}
	return l
}

// enter lets a call that failed take effect at any later time, which includes after all others.
func (l *Ledger) enter(asked time.Time, c call, err error) {
	op := porcupine.Operation{Input: c, Call: asked.UnixNano(), Return: time.Now().UnixNano()}
	if err != nil {
		op.Return = math.MaxInt64
	}
	l.history.record(func() { l.calls = append(l.calls, op) })
}

// Full reports whether it is time for another. Each call with no answer doubles the search.
func (l *Ledger) Full() (full bool) {
	const mostCalls, mostUnanswered = 48, 6
	l.history.record(func() {
		answered := slices.DeleteFunc(slices.Clone(l.calls), func(op porcupine.Operation) bool { return op.Return == math.MaxInt64 })
		full = len(l.calls)+l.refusals >= mostCalls || len(l.calls)-len(answered) >= mostUnanswered
	})
	return full
}

// Acquired enters the answer to a request. A cost of 0 asks whether anything is left.
func (l *Ledger) Acquired(asked time.Time, costs Amounts, grant Grant, err error) (p Permit) {
	if errors.Is(err, client.ErrQuotaExceeded) { // if it charged anything, the next grant shows that
		l.history.record(func() { l.refusals++ })
		return p
	}
	l.history.record(func() { p, l.permits = Permit{l.permits, costs}, l.permits+1 })
	l.enter(asked, request{p, err == nil, grant}, err)
	if err != nil && slices.ContainsFunc(l.counters, func(c Counter) bool { return c.Adaptive }) {
		l.enter(asked, release{permit: p}, err) // a node gives back a permit whose caller has gone
	}
	return p
}

// Released enters the answer to a release, with the real costs of a reservation. Each try must give the same.
func (l *Ledger) Released(asked time.Time, p Permit, used Amounts, err error) {
	if !errors.Is(err, client.ErrLeaseExpired) {
		l.enter(asked, release{p, used}, err)
	}
}

// WasReset enters the answer to a reset of a counter that has no permits out.
func (l *Ledger) WasReset(asked time.Time, quota string, err error) {
	l.enter(asked, reset{quota}, err)
}

// Assigned enters the answer to putting the counters' key on a plan, or with "" on none.
func (l *Ledger) Assigned(asked time.Time, plan string, err error) {
	l.enter(asked, assignment{plan}, err)
}

func (l *Ledger) check(found Findings) {
	model := porcupine.Model{
		Init: func() any { return balances{} },
		Step: func(state, input, _ any) (bool, any) {
			next := state.(balances)
			possible := input.(call).apply(l.counters, &next)
			return possible, next
		},
	}
	if !porcupine.CheckOperations(model, l.calls) {
		var text strings.Builder
		for _, op := range l.calls {
			fmt.Fprintf(&text, "\n\t\tfrom %d to %d: %T%+[3]v", op.Call, op.Return, op.Input)
		}
		found.add(Misbilled, "%s:%s", l.name, &text)
	}
}
