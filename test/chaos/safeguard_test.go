//go:build faults

package chaos

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/sluicemq/sluice/cluster/faults"
	"github.com/sluicemq/sluice/internal/testkit"
)

// These tests show that the checks can fail.

func TestWithoutFsyncTheHistoryShowsALoss(t *testing.T) {
	t.Parallel()
	r := startRig(t, faults.Plan{LoseUnsynced: true})
	l := r.startLoad((*load).post)
	r.inject(func(p *faults.Plan) { p.NoFsync = true })
	for range 2 { // the first few may have been synced still
		l.awaitConfirms()
	}
	killEveryNode(r, nil, 0)
	r.mend()
	expectFinding(t, l.finish(), lost)
}

func TestWithoutDedupTheHistoryShowsADuplicate(t *testing.T) {
	t.Parallel()
	r := startRig(t, faults.Plan{NoDedup: true})
	l := r.startLoad((*load).post, (*load).post, (*load).post)
	c := r.dial(r.members)
	l.consumers.running.Go(func() { l.read(l.consumers.ctx, c, backlogQueue, 1) })
	testkit.Eventually(t, func() error {
		forceResend(r, nil, 0)
		r.mend()
		r.settle()
		l.awaitConfirms()
		var found findings
		if l.record(func() { found = l.check() }); len(found[storedTwice]) == 0 {
			return errors.New("the check has seen no duplicate")
		}
		return nil
	})
	expectFinding(t, l.finish(), storedTwice)
}

func expectFinding(t *testing.T, h *history, want violation) {
	t.Helper()
	found := h.check()[want]
	if len(found) == 0 {
		t.Fatalf("the check missed that %s: %v", want, h)
	}
	t.Logf("%s, %d times, such as: %s", want, len(found), found[0])
}

func TestEachCheckCatchesAForgedHistory(t *testing.T) {
	in, first, second := token{inputQueue, "a", 1}, token{backlogQueue, "b", 2}, token{backlogQueue, "b", 3}
	of := func(t token, id uint64) *delivery { return &delivery{t.queue, string(t.body()), id, true} }
	at := func(second int64) time.Time { return time.Unix(second, 0).AddDate(30, 0, 0) }
	sound := func() *history {
		return &history{
			publishes:    map[token]publish{in: {outcome: confirmed, id: 1}, first: {outcome: confirmed}, second: {outcome: confirmed}},
			deliveries:   []*delivery{of(in, 1), of(first, 2), of(second, 3)},
			transactions: []transaction{{1, []token{first, second}}},
			acquires:     []acquire{{"k", at(0), at(3), true, 4}, {"k", at(1), at(2), true, 5}, {"k", at(4), at(5), false, 0}},
		}
	}
	if found := sound().check(); len(found) > 0 {
		t.Fatalf("a sound history gave %v", found)
	}
	for _, forgery := range []struct {
		want  violation
		forge func(*history)
	}{
		{lost, func(h *history) { h.deliveries = h.deliveries[1:] }},
		{storedTwice, func(h *history) { h.deliveries = append(h.deliveries, of(first, 4)) }},
		{fromNowhere, func(h *history) { delete(h.publishes, first) }},
		{fromNowhere, func(h *history) { h.deliveries[1].body += "x" }},
		{misreported, func(h *history) { h.publishes[first] = publish{outcome: refused, err: errors.ErrUnsupported} }},
		{misreported, func(h *history) { h.publishes[first] = publish{outcome: confirmed, id: 9} }},
		{outOfOrder, func(h *history) { slices.Reverse(h.deliveries) }},
		{ackUndone, func(h *history) { h.deliveries = append(h.deliveries, of(first, 2)) }},
		{notAtomic, func(h *history) { h.deliveries = h.deliveries[:2] }},
		{notAtomic, func(h *history) { h.transactions = append(h.transactions, h.transactions...) }},
		{overAdmitted, func(h *history) { h.acquires[0].remaining = 5 }},
		{overAdmitted, func(h *history) { h.acquires = append(h.acquires, acquire{"k", at(6), at(7), true, 0}) }},
	} {
		h := sound()
		forgery.forge(h)
		expectFinding(t, h, forgery.want)
	}
}
