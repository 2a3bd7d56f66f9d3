package fsm_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/queue"
)

// TestEachCheckOfARandomLogCanFail does each a wrong that it is there to see, in a world with two messages.
func TestEachCheckOfARandomLogCanFail(t *testing.T) {
	answering := func(a fsm.Answer) *fsm.Effects { return &fsm.Effects{Answers: among(a)} }
	for complaint, wrong := range map[string]func(*world){
		"panic: runtime error": func(w *world) { w.steady.Machine = nil; w.run(1) },
		"differ in their Deliveries": func(w *world) {
			w.restored.apply(w.now, nil, batch(1, 0, &fsm.Manage{Queue: "a", Action: fsm.Pause}))
			w.run(1, w.consume("a", 1))
		},
		"overran its budget": func(w *world) { // as the first level does
			r := newReplica(w)
			defer r.close()
			s := w.consume("a", 100_000)
			r.apply(epoch, nil, batch(1, 0, w.transaction(0, 60_000, 1, message.Message{To: "a"}), s))
			for r.NextDue() != 0 {
				r.apply(epoch, nil)
			}
			w.must(withinBudget(codec.Stepwise, r.apply(epoch, nil, batch(1, 0, &fsm.Detach{Consumer: s.Consumer}))))
		},
		"never falls silent": func(w *world) { w.must(endsInTime(func() bool { return false })) },
		"negative time":      func(w *world) { w.must(noNegativeWait(-1, new(fsm.Effects))) },
		"negative wait": func(w *world) {
			w.must(noNegativeWait(0, answering(fsm.Answer{Outcome: fsm.Outcome{Refusal: &refusal.Error{RetryAfter: -time.Hour}}})))
		},
		"negative figure": func(w *world) { w.must(noNegativeWait(0, answering(fsm.Answer{Grant: &account.Grant{Reset: -1}}))) },
		"the machine recounts": func(w *world) {
			w.writing.MetadataMeter(account.DedupMetadata).Add(sat.SizeOf(1))
			w.audit()
		},
		"are metered; by prefix": func(w *world) {
			m := logged(message.Message{To: "a", Body: make([]byte, 1<<20)})
			m.Size = sat.SizeOf(1)
			w.run(1, &fsm.Publish{Messages: among(m)})
			w.audit()
		},
		"are left":       func(w *world) { w.must(nothingIsLeft(takeStock(w.writing), 0)) },
		"never delivers": func(w *world) { w.run(1, &fsm.Subscribe{Queue: "a", Credit: credit(1)}); w.drain(2) },
		"where [1 2] are next": func(w *world) {
			in := inbox{ready: map[queue.Key][]uint64{"": {1, 2}}}
			w.must(in.deliver(fsm.Delivery{Ref: queue.Ref{ID: 2}}))
		},
		"no generator for [*fsm.Subscribe]": func(w *world) { w.must(everyCommandIsDrawn(w, slices.Concat(generators[:1], generators[2:]))) },
		`of the type "colour"`:              func(w *world) { w.settingFor("colour") },
	} {
		failure := attempt(rand.NewPCG(1, 1), func(tr *trial) {
			w := newWorld(tr)
			w.flood(2, 1, message.Message{To: "a"})
			wrong(w)
		})
		if !strings.Contains(failure, complaint) {
			t.Errorf("want a failure that says %q; got %q", complaint, failure)
		}
	}
}
