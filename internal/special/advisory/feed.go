package advisory

import (
	"math"
	"slices"
	"sync"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/access"
	"github.com/sluicemq/sluice/internal/auth"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/jmsmodel/javaio"
	"github.com/sluicemq/sluice/internal/refusal"
)

// A feed may always hold ownBytes, and more while all the node's feeds hold less than sharedBytes.
const (
	ownBytes    = 64 << 10
	sharedBytes = 64 << 20
	// newsBytes is about what an advisory takes beyond its advice.
	newsBytes = 128
)

// news is an advisory before it is anybody's message. Feeds share it.
type news struct {
	family *family
	about  jmsmodel.Destination
	advice jmsmodel.Advice
	// peers counts the destination's consumers or producers.
	peers int
	bytes int
}

// Feed is the advisories that one subscriber has yet to be sent. It is safe for concurrent use.
type Feed struct {
	advisor  *Advisor
	may      *auth.Permissions
	patterns []destination.Name
	families []*family
	url      string
	changed  chan struct{}

	mu      sync.Mutex
	waiting []*news
	bytes   int
	lastID  jmsmodel.MessageID
	// discarded counts the advisories of messages that there was no room for since the last one that was taken.
	discarded int64
	// ended is why it takes no more.
	ended *refusal.Error
}

// incidents is the kinds that the feed is made from.
func (f *Feed) incidents() (kinds fsm.IncidentKind) {
	for _, family := range f.families {
		kinds |= family.incidents
	}
	return kinds
}

func (f *Feed) followsParties() bool {
	return slices.ContainsFunc(f.families, func(family *family) bool { return family.incidents == 0 })
}

// wants reports whether the subscriber has asked for an advisory about a destination, and may see it.
func (f *Feed) wants(family *family, about jmsmodel.Destination) bool {
	if !slices.Contains(f.families, family) {
		return false
	}
	topic := family.topic(about).BrokerName()
	if !slices.ContainsFunc(f.patterns, func(p destination.Name) bool { return jmsmodel.Covers(p, topic) }) {
		return false
	}
	if family == connections {
		return true
	}
	targets := about.Targets()
	return len(targets) > 0 && !slices.ContainsFunc(targets, func(d destination.Destination) bool { return !f.maySee(family, d.Name) })
}

func (f *Feed) maySee(family *family, name destination.Name) bool {
	if family.ofMessages() && name.IsTemporary() {
		r := f.advisor.replica
		r.Lock()
		defer r.Unlock()
		return f.may.NeedToPeek(r.State(), name) == nil
	}
	return slices.ContainsFunc(family.rights, func(right access.Right) bool { return f.may.Allows(right, name) })
}

// offer adds news if the subscriber wants it. With no room, news of a message is discarded. Any other ends the feed,
// as its subscriber would go on believing what is no longer so.
func (f *Feed) offer(n *news) {
	if !f.wants(n.family, n.about) {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	size := n.bytes + newsBytes
	switch room := f.bytes+size <= ownBytes || f.advisor.held.Load()+int64(size) <= n.family.share(); {
	case f.ended != nil:
	case room:
		f.waiting = append(f.waiting, n)
		f.charge(size)
	case n.family.ofMessages():
		f.discarded++
	default:
		f.end(fellBehind)
	}
	f.signal()
}

var fellBehind = refusal.New(refusal.Overloaded, "a subscriber of advisories has fallen too far behind; connect again, and ack them as they come")

// share keeps half of the node's room for the news that cannot be discarded.
func (f *family) share() int64 {
	if f.ofMessages() {
		return sharedBytes / 2
	}
	return sharedBytes
}

func (f *Feed) discard(n int64) {
	if slices.ContainsFunc(f.families, (*family).ofMessages) {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.discarded += n
	}
}

func (f *Feed) charge(bytes int) {
	f.bytes += bytes
	f.advisor.held.Add(int64(bytes))
}

func (f *Feed) end(cause *refusal.Error) {
	f.charge(-f.bytes)
	f.waiting, f.ended = nil, cause
	f.signal()
}

func (f *Feed) fail(cause *refusal.Error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.end(cause)
}

func (f *Feed) signal() {
	select {
	case f.changed <- struct{}{}:
	default:
	}
}

// Changed has a token when there may be something to take, or the feed may have ended.
func (f *Feed) Changed() <-chan struct{} { return f.changed }

// Err says why the feed has ended, if it has.
func (f *Feed) Err() *refusal.Error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.ended
}

// Take returns the next advisory, or nil.
func (f *Feed) Take() *jmsmodel.Message {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.waiting) == 0 {
		return nil
	}
	n := f.waiting[0]
	f.waiting[0], f.waiting = nil, f.waiting[1:]
	f.charge(-n.bytes - newsBytes)
	m := f.word(n)
	if f.discarded > 0 && n.family.ofMessages() {
		m.Properties, f.discarded = append(m.Properties, count("discardedCount", f.discarded)), 0
	}
	return m
}

// word makes the message that ActiveMQ would send.
func (f *Feed) word(n *news) *jmsmodel.Message {
	if n.family == unheard { // which is the message itself
		m := *n.advice.(*jmsmodel.Message)
		m.Destination, m.Properties = n.family.topic(n.about), slices.Clip(m.Properties)
		return &m
	}
	f.lastID.Sequence++
	m := &jmsmodel.Message{
		ID: f.lastID, Destination: n.family.topic(n.about), Type: jmsmodel.AdvisoryType, Form: jmsmodel.Empty, Advice: n.advice,
		Properties: []javaio.Entry{text("originBrokerName", jmsmodel.BrokerName), text("originBrokerId", jmsmodel.BrokerName), text("originBrokerURL", f.url)},
	}
	switch n.family {
	case consumers:
		m.Properties = append(m.Properties, count("consumerCount", int64(n.peers)))
	case producers:
		m.Properties = append(m.Properties, count("producerCount", int64(n.peers)))
	case expired:
		m.Properties = append(m.Properties, text("orignalMessageId", n.advice.(*jmsmodel.Message).ID.String())) // as ActiveMQ spells it
	}
	return m
}

func text(name, value string) javaio.Entry {
	return javaio.Entry{Name: name, Value: javaio.Text(value)}
}

func count(name string, n int64) javaio.Entry {
	return javaio.Entry{Name: name, Value: javaio.Value{Type: javaio.Integer, Bits: min(n, math.MaxInt32)}}
}

// Close ends the subscription.
func (f *Feed) Close() {
	f.fail(refusal.New(refusal.Canceled, "the subscription is closed"))
	f.advisor.witness.leave(f)
	f.advisor.follower.leave(f)
}
