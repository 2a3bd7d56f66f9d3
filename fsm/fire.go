package fsm

import (
	"slices"

	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/queue"
)

// MaxFirings bounds those of one Fire.
const MaxFirings = 256

// Fire sends or cancels scheduled messages of one queue, in order, and stops at the first that has to wait. Each takes
// effect only while its message is at its position, so it does so once however many leaders propose it.
//
// In its answer, Moved counts those that took effect.
type Fire struct {
	Queue   destination.Name
	Firings []Firing
}

// Firing publishes Messages in place of a scheduled one. With none, it cancels that.
type Firing struct {
	Scheduled queue.Position
	User      string
	Messages  []Message
	// Next is when the scheduled message is due again, or zero.
	Next sat.Time
}

func (*Fire) kind() kind { return kindFire }

// Code lists the logged fields.
func (f *Fire) Code(c *codec.Coder) {
	c.Require(codec.Stepwise)
	codec.String(c, &f.Queue)
	codec.Records(c, &f.Firings)
}

// Code lists the logged fields.
func (f *Firing) Code(c *codec.Coder) {
	f.Scheduled.Code(c)
	codec.String(c, &f.User)
	codec.Records(c, &f.Messages)
	f.Next.Code(c)
}

func (f *Fire) apply(m *Machine, from Address) {
	answer := Answer{To: from}
	for i := 0; i < min(len(f.Firings), MaxFirings) && answer.Refusal == nil && !answer.Blocked; i++ {
		m.effects.Work.items += 1 + len(f.Firings[i].Messages)
		if q := m.queues.edit(f.Queue); q != nil {
			f.Firings[i].apply(m, q, &answer)
		}
	}
	m.effects.answer(answer)
}

func (f *Firing) apply(m *Machine, q *queue.Queue, answer *Answer) {
	var scheduled *queue.Held
	q.Remove(m.env, &f.Scheduled, func(held *queue.Held) bool { // only to look, as the publish may be refused
		scheduled = new(*held)
		return false
	})
	if scheduled == nil || scheduled.State == queue.Acked {
		return
	}
	publish := f.publish(m, &scheduled.Ref)
	sends := len(publish.Messages) > 0
	if sends {
		published := publish.decide(m, answer.To.Owner)
		if answer.Refusal, answer.Blocked = published.Refusal, published.Blocked; answer.Refusal != nil || answer.Blocked {
			return
		}
		if publish.Messages[0].To == q.Name {
			m.effects.Rescheduled = append(m.effects.Rescheduled, published.ID)
		}
	}
	answer.Moved++
	switch held, removed := q.Remove(m.env, &f.Scheduled, func(*queue.Held) bool { return true }); {
	case !removed: // its own publish has pushed it out of a subscriber's queue
	case sends && !f.Next.IsZero():
		q.Recur(m.env, &held, f.Next)
		m.effects.Rescheduled = append(m.effects.Rescheduled, held.Ref.ID)
	default:
		m.messages.free(held.Ref, 1)
	}
}

// publish leaves out the temporary destinations that are gone. The last occurrence takes the room of the scheduled
// message, or a store that is full of those could never empty.
func (f *Firing) publish(m *Machine, scheduled *queue.Ref) *Publish {
	p := &Publish{User: f.User, Messages: slices.DeleteFunc(slices.Clone(f.Messages), func(msg Message) bool {
		return m.ephemerals.check(msg.Destination()) != nil
	})}
	if f.Next.IsZero() && !scheduled.Is(queue.Shared) {
		p.frees = []account.Claim{{MeterID: account.UsageID(scheduled.Is(queue.NonPersistent)), Amount: scheduled.Size.Negated()}}
	}
	return p
}

// Hindrance is the lack of room that a firing would meet, if any.
func (v View) Hindrance(f *Firing, scheduled *queue.Ref, now int64, owner uint64) *refusal.Error {
	claims := f.publish(v.m, scheduled).netDemand(v.m, nil)
	if shortage, short := v.Accounts().Shortage(claims, nil, now, owner); short {
		return v.Accounts().Refusal(shortage)
	}
	return nil
}

// netDemand is demand, less what the publish frees besides its acks.
func (p *Publish) netDemand(m *Machine, claims []account.Claim) []account.Claim {
	if claims = p.demand(m, claims); p.frees != nil {
		return account.Sum(append(claims, p.frees...))
	}
	return claims
}

// Forwards reports whether any route takes messages from a destination.
func (v View) Forwards(from destination.Destination) bool { return v.m.routes.Forwards(from) }
