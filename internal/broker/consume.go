package broker

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/replica"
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
		c := &consumer{session: s, id: id, number: b.proposals.NewNumber(), filter: sub.Filter, selector: sub.Selector, selects: sub.Selects, unconfirmed: &Reply{Request: request}}
		named := sub.Source
		if sub.Stems {
			sub.Source = s.withStems(&sub)
		}
		patterns, refused := sub.patterns(b.replica.State())
		if refused != nil {
			return refused
		}
		name, kind := c.locate(&sub)
		guarded := sub.Source
		if kind == queue.Durable {
			guarded = name
		}
		need := s.may.NeedToRead
		if sub.Browse {
			need = s.may.NeedToPeek
		}
		if refused := need(b.replica.State(), guarded); refused != nil {
			return refused
		}
		c.pace = newPace(&sub, Prefetch(sub.Prefetch, b.replica.State().PolicyOf(name), kind), kind, b.replica.Now())
		c.work = newWork(b.replica.Now())
		c.unconfirmed.Prefetch = c.prefetch
		c.describe(&sub)
		c.credit = c.wantedCredit()
		own := kind == queue.Subscriber || kind == queue.Durable && sub.Exclusive
		c.selective = sub.Filter != nil && !own
		traits := queue.Traits{Exclusive: sub.Exclusive, Sticky: sub.Sticky && kind != queue.Subscriber, Selective: c.selective}
		if sub.Sticky && b.replica.State().Level() >= codec.Stepwise {
			traits.Priority, traits.Prefetch = sub.Priority, min(c.prefetch, b.config.MaxUnacked)
		}
		switch {
		case sub.Browse:
			c.browse(patterns)
		case !sub.Topic && (len(patterns) > 1 || sub.Source.IsPattern()):
			refused = c.merge(patterns, slices.Collect(named.Members()), traits)
		case !sub.Topic:
			c.subscribe(patterns[0], kind, traits, false)
		default:
			c.subscribe(name, kind, traits, sub.Retroactive && b.replica.State().Level() >= codec.Stepwise)
		}
		if refused == nil {
			s.consumers[id], b.consumers[c.number], c.crowd = c, c, b.crowds.join(&sub)
		}
		return refused
	})
}

func (c *consumer) subscribe(name destination.Name, kind queue.Kind, traits queue.Traits, retroactive bool) {
	b := c.session.broker
	c.queue = name
	c.allowStandby()
	b.readers.ReplaceOrInsert(reader{name, c})
	command := &fsm.Subscribe{Consumer: c.number, Queue: name, Kind: kind, Credit: c.credit, Traits: traits, Client: c.session.client(), Retroactive: retroactive}
	c.declareInterest(command)
	b.proposals.Propose(command, replica.OnAnswer(func(a *fsm.Answer) {
		switch {
		case a.Refusal != nil:
			c.remove()
		case traits.Selective && !c.removed():
			c.startSelection(c.number, name)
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
	case !sub.Browse && slices.Contains(slices.Collect(sub.Source.Members()), destination.Jobs):
		return refusal.New(refusal.BadRequest, "%q is the scheduler's own; look at its jobs with `sluice queue peek`", destination.Jobs)
	case sub.Browse && sub.Topic:
		return refusal.New(refusal.BadRequest, "a topic holds no messages to browse; name a queue")
	case sub.Durable != "" && !sub.Topic:
		return refusal.New(refusal.BadRequest, "only a topic subscription takes a durable name; a queue is durable already")
	}
	return s.broker.shedding()
}

// patterns checks a subscription's names, and returns the different members of its source.
func (sub *Subscription) patterns(state fsm.View) (patterns []destination.Name, _ *refusal.Error) {
	if sub.Durable != "" {
		if err := destination.Name(sub.Durable).Check(); err != nil {
			return nil, refusal.Invalid(err)
		}
	}
	if n := sub.Source.MemberCount(); n > maxPatterns {
		return nil, refusal.New(refusal.TooLarge, "the source lists %d names; use at most %d, or a pattern", n, maxPatterns)
	}
	for pattern := range sub.Source.Members() {
		// A queue that exists needs no check: its name may have passed that of a build with newer Unicode tables.
		if _, exists := state.Queue(pattern); sub.Topic || pattern.IsSubscription() || !exists {
			if err := pattern.CheckPattern(); err != nil {
				return nil, refusal.Invalid(err)
			}
		}
		if !slices.Contains(patterns, pattern) {
			patterns = append(patterns, pattern)
		}
	}
	return patterns, nil
}

// Prefetch is the one in force for a consumer that asked for this, on a queue of this policy and kind.
func Prefetch(asked int, policy *queue.Policy, kind queue.Kind) int {
	byKind := [...]int{queue.Plain: queuePrefetch, queue.Durable: durablePrefetch, queue.Subscriber: maxPrefetch}
	choices := []int{asked, policy.Prefetch, byKind[kind]}
	return min(choices[slices.IndexFunc(choices, func(n int) bool { return n != queue.Unset })], maxPrefetch)
}

// locate works out the name and kind of what the consumer reads.
func (c *consumer) locate(sub *Subscription) (destination.Name, queue.Kind) {
	switch {
	case sub.Durable != "":
		return destination.Subscription(sub.Durable, sub.Source), queue.Durable
	case sub.Topic:
		return destination.Subscription(fmt.Sprintf("*%d.%d", c.session.broker.proposals.Owner(), c.number), sub.Source), queue.Subscriber
	}
	return sub.Source, queue.Plain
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
		case st.Verdict > Expired:
			return refusal.New(refusal.BadRequest, "there is no verdict %d", st.Verdict)
		}
		if st.DeadLetter != "" {
			if err := st.DeadLetter.Check(); err != nil {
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
	s.broker.replica.Lock()
	defer s.broker.replica.Unlock()
	if c := s.consumers[id]; c != nil {
		c.renewedAt = s.broker.replica.Now()
	}
}

// Hint passes on what a transport has learnt of a consumer that is not paced.
func (s *Session) Hint(id ConsumerID, hint Hint) {
	s.broker.replica.Lock()
	defer s.broker.replica.Unlock()
	if c := s.consumers[id]; c != nil && !c.paced {
		c.hinted(hint, c.len() >= c.credit.Messages || c.bytes >= c.credit.Bytes, s.broker.replica.Now())
		if hint >= Hungry {
			c.widen()
		}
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

// client says who a session is, for the log to keep with its leases and acks. It is empty below the level Stepwise.
func (s *Session) client() string {
	if s.broker.replica.State().Level() < codec.Stepwise {
		return ""
	}
	id := &s.identity
	who := strings.TrimPrefix(id.User+"@"+id.Remote, "@")
	if id.ClientName != "" {
		who += fmt.Sprintf(" (%.60s)", id.ClientName)
	}
	return who + ", connection " + s.connectionID().String()
}
