package account

import (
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

// Refusal puts a shortage into words.
func (v View) Refusal(s Shortage) *refusal.Error { return v.a.Meters.Refusal(s) }

// Forecast is what a Request can expect of the log.
type Forecast struct {
	Claims []Claim
	// Refusal is set if it is sure to be refused. Counter is then the one that falls short, and
	// Grant describes it.
	Refusal *refusal.Error
	Counter CounterID
	Grant   Grant
}

// Forecast counts what the node has proposed and not yet seen applied as ahead. A quota that is
// unknown here may have just been made, so that is left to the log.
func (v View) Forecast(r *Request, ahead map[MeterID]int64, now int64) Forecast {
	cs := v.a.Callers
	claims, unknown := cs.demand(r, nil)
	if unknown != nil {
		return Forecast{Claims: claims}
	}
	s, short := cs.shortage(claims, ahead, sat.At(now), r.Patience, CounterID{})
	if !short || r.Patience > 0 && cs.mayWait(s) {
		return Forecast{Claims: claims}
	}
	return Forecast{Claims: claims, Refusal: v.Refusal(s), Counter: s.CounterID, Grant: *cs.describe(s)}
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

// Remaining reads how much one counter has left at the given time, or a breaker's state.
func (v View) Remaining(id CounterID, now int64) (remaining int64, state string) {
	rule, _ := v.a.Quotas.rule(id)
	n := v.a.Quotas.peekCounter(id)
	if rule.Algorithm == limits.Breaker {
		return 0, rule.State(n, sat.At(now))
	}
	verdict := rule.Check(n, sat.At(now), 1, anyDelay)
	if verdict.OK {
		verdict.Remaining++
	}
	return verdict.Remaining, ""
}
