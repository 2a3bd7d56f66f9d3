package fsm

import (
	"slices"
	"time"

	"github.com/sluicemq/sluice/internal/codec"
)

// line is the callers who wait for one counter, in turn. It is replicated so that the turn
// holds across nodes, and so that waiting costs one log entry however long it lasts.
type line struct {
	id CounterID
	// due is when time alone will make room for the first, or 0.
	due     int64
	waiters []waiter
}

type waiter struct {
	from  Address
	until int64
	Acquire
}

func (l *line) Code(c *codec.Coder) {
	l.id.Code(c)
	codec.Int(c, &l.due)
	codec.Records(c, &l.waiters)
}

func (w *waiter) Code(c *codec.Coder) {
	w.from.Code(c)
	codec.Int(c, &w.until)
	w.Acquire.Code(c)
}

// queueUp puts w in the line for what it is short of, or refuses it.
func (m *Machine) queueUp(w waiter, s Shortage) {
	if w.Patience == 0 || !m.MayWait(s) {
		m.refuseAcquire(w.from, s)
		return
	}
	l := m.lines.Edit(s.CounterID)
	if l == nil {
		l = &line{id: s.CounterID}
		m.lines.Put(l.id, l)
		m.setLineDue(l, s.RetryAfter)
	}
	w.Quotas = slices.Clone(w.Quotas)
	l.waiters = append(l.waiters, w)
	m.waiters[w.from] = l.id
}

func (m *Machine) setLineDue(l *line, after time.Duration) {
	l.due = 0
	if after > 0 {
		l.due = m.env.Now + int64(after)
	}
	m.lineAgenda.set(l.id, l.due)
}

// serveLine grants in turn for as long as there is room.
func (m *Machine) serveLine(id CounterID) {
	l := m.lines.Edit(id)
	if l == nil {
		return
	}
	for len(l.waiters) > 0 {
		w := l.waiters[0]
		s, answered := m.attempt(&w, id)
		if !answered && s.CounterID == id && !s.Final {
			m.setLineDue(l, s.RetryAfter)
			return
		}
		l.waiters = l.waiters[1:]
		delete(m.waiters, w.from)
		if !answered {
			m.queueUp(w, s)
		}
	}
	m.setLineDue(l, 0)
	m.lines.Delete(id)
}

// dismiss takes waiters out of a line, unanswered. Those behind may fit where they did not.
func (m *Machine) dismiss(id CounterID, leaves func(*waiter) bool) {
	l := m.lines.Edit(id)
	l.waiters = slices.DeleteFunc(l.waiters, func(w waiter) bool {
		if !leaves(&w) {
			return false
		}
		delete(m.waiters, w.from)
		return true
	})
	m.returned = append(m.returned, id)
}

// Withdraw takes an Acquire out of its line, if it is still there, and refuses it.
type Withdraw struct{ Ticket uint64 }

func (*Withdraw) kind() kind { return kindWithdraw }

// Code lists the logged fields.
func (w *Withdraw) Code(c *codec.Coder) { codec.Int(c, &w.Ticket) }

func (w *Withdraw) apply(m *Machine, from Address) {
	who := Address{from.Owner, w.Ticket}
	id, waiting := m.waiters[who]
	if !waiting {
		return
	}
	s := Shortage{Claim: Claim{MeterID: MeterID{QuotaMeter, id}}}
	m.dismiss(id, func(w *waiter) bool {
		if w.from == who {
			s.Amount = w.N
		}
		return w.from == who
	})
	m.quotaFits(&s, m.env.Now)
	m.refuseAcquire(who, s)
}
