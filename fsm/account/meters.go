package account

import (
	"fmt"
	"time"

	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/limits"
)

// fullRetry is the retry hint when room depends on others and no time can be worked out.
const fullRetry = time.Second

// Meters says whether claims fit. It changes nothing.
type Meters struct {
	host   Host
	usage  *Usage
	quotas *Quotas
	limits policy.Usage
}

func limitOr(set *limits.Size, otherwise int64) int64 {
	if set != nil {
		return int64(*set)
	}
	return otherwise
}

// Read reads a meter that is not a quota.
func (m *Meters) Read(id MeterID) limits.Meter {
	switch id.Kind {
	case StoreMeter:
		return limits.Meter{Used: m.usage.store.Int64(), Limit: limitOr(m.limits.Store, m.usage.defaultStore)}
	case TempMeter:
		return limits.Meter{Used: m.usage.temp.Int64(), Limit: limitOr(m.limits.Temp, m.usage.defaultTemp)}
	case FanOutMeter:
		return m.readFanOut(destination.Name(id.Name))
	case KeyMeter:
		return m.readKey(id)
	case MetadataMeter:
		return m.readMetadata(id.metadataKind())
	}
	name := destination.Name(id.Name)
	own, _ := m.host.PolicyOf(name).Cap()
	return limits.Meter{Used: m.host.BytesOf(name).Int64(), Limit: own}
}

// Shortage returns a claim that does not fit at the given time: a final one if there is
// one, else the first, or among quotas the one that takes longest, as no retry can succeed
// sooner. A node passes what it has proposed and not yet seen applied as ahead.
// Owner is the incarnation whose earmarks the claims may use, or 0.
func (m *Meters) Shortage(claims []Claim, ahead map[MeterID]int64, now sat.Time, owner uint64) (first Shortage, short bool) {
	var newKeys sat.Size
	for _, claim := range claims {
		s := Shortage{Claim: claim, ahead: sat.SizeOf(ahead[claim.MeterID]), earmarked: m.usage.earmarked(claim.MeterID, owner)}
		if m.fits(&s, now) {
			if claim.Kind != QuotaMeter || m.quotas.shadowed(claim.Name) || m.quotas.mayCount(claim.CounterID, &newKeys) {
				continue
			}
			s.Final, s.newKey = true, true
		}
		if s.Final {
			return s, true
		}
		if !short || first.Kind == QuotaMeter && s.RetryAfter > first.RetryAfter {
			first, short = s, true
		}
	}
	return first, short
}

// fits fills in the rest of s if its claim does not fit.
func (m *Meters) fits(s *Shortage, now sat.Time) bool {
	switch s.Kind {
	case QuotaMeter:
		return m.quotas.fits(s, now)
	case MetadataMeter:
		return m.metadataFits(s)
	case FanOutMeter:
		return m.fanOutFits(s)
	case KeyMeter:
		return m.keyFits(s)
	}
	meter := m.Read(s.MeterID)
	s.Final = meter.Limit > 0 && s.Amount.Exceeds(meter.Limit) || s.Kind != QueueMeter && len(m.usage.lowDisks) > 0
	s.Taken = sat.SizeOf(meter.Used).Plus(s.ahead).Int64()
	return !s.Final && meter.Fits(s.Amount.Plus(s.ahead).Plus(s.earmarked).Int64())
}

// Refusal puts a shortage into words.
func (m *Meters) Refusal(s Shortage) *refusal.Error {
	switch {
	case s.newKey:
		return m.NoRoom(QuotaMetadata)
	case s.Kind == QuotaMeter:
		rule, _ := m.quotas.rule(s.CounterID)
		return quotaRefusal(rule, s)
	case s.Kind == MetadataMeter:
		return m.metadataRefusal(s)
	case s.Kind == FanOutMeter:
		return fanOutRefusal(s)
	case s.Kind == KeyMeter:
		return m.keyRefusal(s)
	}
	r := &refusal.Error{Code: refusal.StoreFull, Limit: "store", RetryAfter: fullRetry}
	what, raise := "the store limit", "sluice usage set --store SIZE"
	switch s.Kind {
	case TempMeter:
		r.Code, r.Limit = refusal.TempFull, "temp"
		what, raise = "the temp limit", "sluice usage set --temp SIZE"
	case QueueMeter:
		_, setting := m.host.PolicyOf(destination.Name(s.Name)).Cap()
		r.Code, r.Limit = refusal.QueueFull, s.Name
		what, raise = fmt.Sprintf("the %s of queue %q", setting, s.Name), "sluice queue set"
	}
	meter := m.Read(s.MeterID)
	size, limit := limits.Size(s.Amount.Int64()).Approx(), limits.Size(meter.Limit).Approx()
	switch {
	case meter.Limit > 0 && s.Amount.Exceeds(meter.Limit):
		r.Code, r.RetryAfter = refusal.TooLarge, 0
		r.Message = fmt.Sprintf("%s can never fit %s, which is %s; publish less at a time, or raise it with `%s`", size, what, limit, raise)
	case s.Final:
		return m.diskFull()
	case meter.Fits(s.Amount.Plus(s.ahead).Int64()):
		r.Message = fmt.Sprintf("%s is reached: what is left of %s is kept for publishes that have waited longer; "+
			"consume or purge messages, or raise it with `%s`", what, limit, raise)
	default:
		r.Message = fmt.Sprintf("%s is reached: %s of %s is in use, and this needs %s; consume or purge messages, or raise it with `%s`",
			what, limits.Size(s.Taken).Approx(), limit, size, raise)
	}
	return r
}

func (m *Meters) diskFull() *refusal.Error {
	return &refusal.Error{
		Code: refusal.DiskFull, Limit: "disk", RetryAfter: fullRetry,
		Message: fmt.Sprintf("the disk of node %q is nearly full; consume or purge messages, or give it more space", m.usage.lowDisks[0].node),
	}
}
