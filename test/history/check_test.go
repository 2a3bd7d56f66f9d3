package history

import (
	"errors"
	"slices"
	"testing"
	"time"
)

func TestEachCheckCatchesAForgedHistory(t *testing.T) {
	in, first, second := Token{"input", "a", 1}, Token{"backlog", "b", 2}, Token{"backlog", "b", 3}
	news, gone := Token{"news.eu", "c", 4}, Token{"purged", "d", 5}
	promises := Promises{"input": {Input: true}, "backlog": {Ordered: true}, "news": {Subscriptions: []string{"ann", "bob"}}}
	of := func(reader string, t Token, id uint64) *Delivery {
		return &Delivery{reader, t.Destination, string(New(promises).Body(t)), id, true}
	}
	at := func(second int64) time.Time { return time.Unix(second, 0).AddDate(30, 0, 0) }
	sound := func() *History {
		h := New(promises)
		h.publishes = map[Token]publish{
			in: {outcome: confirmed, id: 1}, first: {outcome: confirmed}, second: {outcome: confirmed},
			news: {outcome: confirmed}, gone: {outcome: confirmed, sent: at(1), at: at(2)},
		}
		h.deliveries = []*Delivery{of("", in, 1), of("", first, 2), of("", second, 3), of("ann", news, 4), of("bob", news, 4)}
		h.transactions = []transaction{{1, []Token{first, second}}}
		h.purges["purged"] = []purge{{confirmed, at(3), at(4)}}
		h.acquires = []acquire{
			{"k", at(0), at(3), true, 4, false}, {"k", at(1), at(2), true, 5, false}, {"k", at(3), at(4), true, 0, true}, {"k", at(5), at(5), false, 0, false},
		}
		return h
	}
	if found := sound().Check(); len(found) > 0 {
		t.Fatalf("a sound history gave %v", found)
	}
	for i, forgery := range []struct {
		want  Violation
		forge func(*History)
	}{
		{Lost, func(h *History) { h.deliveries = h.deliveries[1:] }},
		{Lost, func(h *History) { h.deliveries = h.deliveries[:4] }},
		{Lost, func(h *History) { h.purges["purged"][0].outcome = refused }},
		{Lost, func(h *History) { h.publishes[gone] = publish{outcome: confirmed, sent: at(5), at: at(6)} }},
		{StoredTwice, func(h *History) { h.deliveries = append(h.deliveries, of("", first, 9)) }},
		{StoredTwice, func(h *History) { h.Published(in, 9, nil) }},
		{FromNowhere, func(h *History) { delete(h.publishes, first) }},
		{FromNowhere, func(h *History) { h.deliveries[1].body += "x" }},
		{Misreported, func(h *History) { h.publishes[first] = publish{outcome: refused, err: errors.ErrUnsupported} }},
		{Misreported, func(h *History) { h.publishes[first] = publish{outcome: confirmed, id: 9} }},
		{OutOfOrder, func(h *History) { slices.Reverse(h.deliveries) }},
		{AckUndone, func(h *History) { h.deliveries = append(h.deliveries, of("", first, 2)) }},
		{PurgeUndone, func(h *History) { h.deliveries = append(h.deliveries, of("", gone, 5)) }},
		{NotAtomic, func(h *History) { h.deliveries = h.deliveries[:2] }},
		{NotAtomic, func(h *History) { h.transactions = append(h.transactions, h.transactions...) }},
		{OverAdmitted, func(h *History) { h.acquires[0].remaining = 5 }},
		{OverAdmitted, func(h *History) { h.acquires = append(h.acquires, acquire{"k", at(6), at(7), true, 0, false}) }},
		{OverAdmitted, func(h *History) { h.acquires = append(h.acquires, acquire{"k", at(6), at(7), true, 0, true}) }},
		{OverAdmitted, func(h *History) { h.acquires[3] = acquire{"k", at(5), at(5), true, 3, false} }}, // the resend took none
	} {
		h := sound()
		if forgery.forge(h); len(h.Check()[forgery.want]) == 0 {
			t.Errorf("in forgery %d, the check missed that %s", i, forgery.want)
		}
	}
}
