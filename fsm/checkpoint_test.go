package fsm_test

import (
	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/queue"
)

// migrate is a publish into any one queue or subscription, with a checkpoint that is mostly the next.
func (w *world) migrate(owner uint64) fsm.Command {
	p, into := w.publish(owner).(*fsm.Publish), w.queue()
	p.Checkpoint = &fsm.Checkpoint{Version: w.view().Checkpoint().Version + pick[uint64](w, 1, 1, 1, 0), State: value(w, among("", "{}"), longestKey)}
	death := pick(w, nil, &queue.Death{Origin: w.plainQueue(), Reason: value(w, among("", "why"), longestKey[:512])})
	for i := range p.Messages {
		m := &p.Messages[i]
		m.To, m.Topic, m.Unrouted, m.Death = into, false, true, death
	}
	return p
}
