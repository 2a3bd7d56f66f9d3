package jms

import (
	"slices"
	"sync"
	"time"

	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/selector"
	"github.com/sluicemq/sluice/internal/special/advisory"
	"github.com/sluicemq/sluice/transport/internal/request"
	"github.com/sluicemq/sluice/transport/internal/socket"
)

const (
	// maxAdvisees bounds those of a link, and maxAdvised what each may have been sent and not acked.
	maxAdvisees = 1024
	maxAdvised  = 32767
	// advisedPerWrite bounds the advisories that are queued at once.
	advisedPerWrite = 64
)

// advisees is a link's consumers of advisory topics, by name. The broker does not know of them: an advisory is never
// redelivered, so an ack only makes room for the next.
type advisees struct {
	session *session

	mu     sync.Mutex
	byName map[string]*advisee
}

// advisee is one of them. Their lock guards what changes.
type advisee struct {
	Subscription
	feed *advisory.Feed
	// condition is nil if it wants all.
	condition *selector.Selector
	// room has a token when the client may have some.
	room chan struct{}

	unacked []string
	pull    *pull
}

// subscribe waits until the consumer misses nothing that happens from then on.
func (as *advisees) subscribe(name string, s Subscription, done request.Done) {
	a := &advisee{Subscription: s, room: make(chan struct{}, 1)}
	if err := as.check(name, a); err != nil {
		done(err)
		return
	}
	session := as.session
	feed, err := session.special.Advisor.Subscribe(session.socket.Context(), session.Permissions(), s.From, session.url())
	if err != nil {
		done(refused(err))
		return
	}
	a.feed = feed
	as.mu.Lock()
	as.byName[name] = a
	as.mu.Unlock()
	done(nil)
	go as.serve(a)
}

func (as *advisees) check(name string, a *advisee) *refusal.Error {
	as.mu.Lock()
	defer as.mu.Unlock()
	switch {
	case a.Durable != "" || a.Browse:
		return refusal.New(jmsmodel.BadDestination, "advisories are not stored, so %.80q has no durable subscription or browser; use a plain consumer", a.From)
	case len(name) > MaxName:
		return nameTooLong(name)
	case len(as.byName) >= maxAdvisees:
		return refusal.New(refusal.TooLarge, "this connection has its limit of %d consumers of advisories; use wildcards, or open another", maxAdvisees)
	case a.Selector == "":
		return nil
	}
	var err error
	if a.condition, err = selector.Parse(a.Selector, a.Typing); err != nil {
		return refusal.New(BadSelector, "%v", err)
	}
	return nil
}

// serve returns once the feed has ended.
func (as *advisees) serve(a *advisee) {
	for {
		for more := true; more; {
			more = as.deliver(a)
			if as.session.socket.Flush() != nil {
				return // the reader learns of the failure, and stops the feed
			}
		}
		if err := a.feed.Err(); err != nil {
			if err.Code != refusal.Canceled {
				as.session.fail(err)
			}
			return
		}
		select {
		case <-a.feed.Changed():
		case <-a.room:
		}
	}
}

// deliver queues one write's worth, and reports whether there may be more.
func (as *advisees) deliver(a *advisee) (more bool) {
	as.mu.Lock()
	defer as.mu.Unlock()
	for taken, bytes := 0, 0; taken < advisedPerWrite && bytes < socket.SmallFrame; taken++ {
		if a.pull == nil && len(a.unacked) >= min(a.Prefetch, maxAdvised) {
			return false
		}
		m := a.feed.Take()
		if m == nil {
			return false
		}
		if a.condition != nil && !a.condition.Matches(m.Field) {
			continue
		}
		if a.endPull(); !a.AutoAck && a.Prefetch > 0 {
			a.unacked = append(a.unacked, m.ID.String())
		}
		a.Deliver(m, 0)
		bytes += len(m.Body)
	}
	return true
}

func (a *advisee) endPull() {
	if a.pull != nil && a.pull.timer != nil {
		a.pull.timer.Stop()
	}
	a.pull = nil
}

// with changes the advisee of a name, and reports whether there is one.
func (as *advisees) with(name string, change func(*advisee)) bool {
	as.mu.Lock()
	defer as.mu.Unlock()
	a := as.byName[name]
	if a == nil {
		return false
	}
	change(a)
	select {
	case a.room <- struct{}{}:
	default:
	}
	return true
}

func (as *advisees) has(name string) bool { return as.with(name, func(*advisee) {}) }

// ack reports whether the ack is an advisee's.
func (as *advisees) ack(ack *Ack, done request.Done) bool {
	return as.with(ack.Consumer, func(a *advisee) {
		if a.unacked = a.unacked[slices.Index(a.unacked, ack.Last)+1:]; done != nil {
			done(nil)
		}
	})
}

// pull is Consumers.Pull, and reports whether the name is an advisee's.
func (as *advisees) pull(name string, wait time.Duration) bool {
	return as.with(name, func(a *advisee) {
		if a.endPull(); a.Prefetch > 0 {
			return
		}
		p := new(pull)
		if a.pull = p; wait == Forever {
			return
		}
		p.timer = as.session.after(wait, func() {
			for as.deliver(a) { // so that even a wait of 0 finds what is there
			}
			as.with(name, func(a *advisee) {
				if a.pull == p {
					a.endPull()
					a.Deliver(nil, 0)
				}
			})
		})
	})
}

// resume is Consumers.Resume, and reports whether the name is an advisee's.
func (as *advisees) resume(name string, prefetch int) bool {
	return as.with(name, func(a *advisee) {
		if a.Prefetch <= 0 {
			a.Prefetch = prefetch
		}
	})
}

// find names an advisee that passes a test, if any does.
func (as *advisees) find(test func(*advisee) bool) string {
	as.mu.Lock()
	defer as.mu.Unlock()
	for name, a := range as.byName {
		if test(a) {
			return name
		}
	}
	return ""
}

func (as *advisees) subscription(name string) (s *Subscription) {
	as.with(name, func(a *advisee) { s = new(a.Subscription) })
	return s
}

func (as *advisees) holder(id string) string {
	return as.find(func(a *advisee) bool { return slices.Contains(a.unacked, id) })
}

// stop ends those whose names match, and reports whether there were any.
func (as *advisees) stop(match func(name string) bool) (stopped bool) {
	as.mu.Lock()
	defer as.mu.Unlock()
	for name, a := range as.byName {
		if match(name) {
			a.endPull()
			a.feed.Close()
			delete(as.byName, name)
			stopped = true
		}
	}
	return stopped
}
