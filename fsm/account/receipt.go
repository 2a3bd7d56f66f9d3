package account

import (
	"cmp"
	"encoding/binary"
	"time"

	"github.com/sluicemq/sluice/fsm/internal/agenda"
	"github.com/sluicemq/sluice/fsm/store"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/queue"
)

// A grant whose answer is lost with a node is asked for again, and a receipt keeps that from being charged twice.
// Without one the quota only admits less than it could, so receipts may be dropped at any bound.
const (
	// receiptLife is the least time that a client's receipts outlast its last grant.
	receiptLife = time.Minute
	// receiptWords is the length of the bitmap of a client's latest calls: about 4,000 of them.
	receiptWords, callsPerWord = 64, 64
	// maxReceiptHolders bounds the clients of a cluster that have receipts, which stay in memory.
	maxReceiptHolders = 100_000
)

// Call tells a client's resend from its other requests. It is empty for one that is never resent.
type Call struct {
	Client, Seq uint64
	Resent      bool
}

// Code lists the logged fields.
func (call *Call) Code(c *codec.Coder) {
	codec.Int(c, &call.Client)
	codec.Int(c, &call.Seq)
	codec.Bool(c, &call.Resent)
}

// granted is the receipts of one client: a bit for each call, from the number first*callsPerWord on.
type granted struct {
	client, first uint64
	words         []uint64
	// It is deleted when it is due, unless it has been used since that time was set.
	due  sat.Time
	used bool
}

func (g *granted) Code(c *codec.Coder) {
	codec.Int(c, &g.client)
	codec.Int(c, &g.first)
	codec.Slice(c, &g.words, codec.Int)
	g.due.Code(c)
	codec.Bool(c, &g.used)
}

func weighGranted(_ int, g *granted) int { return 2*queue.RecordWeight + 8*len(g.words) }

// has works on nil too. The index of a call before the first wraps round, to far beyond the last.
func (g *granted) has(seq uint64) bool {
	return g != nil && seq/callsPerWord-g.first < uint64(len(g.words)) && g.words[seq/callsPerWord-g.first]>>(seq%callsPerWord)&1 == 1
}

func (g *granted) add(seq uint64) {
	word := seq / callsPerWord
	if word < g.first {
		return
	}
	if word-g.first >= receiptWords {
		forgotten := word - g.first - receiptWords + 1
		g.first, g.words = g.first+forgotten, g.words[min(forgotten, uint64(len(g.words))):]
	}
	for uint64(len(g.words)) <= word-g.first {
		g.words = append(g.words, 0)
	}
	g.words[word-g.first] |= 1 << (seq % callsPerWord)
}

// receipts remembers which recent calls were granted.
type receipts struct {
	host    Host
	meters  *Meters
	clients *store.Table[uint64, granted, *granted]
	// due is derived.
	due agenda.Agenda[uint64]
}

func openReceipts(s *store.Store, host Host, meters *Meters) receipts {
	rs := receipts{
		host: host, meters: meters, due: agenda.New(cmp.Compare[uint64]),
		clients: store.Resident(s, store.Receipts, binary.BigEndian.AppendUint64, func(g *granted) uint64 { return g.client }).
			Ordered(cmp.Compare[uint64]).Metered(meters.usage.MetadataMeter(ProducerMetadata), weighGranted),
	}
	for g := range rs.clients.All() {
		rs.due.Set(g.client, g.due)
	}
	return rs
}

// redeem reports whether a resend has a receipt, which is good once: no way of retrying makes it a free pass.
func (rs receipts) redeem(call Call) bool {
	if !call.Resent || !rs.clients.Peek(call.Client).has(call.Seq) {
		return false
	}
	g := rs.clients.Edit(call.Client)
	g.words[call.Seq/callsPerWord-g.first] &^= 1 << (call.Seq % callsPerWord)
	return true
}

// issue leaves the last half of the metadata to producers, who cannot do without.
func (rs receipts) issue(call Call) {
	if call.Client == 0 {
		return
	}
	g := rs.clients.Edit(call.Client)
	switch {
	case g != nil:
		g.used = true
	case rs.clients.Len() >= maxReceiptHolders || !rs.meters.Roomy(ProducerMetadata, sat.Size{}):
		return
	default:
		g = &granted{client: call.Client, first: max(call.Seq/callsPerWord+1, receiptWords) - receiptWords}
		rs.clients.Put(g.client, g)
		rs.keep(g)
	}
	g.add(call.Seq)
}

func (rs receipts) keep(g *granted) {
	g.due, g.used = rs.host.Now().Add(receiptLife), false
	rs.due.Set(g.client, g.due)
}

// expire deletes those of silent clients, for as long as there are steps.
func (rs receipts) expire() {
	for client, due := rs.due.First(rs.host.Now()); due && rs.host.Step(); client, due = rs.due.First(rs.host.Now()) {
		if g := rs.clients.Edit(client); g.used {
			rs.keep(g)
		} else {
			rs.due.Set(client, sat.Time{})
			rs.clients.Delete(client)
		}
	}
}

// unpaid cuts a request that has a receipt down to what must be asked again. A permit has ended with its node, and
// a leaky bucket's slot has passed.
func (cs *Callers) unpaid(r Request) Request {
	rest := r
	rest.Quotas, rest.Parts, rest.Call = nil, nil, Call{}
	for i, name := range r.Quotas {
		if q := cs.quotas.rules[name]; q != nil && q.common.Settles() {
			continue
		}
		if rest.Quotas = append(rest.Quotas, name); len(r.Parts) > 0 {
			rest.Parts = append(rest.Parts, r.Part(i))
		}
	}
	return rest
}
