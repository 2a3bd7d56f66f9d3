package fsm

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/limits"
	"github.com/sluicemq/sluice/queue"
)

// StoredOverhead is what a message is charged to store or temp beyond its own bytes, so
// that empty ones count too.
const StoredOverhead = 64

// fullRetry is the retry hint when room depends on others and no time can be worked out.
const fullRetry = time.Second

// MeterKind is a kind of thing that can run out.
type MeterKind uint8

// The kinds, in the order in which they are checked.
const (
	StoreMeter MeterKind = iota
	TempMeter
	QueueMeter
	QuotaMeter
)

// MeterID names one thing that can run out: store, temp, a queue's cap or a quota's counter.
type MeterID struct {
	Kind MeterKind
	CounterID
}

// Claim is an amount of room on a meter.
type Claim struct {
	MeterID
	Amount int64
}

// Shortage is a claim that does not fit.
type Shortage struct {
	Claim
	// Final says that waiting is not on offer: it can never fit, or a disk is nearly full.
	Final bool
	// RetryAfter is how long until it fits, if time alone will make room.
	RetryAfter time.Duration
	// Taken is the bytes that are in use or on their way.
	Taken int64
	// ahead is the room that was counted as taken by others, and promised what is kept for them.
	ahead, promised int64
	verdict         limits.Verdict
}

func meterOf(nonPersistent bool) MeterID {
	if nonPersistent {
		return MeterID{Kind: TempMeter}
	}
	return MeterID{Kind: StoreMeter}
}

func queueMeter(name string) MeterID { return MeterID{QueueMeter, CounterID{Name: name}} }

func (m *Machine) used(ref *queue.Ref) *int64 {
	if ref.Is(queue.NonPersistent) {
		return &m.root.tempUsed
	}
	return &m.root.storeUsed
}

// meter reads a meter that counts bytes.
func (m *Machine) meter(id MeterID) limits.Meter {
	limit := func(set *limits.Size, otherwise int64) int64 {
		if set != nil {
			return int64(*set)
		}
		return otherwise
	}
	switch id.Kind {
	case StoreMeter:
		return limits.Meter{Used: m.root.storeUsed, Limit: limit(m.policy.Usage.Store, m.root.defaultStore)}
	case TempMeter:
		return limits.Meter{Used: m.root.tempUsed, Limit: limit(m.policy.Usage.Temp, m.root.defaultTemp)}
	}
	var meter limits.Meter
	meter.Limit, _ = m.PolicyOf(id.Name).Cap()
	if q := m.queues.Peek(id.Name); q != nil {
		meter.Used = q.Bytes()
	}
	return meter
}

// Demand appends the room that a publish needs, less what its acks free, a claim to a meter.
func (m *Machine) Demand(p *Publish, claims []Claim) []Claim {
	for i := range p.Messages {
		if msg := &p.Messages[i]; m.duplicate(msg) == 0 {
			claims = m.messageDemand(msg, p.User, claims)
		}
	}
	if len(p.Messages) == 1 && len(p.Acks) == 0 {
		return claims
	}
	counted := make(map[Ack]bool, len(p.Acks))
	for _, ack := range p.Acks {
		if lease := m.lease(ack); lease != nil && !counted[ack] {
			counted[ack] = true
			ref := &lease.Ref
			claims = append(claims, Claim{queueMeter(m.consumers.Peek(ack.Consumer).Queue), -ref.Size})
			if !ref.Is(queue.Shared) || m.shares.Peek(ref.ID).count == 1 {
				claims = append(claims, Claim{meterOf(ref.Is(queue.NonPersistent)), -ref.Size})
			}
		}
	}
	return sumClaims(claims)
}

func (m *Machine) messageDemand(msg *Message, user string, claims []Claim) []Claim {
	r := m.route(msg.Destination, msg.Topic)
	if !msg.Topic || len(r.targets) > 0 {
		claims = append(claims, Claim{meterOf(msg.NonPersistent), msg.Size})
	}
	if limit, _ := r.policy.Cap(); limit > 0 && !msg.Topic {
		claims = append(claims, Claim{queueMeter(msg.Destination), msg.Size})
	}
	for _, q := range r.targets {
		if limit, _ := q.Policy().Cap(); limit > 0 && q.Kind != queue.Subscriber {
			claims = append(claims, Claim{queueMeter(q.Name), msg.Size})
		}
	}
	for _, name := range r.policy.PublishQuotas {
		q := m.quotas[name]
		claims = append(claims, Claim{MeterID{QuotaMeter, q.counterID(string(msg.Key), user)}, q.cost(msg.Size)})
	}
	return claims
}

func sumClaims(claims []Claim) []Claim {
	slices.SortFunc(claims, func(a, b Claim) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Key, b.Key))
	})
	sums := claims[:0]
	for _, claim := range claims {
		if last := len(sums) - 1; last >= 0 && sums[last].MeterID == claim.MeterID {
			sums[last].Amount += claim.Amount
		} else {
			sums = append(sums, claim)
		}
	}
	return slices.DeleteFunc(sums, func(c Claim) bool { return c.Amount <= 0 })
}

// Shortage returns a claim that does not fit at the given time: a final one if there is
// one, else the first, or among quotas the one that takes longest, as no retry can succeed
// sooner. A node passes what it has proposed and not yet seen applied as ahead.
// Owner is the incarnation whose turns the claims may use, or 0.
func (m *Machine) Shortage(claims []Claim, ahead map[MeterID]int64, now int64, owner uint64) (first Shortage, short bool) {
	for _, claim := range claims {
		s := Shortage{Claim: claim, ahead: ahead[claim.MeterID], promised: m.promised(claim.MeterID, owner)}
		if m.fits(&s, now) {
			continue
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
func (m *Machine) fits(s *Shortage, now int64) bool {
	if s.Kind == QuotaMeter {
		return m.quotaFits(s, now)
	}
	meter := m.meter(s.MeterID)
	s.Final = meter.Limit > 0 && s.Amount > meter.Limit || s.Kind != QueueMeter && len(m.root.lowDisks) > 0
	s.Taken = meter.Used + s.ahead
	return !s.Final && meter.Fits(s.Amount+s.ahead+s.promised)
}

// RefusalFor puts a shortage into words.
func (m *Machine) RefusalFor(s Shortage) *refusal.Error {
	if s.Kind == QuotaMeter {
		return m.explainQuota(s)
	}
	r := &refusal.Error{Code: refusal.StoreFull, Limit: "store", RetryAfter: fullRetry}
	what, raise := "the store limit", "sluice usage set --store SIZE"
	switch s.Kind {
	case TempMeter:
		r.Code, r.Limit = refusal.TempFull, "temp"
		what, raise = "the temp limit", "sluice usage set --temp SIZE"
	case QueueMeter:
		_, setting := m.PolicyOf(s.Name).Cap()
		r.Code, r.Limit = refusal.QueueFull, s.Name
		what, raise = fmt.Sprintf("the %s of queue %q", setting, s.Name), "sluice queue set"
	}
	meter := m.meter(s.MeterID)
	size, limit := limits.Size(s.Amount).Approx(), limits.Size(meter.Limit).Approx()
	switch {
	case meter.Limit > 0 && s.Amount > meter.Limit:
		r.Code, r.RetryAfter = refusal.TooLarge, 0
		r.Message = fmt.Sprintf("%s can never fit %s, which is %s; publish less at a time, or raise it with `%s`", size, what, limit, raise)
	case s.Final:
		r.Code, r.Limit = refusal.DiskFull, "disk"
		r.Message = fmt.Sprintf("the disk of node %q is nearly full; consume or purge messages, or give it more space", m.root.lowDisks[0].node)
	case meter.Fits(s.Amount + s.ahead):
		r.Message = fmt.Sprintf("%s is reached: what is left of %s is kept for publishes that have waited longer; "+
			"consume or purge messages, or raise it with `%s`", what, limit, raise)
	default:
		r.Message = fmt.Sprintf("%s is reached: %s of %s is in use, and this needs %s; consume or purge messages, or raise it with `%s`",
			what, limits.Size(s.Taken).Approx(), limit, size, raise)
	}
	return r
}
