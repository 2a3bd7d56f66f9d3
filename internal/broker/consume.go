package broker

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/access"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/queue"
)

// The prefetch of a consumer when neither it nor a policy names one.
const (
	queuePrefetch   = 1000
	durablePrefetch = 100
	// maxPrefetch also bounds Progress.Idle. It is a non-durable subscriber's default, which
	// leaves only the bound in bytes.
	maxPrefetch = 32767
)

// maxPatterns bounds the members of a source.
const maxPatterns = 256

// Consume starts a consumer. The Reply comes before its first Delivery.
func (s *Session) Consume(request Request, id ConsumerID, sub Subscription) {
	s.do(request, func() *refusal.Error {
		b := s.broker
		if refused := s.checkNewConsumer(id, &sub); refused != nil {
			return refused
		}
		c := &consumer{session: s, id: id, number: b.newNumber(), filter: sub.Filter, unconfirmed: &Reply{Request: request}}
		patterns, refused := b.patternsOf(&sub)
		if refused != nil {
			return refused
		}
		name, kind := c.locate(&sub)
		guarded := sub.Source
		if kind == queue.Durable {
			guarded = name
		}
		if refused := s.needToRead(b.machine, guarded); refused != nil {
			return refused
		}
		c.pace = newPace(&sub, b.prefetch(name, kind, sub.Prefetch), kind, b.now)
		c.work = newWork(b.now)
		c.unconfirmed.Prefetch = c.prefetch
		c.credit = c.wantedCredit()
		c.sifts = sub.Filter != nil && (kind == queue.Subscriber || kind == queue.Durable && sub.Exclusive)
		traits := queue.Traits{Exclusive: sub.Exclusive, Sticky: sub.Sticky && kind != queue.Subscriber, Selective: sub.Filter != nil && !c.sifts}
		switch {
		case sub.Browse:
			c.browse(patterns)
		case !sub.Topic && (len(patterns) > 1 || isPattern(sub.Source)):
			refused = c.merge(patterns, traits)
		case !sub.Topic:
			c.subscribe(patterns[0], kind, traits)
		default:
			c.subscribe(name, kind, traits)
		}
		if refused == nil {
			s.consumers[id], b.consumers[c.number] = c, c
		}
		return refused
	})
}

func (c *consumer) subscribe(name string, kind queue.Kind, traits queue.Traits) {
	b := c.session.broker
	c.queue = name
	c.allowReserve()
	b.propose(&fsm.Subscribe{Consumer: c.number, Queue: name, Kind: kind, Credit: c.credit, Traits: traits}, proposalFunc(func(a *fsm.Answer) {
		switch {
		case a.Refusal != nil:
			c.remove()
		case traits.Selective && !c.removed():
			b.startSearch(c.number, name, c.filter)
		}
		c.confirm(a.Refusal)
	}))
}

func (s *Session) checkNewConsumer(id ConsumerID, sub *Subscription) *refusal.Error {
	switch {
	case s.consumers[id] != nil:
		return refusal.New(refusal.BadRequest, "consumer %d exists already on this connection; give each its own number", id)
	case len(s.consumers) >= maxConsumers:
		return refusal.New(refusal.TooLarge, "this connection has its limit of %d consumers; open another", maxConsumers)
	case sub.Prefetch < PrefetchByPolicy:
		return refusal.New(refusal.BadRequest, "a prefetch of %d makes no sense; use 0 to pull, or up to %d", sub.Prefetch, maxPrefetch)
	case sub.Browse && sub.Topic:
		return refusal.New(refusal.BadRequest, "a topic holds no messages to browse; name a queue")
	case sub.Durable != "" && !sub.Topic:
		return refusal.New(refusal.BadRequest, "only a topic subscription takes a durable name; a queue is durable already")
	}
	return s.broker.shedding()
}

// patternsOf checks a subscription's names, and returns the different members of its source.
func (b *Broker) patternsOf(sub *Subscription) ([]string, *refusal.Error) {
	if sub.Durable != "" {
		if err := queue.CheckName(sub.Durable); err != nil {
			return nil, refusal.Invalid(err)
		}
	}
	if n := strings.Count(sub.Source, ",") + 1; n > maxPatterns {
		return nil, refusal.New(refusal.TooLarge, "the source lists %d names; use at most %d, or a pattern", n, maxPatterns)
	}
	var patterns []string
	for pattern := range strings.SplitSeq(sub.Source, ",") {
		// A queue that exists needs no check: a dead-letter queue's name can pass the length limit.
		if sub.Topic || strings.Contains(pattern, "@") || b.machine.Queue(pattern) == nil {
			if err := queue.CheckPattern(pattern); err != nil {
				return nil, refusal.Invalid(err)
			}
		}
		if !slices.Contains(patterns, pattern) {
			patterns = append(patterns, pattern)
		}
	}
	return patterns, nil
}

// locate works out the name and kind of what the consumer reads.
func (c *consumer) locate(sub *Subscription) (string, queue.Kind) {
	switch {
	case sub.Durable != "":
		return queue.SubscriptionName(sub.Durable, sub.Source), queue.Durable
	case sub.Topic:
		return queue.SubscriptionName(fmt.Sprintf("*%d.%d", c.session.broker.owner, c.number), sub.Source), queue.Subscriber
	}
	return sub.Source, queue.Plain
}

func (b *Broker) prefetch(name string, kind queue.Kind, asked int) int {
	byKind := [...]int{queue.Plain: queuePrefetch, queue.Durable: durablePrefetch, queue.Subscriber: maxPrefetch}
	choices := []int{asked, b.machine.PolicyOf(name).Prefetch, byKind[kind]}
	return min(choices[slices.IndexFunc(choices, func(n int) bool { return n != queue.Unset })], maxPrefetch)
}

// Settle ends deliveries, reports progress, or both. If a named tag was no longer held the
// Reply says lease_expired, and the others are settled all the same.
func (s *Session) Settle(request Request, st *Settlement) {
	s.do(request, func() *refusal.Error {
		c := s.consumers[st.Consumer]
		switch {
		case c == nil && len(st.Tags) == 0 && st.UpTo == 0:
			s.reply(&Reply{Request: request})
			return nil
		case c == nil:
			return fsm.LeasesExpired(max(len(st.Tags), 1))
		case st.Verdict > Returned:
			return refusal.New(refusal.BadRequest, "there is no verdict %d", st.Verdict)
		}
		if st.DeadLetter != "" {
			if err := queue.CheckName(st.DeadLetter); err != nil {
				return refusal.Invalid(err)
			}
		}
		if refused := checkDurations(st.Delay); refused != nil {
			return refused
		}
		c.settle(request, st)
		return nil
	})
}

// Renew restarts the ack timeout of all that a consumer has started. It writes nothing.
func (s *Session) Renew(id ConsumerID) {
	s.broker.mu.Lock()
	defer s.broker.mu.Unlock()
	if c := s.consumers[id]; c != nil {
		c.renewedAt = s.broker.node.Now()
	}
}

// Stop ends a consumer in good order: what it still holds goes back, no attempt spent.
func (s *Session) Stop(request Request, id ConsumerID) {
	s.do(request, func() *refusal.Error {
		if c := s.consumers[id]; c != nil {
			s.replyWhenApplied(request, c.detach(false))
		} else {
			s.reply(&Reply{Request: request})
		}
		return nil
	})
}

// Unsubscribe deletes a durable subscription with its messages. With no topic it deletes
// every one of that name.
func (s *Session) Unsubscribe(request Request, topic, durable string) {
	s.do(request, func() *refusal.Error {
		b := s.broker
		if err := queue.CheckName(durable); err != nil {
			return refusal.Invalid(err)
		}
		if refused := s.need(access.Consume, durable); refused != nil {
			return refused
		}
		var names []string
		if topic == "" {
			names = b.durablesNamed(durable)
		} else if _, refused := b.patternsOf(&Subscription{Source: topic, Topic: true}); refused != nil {
			return refused
		} else {
			names = []string{queue.SubscriptionName(durable, topic)}
		}
		if len(names) == 0 {
			return refusal.New(refusal.NotFound, "there is no durable subscription %q; `sluice queue list` shows those there are", durable)
		}
		if refused := s.need(access.Consume, names...); refused != nil {
			return refused
		}
		for _, name := range names[1:] {
			b.propose(&fsm.Manage{Queue: name, Action: fsm.Delete}, nil)
		}
		s.replyWhenApplied(request, &fsm.Manage{Queue: names[0], Action: fsm.Delete})
		return nil
	})
}

func (b *Broker) durablesNamed(durable string) (names []string) {
	for _, q := range b.machine.Subscriptions() {
		if q.Kind == queue.Durable && queue.BaseName(q.Name) == durable {
			names = append(names, q.Name)
		}
	}
	return names
}
