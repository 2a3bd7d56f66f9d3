package client

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/transport/wire"
)

const (
	// These bound the keys that have been split off, and the cost of their publishes. Beyond either, a blocked key
	// holds up its destination's others. A node takes twice as many producers.
	maxSides, maxSideBytes = 8192, 64 << 20
	// sideIdle is how long a key stays split off after its last publish, since it is likely to be blocked again.
	// It is less than producerIdle.
	sideIdle = 10 * time.Second
)

// sides has the keys that a quota has blocked, each with a producer of its own, so that their destination's
// other keys go on. A key changes producers only with all its publishes unanswered and not in flight, so its order holds.
type sides struct {
	producers map[destinationKey]*producer
	// keyHeaders has the key_header of the destinations among them.
	keyHeaders map[stream]string
	bytes      int
	nextPrune  time.Time
}

type destinationKey struct {
	stream
	key string
}

func (s *sides) keyOf(to stream, o *outgoing) string {
	m, header := &o.publish.Message, s.keyHeaders[stream{to: to.to, topic: to.topic}]
	if i := slices.IndexFunc(m.Headers, func(h wire.Header) bool { return h.Name == header }); m.Key == "" && header != "" && i >= 0 {
		return m.Headers[i].Value
	}
	return m.Key
}

// find returns nil for a publish whose key is with its destination's others.
func (s *sides) find(to stream, o *outgoing) *producer {
	if len(s.producers) == 0 {
		return nil
	}
	s.prune()
	key := destinationKey{to, s.keyOf(to, o)}
	if p := s.producers[key]; p != nil && p.spent() {
		delete(s.producers, key)
		delete(p.client.producers, p.stream)
	}
	return s.producers[key]
}

// spent reports whether a side has nothing more to keep in order, and is not worth keeping.
func (p *producer) spent() bool {
	return p.head == nil && (p.several || time.Since(p.lastUsed) > sideIdle || len(p.client.sides.producers) >= maxSides)
}

func (s *sides) prune() {
	if now := time.Now(); now.After(s.nextPrune) {
		s.nextPrune = now.Add(time.Second)
		maps.DeleteFunc(s.producers, func(_ destinationKey, p *producer) bool {
			spent := p.spent()
			if spent {
				delete(p.client.producers, p.stream)
			}
			return spent
		})
	}
}

// mixed reports whether the node is to turn back a publish that is blocked for its key.
func (p *producer) mixed() bool {
	s := &p.client.sides
	return p.stream.side == 0 && len(s.producers) < maxSides && s.bytes < maxSideBytes
}

// weigh adds to the cost of what a producer holds.
func (p *producer) weigh(cost int) {
	if p.bytes += cost; p.stream.side != 0 {
		p.client.sides.bytes += cost
	}
}

// turnedBack notes a reply with Split. The node turns back all later publishes too, until they are sent again.
func (p *producer) turnedBack(o *outgoing, f *wire.Reply) {
	s := &p.client.sides
	if s.producers == nil {
		s.producers, s.keyHeaders = map[destinationKey]*producer{}, map[stream]string{}
	}
	if len(s.producers) == 0 && len(s.keyHeaders) > keptProducers {
		clear(s.keyHeaders)
	}
	if p.rewind, s.keyHeaders[p.stream] = true, f.KeyHeader; f.Code != refusal.QuotaExceeded {
		return
	}
	if p.blockedKeys == nil {
		p.blockedKeys = map[string]bool{}
	}
	p.blockedKeys[s.keyOf(p.stream, o)] = true
}

// split gives each blocked key a producer, and returns what sends the publishes that have moved. One that may
// be stored already must keep its producer and its number. If there are any, their keys stay, and all others leave.
func (p *producer) split() (pump func()) {
	c, to, blocked := p.client, p.stream, p.blockedKeys
	p.blockedKeys = nil
	home := p
	for o := p.head; o != nil; o = o.next {
		if o.publish.Resent {
			if home == p {
				p.stream.side, p.several, c.sides.bytes = c.nextSide(), true, c.sides.bytes+p.bytes
				c.producers[p.stream], home = p, c.newProducer(to)
			}
			c.sides.producers[destinationKey{to, c.sides.keyOf(to, o)}] = p
		}
	}
	moved := map[*producer]bool{}
	for o := p.head; o != nil; {
		key, next := destinationKey{to, c.sides.keyOf(to, o)}, o.next
		if c.sides.producers[key] == nil && blocked[key.key] && len(c.sides.producers) < maxSides {
			c.sides.producers[key] = c.newProducer(stream{to: to.to, topic: to.topic, side: c.nextSide()})
		}
		if target := cmp.Or(c.sides.producers[key], home); target != p {
			p.remove(o)
			target.append(o)
			moved[target] = true
		}
		o = next
	}
	return func() {
		for target := range moved {
			target.pump()
		}
	}
}

func (c *Client) nextSide() uint64 {
	c.serial++
	return c.serial
}

// causeFor is what a publish waits for, in words that name no other's key.
func (p *producer) causeFor(o *outgoing) *Error {
	keyOf := p.client.sides.keyOf
	if p.blocker == nil || !p.cause.has(refusal.QuotaExceeded) || keyOf(p.stream, p.blocker) == keyOf(p.stream, o) {
		return p.cause
	}
	behind := *p.cause
	behind.Message = fmt.Sprintf("quota %q holds back an earlier publish to %q", behind.Limit, o.publish.To)
	return &behind
}
