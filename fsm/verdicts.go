package fsm

import (
	"strings"
	"time"

	"github.com/sluicemq/sluice/fsm/route"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/selector"
	"github.com/sluicemq/sluice/queue"
)

// Trial is the selectors that a message is to be tried with before it is proposed. It stays good whatever is
// applied next, so that they can run with the lock free.
type Trial struct {
	conditions []*route.Condition
	verdicts   queue.Verdicts
	now        time.Time
}

// Reading is how a selector sees a message, and whether that is from a protocol whose properties have types.
type Reading func(d *message.Delivery) (_ selector.Fields, typed bool)

// Selective reports whether any message could need a Trial.
func (v View) Selective() bool { return v.m.routes.Selective() }

// Trial has the selectors of routes and queues alike.
func (v View) Trial(msg *Message) Trial {
	conditions := v.m.routes.ConditionsOf(msg.Destination())
	if conditions.All == nil {
		return v.trial(conditions.OfRoutes, 0)
	}
	return v.trial(conditions.All, v.m.root.lastID)
}

// Retrial has those of routes, if the message lacks their verdicts. Apply sends such a message back.
func (v View) Retrial(msg *Message) Trial {
	if !v.m.undecided(msg) {
		return Trial{}
	}
	return v.trial(v.m.routes.ConditionsOf(msg.Destination()).OfRoutes, 0)
}

func (v View) trial(conditions []*route.Condition, asOf uint64) Trial {
	return Trial{conditions, queue.Verdicts{Policy: v.m.root.policyVersion, AsOf: asOf}, time.Unix(0, v.m.root.Time)}
}

// Run gives the verdicts to a message that Set has readied.
func (t Trial) Run(msg *Message, read Reading) {
	if len(t.conditions) == 0 {
		return
	}
	d := message.Delivery{Message: msg.Message, Published: t.now, Attempt: 1}
	if new(codec.Coder).Decode(msg.level, msg.head, (*content)(&d.Message)) != nil {
		return
	}
	if msg.TTL > 0 {
		d.Expires = t.now.Add(msg.TTL)
	}
	var matched strings.Builder
	fields, typed := read(&d)
	for _, c := range t.conditions {
		if c.Matches(fields, typed) {
			matched.WriteString(c.ID)
		}
	}
	t.verdicts.Matched = matched.String()
	msg.Verdicts = t.verdicts
}
