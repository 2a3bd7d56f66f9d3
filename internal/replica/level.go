package replica

import (
	"time"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/codec"
)

// levelEvery is how soon a node notices that the last member of a lower level has gone. That the
// last has been upgraded is noticed at once, by that member.
const levelEvery = time.Second

func (r *Replica) watchLevel() {
	level := r.group.Level()
	r.Lock()
	defer r.Unlock()
	r.raiseLevel(level)
}

// raiseLevel logs the lowest level among the members, if the state has not reached that. To log it
// twice does no harm.
func (r *Replica) raiseLevel(members uint32) {
	if level := codec.Level(min(members, uint32(codec.Latest))); level > r.State().Level() {
		r.proposals.Propose(&fsm.RaiseLevel{Level: level}, nil)
	}
}
