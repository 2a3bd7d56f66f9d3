package history

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/sluicemq/sluice/client"
)

// Promise is what holds for the messages of a queue or a topic, beyond what holds for all.
type Promise struct {
	// Subscriptions names the readers that must each get every message of a topic.
	Subscriptions []string
	// Ordered says that each reader starts the messages of a stream in order.
	Ordered bool
	// Input says that each message is acked by a transaction.
	Input bool
	// Padding is how many bytes each body has beyond its token.
	Padding int
}

// Promises are by the first word of a destination. One that has none is a plain queue.
type Promises map[string]Promise

func (p Promises) of(t Token) Promise {
	word, _, _ := strings.Cut(t.Destination, ".")
	return p[word]
}

// A Token tells one published message from every other.
type Token struct {
	Destination string
	// Stream is one producer's messages under one key, and Number their order.
	Stream string
	Number int
}

func (t Token) String() string { return fmt.Sprintf("%s %s %d", t.Destination, t.Stream, t.Number) }

// outcome is what a client was told.
type outcome int

const (
	unknown outcome = iota
	confirmed
	refused
)

func outcomeOf(err error) outcome {
	refusal, told := errors.AsType[*client.Error](err)
	switch {
	case err == nil:
		return confirmed
	case told && refusal.Code != "outcome_unknown":
		return refused
	}
	return unknown
}

type publish struct {
	outcome outcome
	// id is 0 unless a confirm gave it.
	id       uint64
	err      error
	sent, at time.Time
}

// Delivery is a message whose handler has started.
type Delivery struct {
	// reader is empty for a queue's message, and otherwise names the subscription.
	reader, destination, body string
	id                        uint64
	// acked means that the ack of this very delivery was confirmed.
	acked bool
}

// A transaction acks one message and publishes others.
type transaction struct {
	input   uint64
	outputs []Token
}

type purge struct {
	outcome     outcome
	asked, told time.Time
}

// History is all that the clients did and saw. It is safe for use by many goroutines.
type History struct {
	promises Promises

	mu           sync.Mutex
	tokens       int
	publishes    map[Token]publish
	deliveries   []*Delivery // in the order in which their handlers started
	transactions []transaction
	purges       map[string][]purge
	acquires     []acquire
	ledgers      []*Ledger
	noticed      Findings
	confirms     int
}

// New returns an empty history.
func New(promises Promises) *History {
	return &History{promises: promises, publishes: map[Token]publish{}, purges: map[string][]purge{}, noticed: Findings{}}
}

func (h *History) record(change func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	change()
}

// NewToken enters a publish before it is sent.
func (h *History) NewToken(destination, stream string) (t Token) {
	h.record(func() {
		h.tokens++
		t = Token{destination, destination + "/" + stream, h.tokens}
		h.publishes[t] = publish{sent: time.Now()}
	})
	return t
}

// Body is what to publish for a token.
func (h *History) Body(t Token) []byte {
	return []byte(strings.Repeat(t.String()+"\n", 1+t.Number%16) + strings.Repeat(" ", h.promises.of(t).Padding))
}

// Unsent takes back a token that is known never to have left its client.
func (h *History) Unsent(t Token) { h.record(func() { delete(h.publishes, t) }) }

// Published enters the answer to a publish. id is 0 if that had none. A token that has a dedup id may be
// published again, and then has the most that any of its answers says.
func (h *History) Published(t Token, id uint64, err error) {
	h.record(func() {
		before, now := h.publishes[t], publish{outcomeOf(err), id, err, h.publishes[t].sent, time.Now()}
		switch {
		case before.outcome == confirmed && err == nil && id != before.id:
			h.noticed.add(StoredTwice, "%v was confirmed as %d and as %d", t, before.id, id)
		case before.outcome == confirmed:
		case before.outcome == unknown && before.err != nil && now.outcome == refused:
		default:
			if h.publishes[t] = now; err == nil {
				h.confirms++
			}
		}
	})
}

// Confirms counts the publishes that are confirmed.
func (h *History) Confirms() (n int) {
	h.record(func() { n = h.confirms })
	return n
}

// Delivered enters a message as its handler starts. subscription is empty for a queue's.
func (h *History) Delivered(subscription string, m *client.Message) *Delivery {
	d := &Delivery{reader: subscription, destination: cmp.Or(m.Origin, m.Queue), body: string(m.Body), id: m.ID}
	h.record(func() { h.deliveries = append(h.deliveries, d) })
	return d
}

// Acked enters the answer to an ack.
func (h *History) Acked(d *Delivery, err error) { h.record(func() { d.acked = err == nil }) }

// Committed enters the answer to a transaction that acked input.
func (h *History) Committed(input *Delivery, outputs []Token, err error) {
	for _, t := range outputs {
		h.Published(t, 0, err)
	}
	h.Acked(input, err)
	h.record(func() { h.transactions = append(h.transactions, transaction{input.id, outputs}) })
}

// Purged enters the answer to a purge, of a queue that has had no consumer yet.
func (h *History) Purged(queue string, asked time.Time, err error) {
	h.record(func() { h.purges[queue] = append(h.purges[queue], purge{outcomeOf(err), asked, time.Now()}) })
}

// Notice enters a violation that its caller has seen for itself.
func (h *History) Notice(v Violation, format string, args ...any) {
	h.record(func() { h.noticed.add(v, format, args...) })
}

// Totals counts what happened, by name.
func (h *History) Totals() map[string]int {
	h.mu.Lock()
	defer h.mu.Unlock()
	totals := map[string]int{"deliveries": len(h.deliveries), "transactions": len(h.transactions)}
	for _, p := range h.publishes {
		totals["publishes "+[...]string{unknown: "unknown", confirmed: "confirmed", refused: "refused"}[p.outcome]]++
	}
	for _, a := range h.acquires {
		if a.granted {
			totals["quota calls granted"]++
		} else {
			totals["quota calls refused"]++
		}
	}
	for _, l := range h.ledgers {
		totals["quota calls in ledgers"] += len(l.calls) + l.refusals
	}
	return totals
}
