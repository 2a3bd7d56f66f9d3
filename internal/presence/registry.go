package presence

import (
	"crypto/rand"
	"slices"
	"sync"
	"time"

	"github.com/google/btree"

	"github.com/sluicemq/sluice/internal/jmsmodel"
)

const (
	// maxBytes bounds the journal, and one page of a census.
	maxBytes = 4 << 20
	// partyBytes is about what a party takes beyond its texts.
	partyBytes = 320
	// followedFor is how long the journal is kept after a node has asked for it.
	followedFor = 10 * time.Second
)

// Party is a connection, a consumer or a producer, whichever is not nil. It does not change once it is listed.
type Party struct {
	Client   *jmsmodel.Client   `json:",omitempty"`
	Consumer *jmsmodel.Consumer `json:",omitempty"`
	Producer *jmsmodel.Producer `json:",omitempty"`
	User     string
	// Measure reads a consumer's figures, on its own node. A census that asks for them has them in Figures.
	Measure func() Figures `json:"-"`
	Figures Figures        `json:",omitzero"`

	// Serial is its place among the node's changes, and Since when that was, in nanoseconds by the node's clock.
	Serial uint64
	Since  int64
}

// Figures counts a consumer's messages.
type Figures struct{ Sent, Settled, Held int64 }

// Advice describes the party.
func (p *Party) Advice() jmsmodel.Advice {
	switch {
	case p.Consumer != nil:
		return p.Consumer
	case p.Producer != nil:
		return p.Producer
	}
	return p.Client
}

// Destination is what a consumer reads or a producer sends to.
func (p *Party) Destination() jmsmodel.Destination {
	switch {
	case p.Consumer != nil:
		return p.Consumer.From
	case p.Producer != nil:
		return p.Producer.To
	}
	return jmsmodel.Destination{}
}

// Bytes is about how much memory it takes.
func (p *Party) Bytes() int {
	n := partyBytes + len(p.User) + len(p.Destination().Name) + len(p.identity().id.Connection)
	if c := p.Consumer; c != nil {
		n += len(c.ClientID) + len(c.Durable) + len(c.Selector)
	} else if p.Client != nil {
		n += len(p.Client.ClientID)
	}
	return n
}

// change is a party's arrival, or the departure of the one with the serial Left.
type change struct {
	Party *Party `json:",omitempty"`
	Left  uint64 `json:",omitempty"`
	At    int64
}

func (c change) bytes() int {
	if c.Party == nil {
		return partyBytes / 8
	}
	return c.Party.Bytes()
}

// position is a moment in one run of a node.
type position struct {
	Run    string
	Serial uint64
}

// Registry is the parties of one node. It is safe for concurrent use, and waits for nothing.
type Registry struct {
	mu      sync.Mutex
	now     position
	parties *btree.BTreeG[*Party]
	// journal has the latest changes, of journalBytes in all.
	journal       []change
	journalBytes  int
	followedUntil time.Time
}

// NewRegistry returns an empty one.
func NewRegistry() *Registry {
	return &Registry{now: position{Run: rand.Text()}, parties: btree.NewG(16, func(a, b *Party) bool { return a.Serial < b.Serial })}
}

// Add lists a party.
func (r *Registry) Add(p *Party) {
	r.mu.Lock()
	defer r.mu.Unlock()
	p.Serial, p.Since = r.now.Serial+1, time.Now().UnixNano()
	r.parties.ReplaceOrInsert(p)
	r.record(change{Party: p, At: p.Since})
}

// Remove undoes Add. It does nothing for nil, or for a party that is not listed.
func (r *Registry) Remove(p *Party) {
	if p == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, listed := r.parties.Delete(p); listed {
		r.record(change{Left: p.Serial, At: time.Now().UnixNano()})
	}
}

func (r *Registry) record(c change) {
	if r.now.Serial++; time.Now().After(r.followedUntil) {
		r.journal, r.journalBytes = nil, 0
		return
	}
	r.journal, r.journalBytes = append(r.journal, c), r.journalBytes+c.bytes()
	for r.journalBytes > maxBytes {
		r.journalBytes -= r.journal[0].bytes()
		r.journal[0], r.journal = change{}, r.journal[1:]
	}
}

// page is some of a node's parties, in the order that they came.
type page struct {
	position
	Parties []*Party
	More    bool
}

func (r *Registry) page(after uint64, follow bool) page {
	r.mu.Lock()
	defer r.mu.Unlock()
	if follow {
		r.followedUntil = time.Now().Add(followedFor)
	}
	found, room := page{position: r.now}, maxBytes
	r.parties.AscendGreaterOrEqual(&Party{Serial: after + 1}, func(p *Party) bool {
		if found.More = room <= 0; !found.More {
			found.Parties, room = append(found.Parties, p), room-p.Bytes()
		}
		return !found.More
	})
	return found
}

// update is what has changed on a node since some position. Lost says that the node no longer knows.
type update struct {
	position
	Changes []change
	Lost    bool
}

func (r *Registry) since(from position) update {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.followedUntil = time.Now().Add(followedFor)
	missed := r.now.Serial - from.Serial
	if from.Run != r.now.Run || missed > uint64(len(r.journal)) {
		return update{Lost: true}
	}
	return update{position: r.now, Changes: slices.Clone(r.journal[len(r.journal)-int(missed):])}
}
