package client

import (
	"maps"
	"strconv"
	"time"

	"github.com/sluicemq/sluice/internal/refusal"
)

const (
	// A client with more than keptProducers forgets those unused for producerIdle.
	keptProducers = 1024
	producerIdle  = time.Minute
	// crowdedBytes is the unanswered cost, of all producers, beyond which they share a link equally.
	crowdedBytes = 4 << 20

	// A producer that is shed again and again slows down until it resends about resendRate
	// bytes a second, or waits maxResendPause. Otherwise large messages going round in
	// circles would crowd out the acks that make room for them.
	resendRate     = 256 << 10
	maxResendPause = 2 * time.Second
)

// stream names a producer. There is one for each destination and one for each transaction
// under way, because a blocked publish holds up all later ones of its producer. Side numbers one that
// has been split off for blocked keys.
type stream struct {
	to          string
	topic       bool
	transaction int
	side        uint64
}

// producer sends one stream in order and within its window, over whichever link is there.
type producer struct {
	client   *Client
	stream   stream
	name     string
	seq      uint64
	lastUsed time.Time

	// head to tail is all that is unanswered, in order, and unsent the next to go.
	head, tail, unsent *outgoing
	// bytes is the cost of all those.
	bytes int

	link     *link
	window   int
	inFlight int // in bytes of cost

	// rewind says to start again from head, once nothing is in flight and pause is over.
	rewind bool
	// blockedKeys are to be split off then.
	blockedKeys map[string]bool
	// several marks a side with more than one key, which they should leave as soon as they can.
	several bool
	pause   *time.Timer
	// backoff is the last pause, until a publish gets through.
	backoff time.Duration
	// cause is what the stream waits for, and blocker the publish that the node holds.
	cause   *Error
	blocker *outgoing
}

func (c *Client) producerFor(o *outgoing) *producer {
	key := stream{to: string(o.publish.To), topic: o.publish.Topic}
	if o.commit != nil {
		key = stream{transaction: 1}
		for p := c.producers[key]; p != nil && p.head != nil; p = c.producers[key] {
			key.transaction++
		}
	} else if side := c.sides.find(key, o); side != nil {
		return side
	}
	if p := c.producers[key]; p != nil {
		return p
	}
	return c.newProducer(key)
}

func (c *Client) newProducer(key stream) *producer {
	if len(c.producers) >= max(c.sweepAt, keptProducers) {
		maps.DeleteFunc(c.producers, func(_ stream, p *producer) bool {
			return p.head == nil && time.Since(p.lastUsed) > producerIdle
		})
		c.sweepAt = 2 * len(c.producers)
	}
	c.serial++
	p := &producer{client: c, stream: key, name: c.name + "." + strconv.FormatUint(c.serial, 36), lastUsed: time.Now()}
	c.producers[key] = p
	return p
}

func (p *producer) add(o *outgoing) {
	p.append(o)
	p.pump()
}

func (p *producer) append(o *outgoing) {
	p.seq++
	p.weigh(o.cost)
	o.publish.Producer, o.publish.Seq = p.name, p.seq
	o.producer, o.prev = p, p.tail
	if p.tail == nil {
		p.head = o
	} else {
		p.tail.next = o
	}
	p.tail = o
	if p.unsent == nil {
		p.unsent = o
	}
}

func (p *producer) remove(o *outgoing) {
	p.weigh(-o.cost)
	if p.unsent == o {
		p.unsent = o.next
	}
	if o.prev == nil {
		p.head = o.next
	} else {
		o.prev.next = o.next
	}
	if o.next == nil {
		p.tail = o.prev
	} else {
		o.next.prev = o.prev
	}
	o.prev, o.next = nil, nil
}

// pump sends what may be sent. A producer changes links only with nothing in flight, so
// its publishes cannot overtake each other through two nodes.
func (p *producer) pump() {
	if p.head == nil {
		p.cause, p.blockedKeys = nil, nil
		return
	}
	l := p.client.route()
	if held := p.head.leases; held != nil && held.err == nil {
		l = held
	}
	if p.inFlight > 0 && (l != p.link || p.rewind) || p.pause != nil || l == nil {
		return
	}
	if l != p.link {
		p.link, p.window = l, l.welcome.Window
	}
	if p.rewind {
		p.rewind, p.unsent, p.cause = false, p.head, nil
		if len(p.blockedKeys) > 0 {
			defer p.split()()
		}
	}
	for o := p.unsent; o != nil; o = p.unsent {
		if refused := o.oversize(l); refused != nil {
			o.conclude(refused)
			continue
		}
		if p.inFlight > 0 && p.inFlight+o.cost > p.allowance() {
			return
		}
		p.unsent, p.inFlight = o.next, p.inFlight+o.cost
		l.inFlight += o.cost
		o.send(l, p.head.publish.Seq-1)
	}
}

// allowance is the window, or less: windows together may hold more than a connection or its
// node can. One publish may always go, so this stops nobody, and it leaves room for acks.
func (p *producer) allowance() int {
	switch l := p.link; {
	case len(l.waiters) >= l.welcome.MaxRequests/2:
		return 0
	case l.inFlight >= crowdedBytes:
		return min(p.window, crowdedBytes/max(len(p.client.producers), 1))
	}
	return p.window
}

// landed takes o out of flight.
func (p *producer) landed(o *outgoing) {
	o.request, p.inFlight = 0, p.inFlight-o.cost
	p.link.inFlight -= o.cost
	if p.blocker == o {
		p.blocker, p.cause = nil, nil
	}
}

// shed arranges to send again what the node had no room for. The node refuses all later
// publishes as well until then, so the order holds.
func (p *producer) shed(o *outgoing, refused *Error) {
	if p.rewind {
		return
	}
	p.rewind = true
	p.backoff = max(refused.pause(), min(2*p.backoff, time.Duration(o.cost)*time.Second/resendRate, maxResendPause))
	p.pause = time.AfterFunc(p.backoff, func() {
		p.client.mu.Lock()
		defer p.client.mu.Unlock()
		p.pause = nil
		p.pump()
	})
	if p.blocker == nil && refused.has(refusal.Overloaded) {
		p.block(nil, refused)
	}
}

func (p *producer) block(blocker *outgoing, cause *Error) {
	p.blocker, p.cause = blocker, cause
	if c, to := p.client, string(p.head.publish.To); c.onBlocked != nil {
		c.notify(func() { c.onBlocked(to, cause) })
	}
}

// failAll ends all that waits for a link.
func (p *producer) failAll(cause *Error) {
	for o := p.head; o != nil; {
		next := o.next
		if o.request == 0 {
			o.abort(cause)
		}
		o = next
	}
}
