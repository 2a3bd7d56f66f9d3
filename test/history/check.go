package history

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A Violation is a way to break a guarantee.
type Violation string

// The violations that a history can show.
const (
	Lost         Violation = "a confirmed publish was lost"
	StoredTwice  Violation = "a publish was stored twice"
	FromNowhere  Violation = "a message came from nowhere"
	Misreported  Violation = "a publish was misreported"
	OutOfOrder   Violation = "messages came out of order"
	AckUndone    Violation = "a confirmed ack was undone"
	PurgeUndone  Violation = "a confirmed purge was undone"
	NotAtomic    Violation = "a transaction was not atomic"
	OverAdmitted Violation = "a quota admitted too much"
	Misbilled    Violation = "a quota's balance did not follow from its calls"
	Hung         Violation = "a call hung"
)

// Findings has the cases of each violation.
type Findings map[Violation][]string

func (f Findings) add(v Violation, format string, args ...any) {
	f[v] = append(f[v], fmt.Sprintf(format, args...))
}

// String gives the first few cases of each.
func (f Findings) String() string {
	var text strings.Builder
	for _, v := range slices.Sorted(maps.Keys(f)) {
		fmt.Fprintf(&text, "%s, %d times, such as:\n\t%s\n", v, len(f[v]), strings.Join(f[v][:min(len(f[v]), 5)], "\n\t"))
	}
	return text.String()
}

// Noticed returns only the violations that were seen as they happened.
func (h *History) Noticed() (found Findings) {
	h.record(func() { found = maps.Clone(h.noticed) })
	return found
}

// copyOf is a message as one reader has it.
type copyOf struct {
	Token
	reader string
}

// stored is what the deliveries show to have been stored.
type stored struct {
	ids    map[Token]uint64
	copies map[copyOf]bool
}

// Check takes a message that was never delivered as never stored, so every queue and every durable
// subscription must have been drained.
func (h *History) Check() Findings {
	found := h.Noticed()
	h.mu.Lock()
	defer h.mu.Unlock()
	s := h.checkDeliveries(found)
	for t, p := range h.publishes {
		h.checkPublish(found, s, t, p)
	}
	h.checkTransactions(found, s)
	h.checkQuota(found)
	for _, l := range h.ledgers {
		l.check(found)
	}
	return found
}

func (h *History) checkPublish(found Findings, s stored, t Token, p publish) {
	id, exists := s.ids[t]
	mayBePurged, mustBePurged := h.purged(t, p)
	switch {
	case p.outcome == confirmed && !exists && !mayBePurged:
		found.add(Lost, "%v, confirmed as %d at %v", t, p.id, p.at)
	case !exists:
		return
	case mustBePurged:
		found.add(PurgeUndone, "%v, confirmed at %v, was delivered", t, p.at)
	case p.outcome == refused:
		found.add(Misreported, "%v is message %d, and was refused at %v: %v", t, id, p.at, p.err)
	case p.id != 0 && p.id != id:
		found.add(Misreported, "%v is message %d, and was confirmed as %d at %v", t, id, p.id, p.at)
	}
	for _, reader := range h.promises.of(t).Subscriptions {
		if exists && !s.copies[copyOf{t, reader}] {
			found.add(Lost, "%v is message %d, and never reached %s", t, id, reader)
		}
	}
}

// purged says what the purges of its queue did to a message. One with no answer may act at any later time.
func (h *History) purged(t Token, p publish) (may, must bool) {
	for _, purge := range h.purges[t.Destination] {
		may = may || purge.outcome == unknown || purge.outcome == confirmed && !purge.told.Before(p.sent)
		must = must || purge.outcome == confirmed && p.outcome == confirmed && p.at.Before(purge.asked)
	}
	return may, must
}

func (h *History) checkDeliveries(found Findings) stored {
	s, acked, latest := stored{map[Token]uint64{}, map[copyOf]bool{}}, map[copyOf]bool{}, map[[2]string]Token{}
	for _, d := range h.deliveries {
		var t Token
		_, err := fmt.Sscan(d.body, &t.Destination, &t.Stream, &t.Number)
		p, sent := h.publishes[t]
		if err != nil || !sent || d.destination != t.Destination || d.body != string(h.Body(t)) {
			found.add(FromNowhere, "message %d in %s: %.200q", d.id, d.destination, d.body)
			continue
		}
		if first, again := s.ids[t]; again && first != d.id {
			found.add(StoredTwice, "%v, answered at %v, is messages %d and %d", t, p.at, first, d.id)
			continue
		}
		// A delivery that was on its way may start after another's ack. Its own ack must fail.
		c := copyOf{t, d.reader}
		if d.acked && acked[c] {
			found.add(AckUndone, "%v, message %d, had two acks confirmed", t, d.id)
		}
		acked[c] = acked[c] || d.acked
		if stream := [2]string{d.reader, t.Stream}; !s.copies[c] && h.promises.of(t).Ordered && p.outcome == confirmed {
			if before := latest[stream]; before.Number > t.Number {
				found.add(OutOfOrder, "%v came after %v", t, before)
			}
			latest[stream] = t
		}
		s.ids[t], s.copies[c] = d.id, true
	}
	return s
}

func (h *History) checkTransactions(found Findings, s stored) {
	applied := map[uint64]int{}
	for _, tx := range h.transactions {
		present := 0
		for _, output := range tx.outputs {
			if _, exists := s.ids[output]; exists {
				present++
			}
		}
		if present == len(tx.outputs) {
			applied[tx.input]++
		} else if present > 0 {
			found.add(NotAtomic, "%d of %v were stored", present, tx.outputs)
		}
	}
	for t, id := range s.ids {
		if h.promises.of(t).Input && applied[id] != 1 {
			found.add(NotAtomic, "%v was acked, and its outputs were stored %d times", t, applied[id])
		}
	}
}
