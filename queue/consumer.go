package queue

import (
	"cmp"
	"iter"
	"slices"
	"sort"

	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/sat"
)

// ConsumerID names a consumer by its node's incarnation and that node's own number for it.
type ConsumerID struct{ Owner, Number uint64 }

// Code lists the stored fields.
func (id *ConsumerID) Code(c *codec.Coder) {
	codec.Int(c, &id.Owner)
	codec.Int(c, &id.Number)
}

// Compare orders consumers by their owners, and then by their numbers.
func (id ConsumerID) Compare(other ConsumerID) int {
	return cmp.Or(cmp.Compare(id.Owner, other.Owner), cmp.Compare(id.Number, other.Number))
}

// Credit is how much a consumer may hold. Its node works that out from its pace.
type Credit struct {
	// Messages bounds its leases, and Bytes their size; the last one may overshoot Bytes.
	Messages int
	Bytes    int64
	// Workers is how many leases it would be working on at once. Those beyond wait in a buffer.
	Workers int
}

// Code lists the stored fields.
func (cr *Credit) Code(c *codec.Coder) {
	codec.Int(c, &cr.Messages)
	codec.Int(c, &cr.Bytes)
	codec.Int(c, &cr.Workers)
}

// Lease is a consumer's hold on a message.
type Lease struct {
	Tag     uint64
	Key     Key
	Ref     Ref
	At      sat.Time
	Permits []Permit
	stage   stage
	ended   bool
}

// Code lists the stored fields.
func (l *Lease) Code(c *codec.Coder) {
	codec.Int(c, &l.Tag)
	l.Key.Code(c)
	l.Ref.Code(c)
	l.At.Code(c)
	codec.Records(c, &l.Permits)
	codec.Added(c, codec.Stepwise, &l.stage, func(c *codec.Coder, s *stage) { codec.Enum(c, s, readmitted) })
}

// Consumer is one reader of a queue, with its leases.
type Consumer struct {
	ID    ConsumerID
	Queue destination.Name
	// Client says who it is, in words for an operator.
	Client string
	Traits

	// joined says how old it is, compared with the queue's other consumers.
	joined uint64
	// groups and buckets are those that it owns, if it is sticky.
	groups  []group
	buckets []bucket
	// outranks says that its queue has a consumer of a lower priority. It is derived.
	outranks bool
	// picks are what it wants next, if it is selective. It has seen the places up to looked.
	picks  []Spot
	looked uint64

	credit  Credit
	lastTag uint64
	// served says how long ago it was served, compared with the queue's other consumers.
	served uint64
	// leases are in tag order. Ended ones stay as gaps until that is worth mending, but
	// never at either end.
	leases []Lease
	held   int
	bytes  sat.Size
	// leaseWeight is the sum of theirs.
	leaseWeight int
	arrears     arrears
}

// Code lists the stored fields.
func (c *Consumer) Code(coder *codec.Coder) {
	c.ID.Code(coder)
	codec.String(coder, &c.Queue)
	c.Traits.Code(coder)
	codec.Int(coder, &c.joined)
	codec.Slice(coder, &c.buckets, codec.Int)
	codec.Records(coder, &c.picks)
	codec.Int(coder, &c.looked)
	c.credit.Code(coder)
	codec.Int(coder, &c.lastTag)
	codec.Int(coder, &c.served)
	c.codeLeases(coder)
	c.arrears.code(coder)
	codec.Added(coder, codec.Stepwise, &c.Client, codec.String)
	codec.AddedRecords(coder, codec.Stepwise, &c.groups)
}

func (c *Consumer) codeLeases(coder *codec.Coder) {
	c.closeGaps()
	if codec.Records(coder, &c.leases); coder.Reading() {
		for i := range c.leases {
			c.count(&c.leases[i])
		}
	}
}

func (c *Consumer) count(lease *Lease) {
	c.held++
	c.bytes.Add(lease.Ref.Size)
	c.leaseWeight += lease.weight()
	if lease.Asking() {
		c.arrears.asking++
	}
}

func (c *Consumer) uncount(lease *Lease) {
	c.held--
	c.bytes.Sub(lease.Ref.Size)
	c.leaseWeight -= lease.weight()
	if lease.Asking() {
		c.arrears.asking--
	}
}

// JoinedAfter reports whether it came later than a number from NewID was given out.
func (c *Consumer) JoinedAfter(id uint64) bool { return c.joined > id }

// Leases yields its leases, oldest first, for reading only.
func (c *Consumer) Leases() iter.Seq[*Lease] {
	return func(yield func(*Lease) bool) {
		for i := range c.leases {
			if !c.leases[i].ended && !yield(&c.leases[i]) {
				return
			}
		}
	}
}

// Lease returns the lease with the given tag for reading only, or nil if it has ended.
func (c *Consumer) Lease(tag uint64) *Lease {
	// Leases mostly end in order, so the oldest is worth a look before searching.
	at := 0
	if len(c.leases) == 0 || c.leases[0].Tag != tag {
		at = sort.Search(len(c.leases), func(i int) bool { return c.leases[i].Tag >= tag })
	}
	if at == len(c.leases) || c.leases[at].Tag != tag || c.leases[at].ended {
		return nil
	}
	return &c.leases[at]
}

func (c *Consumer) hasRoom() bool {
	return (c.held < c.credit.Messages || c.claimsMore()) && c.bytes.Int64() < c.credit.Bytes && !c.arrears.any()
}

func (c *Consumer) idle() bool { return c.held < c.credit.Workers }

func (c *Consumer) closeGaps() {
	if len(c.leases) != c.held {
		c.leases = slices.DeleteFunc(c.leases, func(l Lease) bool { return l.ended })
	}
}

// drop removes a lease, and returns it.
func (c *Consumer) drop(lease *Lease) Lease {
	dropped := *lease
	c.uncount(lease)
	*lease = Lease{Tag: lease.Tag, ended: true}
	for len(c.leases) > 0 && c.leases[0].ended {
		c.leases = c.leases[1:]
	}
	for len(c.leases) > 0 && c.leases[len(c.leases)-1].ended {
		c.leases = c.leases[:len(c.leases)-1]
	}
	if len(c.leases) > 2*c.held+pageLength {
		c.closeGaps()
	}
	return dropped
}

// Attach adds a consumer that was read from storage, with its leases.
func (q *Queue) Attach(c *Consumer) {
	for lease := range c.Leases() {
		q.leases.add(lease)
	}
	q.roster.add(c)
	q.attachDebtor(c)
}

// SetCredit changes how much a consumer may hold from now on.
func (q *Queue) SetCredit(c *Consumer, credit Credit) {
	q.roster.willing.Delete(c)
	c.credit = credit
	q.roster.enlist(c)
}
