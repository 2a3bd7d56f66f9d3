package fsm_test

import (
	"slices"
	"testing"
	"time"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/queue"
)

// fire names a run of any queue's messages, or every few of them. Some will have moved by its turn.
func (w *world) fire(uint64) fsm.Command {
	f := &fsm.Fire{Queue: w.queue()}
	if _, exists := w.view().Queue(f.Queue); !exists {
		return f
	}
	all, stride := w.steady.search(f.Queue, queue.Scope{States: queue.States()}, nil), pick(w, 1, 1, 7)
	m := message.Message{To: w.plainQueue(), Key: pick(w, "", "1"), TTL: w.delay(0, 0, time.Second), NonPersistent: w.oneIn(4)}
	if w.oneIn(3) {
		m.To, m.Topic = pick(w, w.topics...), true
	}
	messages := slices.Repeat(among(logged(m)), pick(w, 0, 1, 1, 3))
	next := pick(w, sat.Time{}, sat.At(w.now), sat.At(w.now).Add(time.Second))
	for i := w.IntN(len(all)+1) / pick(w, 1, 100); i < len(all) && len(f.Firings) < fsm.MaxFirings; i += stride {
		f.Firings = append(f.Firings, fsm.Firing{Scheduled: all[i].Position(), User: w.user(), Messages: messages, Next: next})
	}
	return f
}

func TestNoLogOfFiringsStopsOrStallsTheMachine(t *testing.T) {
	forSeeds(t, 4, func(tr *trial) {
		w := newWorld(tr)
		w.mix = append(w.mix, slices.Repeat([]generator{{1, (*world).fire}, generators[0]}, 20)...)
		w.run(w.owners[0], &fsm.RaiseLevel{Level: codec.Latest})
		w.wander(40)
		w.finish()
	})
}
