package account

import (
	"slices"
	"time"

	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/limits"
)

// View is the accounts for those who only read them.
type View struct{ a Accounts }

// View returns it.
func (a Accounts) View() View { return View{a} }

// Usage reads the cluster's two meters.
func (v View) Usage() (store, temp limits.Meter) {
	return v.a.Meters.Read(MeterID{Kind: StoreMeter}), v.a.Meters.Read(MeterID{Kind: TempMeter})
}

// Metadata reads the meter of what is stored beside messages.
func (v View) Metadata() Metadata {
	m, used := Metadata{Meter: limits.Meter{Limit: v.a.Meters.metadataLimit()}}, sat.Size{}
	for kind := range MetadataKinds {
		m.Kinds[kind] = v.a.Meters.readMetadata(kind)
		used.Add(v.a.Meters.usage.metadata[kind])
	}
	m.Used = used.Int64()
	return m
}

// HasDefaults reports whether any node has offered default limits.
func (v View) HasDefaults() bool { return v.a.Meters.usage.defaultStore != 0 }

// LowDisks names the nodes that are short of space.
func (v View) LowDisks() (nodes []string) {
	for _, d := range v.a.Meters.usage.lowDisks {
		nodes = append(nodes, d.node)
	}
	return nodes
}

// Shortage is Meters.Shortage.
func (v View) Shortage(claims []Claim, ahead map[MeterID]int64, now int64, owner uint64) (Shortage, bool) {
	return v.a.Meters.Shortage(claims, ahead, sat.At(now), owner)
}

// CountsByKey reports whether a shortage is that of one key of a quota, so that other keys need not wait for it.
func (v View) CountsByKey(id MeterID) bool {
	if id.Kind != QuotaMeter {
		return false
	}
	q := v.a.Quotas.rules[id.Name]
	return q != nil && q.PerKey()
}

// Refusal puts a shortage into words.
func (v View) Refusal(s Shortage) *refusal.Error { return v.a.Meters.Refusal(s) }

// Forecast is what a Request can expect of the log.
type Forecast struct {
	Claims []Claim
	// Hint is for the request, if it is to be proposed.
	Hint PlanHint
	// Refusal is set if it is sure to be refused. Counter is then the one that falls short, and
	// Grant describes it.
	Refusal *refusal.Error
	Counter CounterID
	Grant   Grant
}

// Forecast counts what the node has proposed and not yet seen applied as ahead. A quota that is
// unknown here may have just been made, and a resend may have just been granted, so those are left to the log.
func (v View) Forecast(r *Request, ahead map[MeterID]int64, now int64) Forecast {
	cs := v.a.Callers
	claims, unknown := cs.demand(r, nil)
	if unknown != nil {
		return Forecast{Claims: claims}
	}
	s, short := cs.shortage(claims, ahead, sat.At(now), r.Patience, arriving)
	if !short || r.Call.Resent || r.Patience > 0 && cs.mayWait(s) {
		return Forecast{Claims: claims, Hint: v.a.Plans.hint(r)}
	}
	s = cs.longest(s, claims, sat.At(now), r.Patience)
	return Forecast{Claims: claims, Refusal: v.Refusal(s), Counter: s.CounterID, Grant: *cs.describe(s)}
}

// Held lists those of the claims that the release of their permit gives back.
func (v View) Held(claims []Claim) []Claim {
	return slices.DeleteFunc(slices.Clone(claims), func(c Claim) bool {
		q := v.a.Quotas.rules[c.Name]
		return q == nil || !q.common.Holds()
	})
}

// Totals is what a quota has done since it was created.
type Totals struct {
	// Admitted counts requests. WouldRefuse counts those of them that only shadow mode let by.
	Admitted, WouldRefuse int64
}

// Totals reads those of one quota.
func (v View) Totals(quota string) Totals {
	if t := v.a.Quotas.tallies.Peek(quota); t != nil {
		return Totals{t.admitted, t.wouldRefuse}
	}
	return Totals{}
}

// Waiting counts the callers who wait for a quota.
func (v View) Waiting(quota string) int { return v.a.Callers.waiting[quota] }

// Balance is the state of one counter.
type Balance struct {
	// Plan is the key's, if the quota has it. Rule is what the plan and any override come to.
	Plan string
	Rule limits.Rule
	// Limit is the most that is left at any time. It follows the backend if the rule is adaptive, and is 0 if it is unlimited.
	Limit, Remaining, Used int64
	// Reset is how long until all of Limit is left.
	Reset time.Duration
	// State is set for a breaker, in place of the numbers.
	State string
}

// Balance reads one counter at the given time, and spends nothing.
func (v View) Balance(id CounterID, now int64) (b Balance) {
	qs := v.a.Quotas
	b.Rule, _ = qs.rule(id)
	if q := qs.rules[id.Name]; q != nil {
		plan := qs.planIn(q, id.Key)
		if _, defined := q.Plans[plan]; defined {
			b.Plan = plan
		}
	}
	n := qs.peekCounter(id)
	if b.Rule.Algorithm == limits.Breaker {
		b.State = b.Rule.State(n, sat.At(now))
		return b
	}
	verdict := b.Rule.Check(n, sat.At(now), 0, anyDelay)
	b.Limit, b.Remaining, b.Reset, b.Used = verdict.Limit, verdict.Remaining, verdict.Reset, b.Rule.Used(n, sat.At(now))
	return b
}
