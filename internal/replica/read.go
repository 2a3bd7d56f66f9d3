package replica

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/store"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/refusal"
)

const (
	// CatchUpWait is how long a read waits for this replica to reach the leader's commit, or for
	// other nodes. After that it answers from what it has: an operator needs answers most when there
	// is no leader.
	CatchUpWait = time.Second
	// maxOutdated is how often write-backs may outdate a reader's fetches before it is let at the
	// disk itself. Only a very large request on a very busy node comes to that.
	maxOutdated = 3
)

// CatchUp waits for the replica to be current, if it can be within CatchUpWait.
func (r *Replica) CatchUp(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, CatchUpWait)
	defer cancel()
	if leader, _ := r.group.Leader(); leader != "" {
		_ = r.group.CatchUp(ctx) // see CatchUpWait
	}
}

// Look runs look until it has needed nothing that is only on disk. The lock must be held, and is
// let go of between runs, to fetch what look missed. So look must be safe to repeat, and anything
// may have changed by the time Look returns.
func (r *Replica) Look(look func(fsm.View)) {
	var fetch store.Fetch
	for outdated := 0; outdated < maxOutdated || r.restoring.Load(); {
		if look(r.State()); !r.machine.Store().TakeMisses(&fetch) || r.closed {
			return
		}
		r.Unlock()
		r.files.disk.use(fetch.Run)
		r.Lock()
		if !r.machine.Store().Keep(&fetch) {
			outdated++
		}
	}
	if !r.closed {
		defer r.machine.Store().MemoryOnly(r.machine.Store().MemoryOnly(false))
		look(r.State())
	}
}

// Missed reports whether what has been read of State since the last call, or the last Look, lacked
// something that is only on disk. The lock must be held.
func (r *Replica) Missed() bool { return r.machine.Store().TakeMisses(new(store.Fetch)) }

// Read is Look for a caller who does not hold the lock.
func (r *Replica) Read(look func(fsm.View) error) (err error) {
	r.Lock()
	defer r.Unlock()
	if r.Look(func(state fsm.View) { err = look(state) }); r.closed {
		return errStopped
	}
	return err
}

// Load reads located messages, and calls visit for each with its index. That is lent the message, or
// nil if it has gone since or is damaged. The lock must not be held.
func (r *Replica) Load(located []fsm.Located, visit func(i int, d *message.Delivery)) error {
	missing := false
	load := func(disk *store.Disk) {
		reader := fsm.Reader{BodyReader: store.BodyReader{Disk: disk}}
		defer reader.Close()
		var d message.Delivery
		for i := range located {
			if d = (message.Delivery{}); reader.Read(&located[i], &d) {
				visit(i, &d)
			} else {
				missing = true
				visit(i, nil)
			}
		}
	}
	if !slices.ContainsFunc(located, func(l fsm.Located) bool { return l.OnDisk() }) {
		load(nil)
	} else if !r.files.disk.use(load) {
		return errStopped
	}
	if missing && r.restoring.Load() { // the disk may be ahead of the machine, so that proves nothing
		return refusal.NotNow("this node is loading a snapshot; retry shortly")
	}
	return nil
}

// ReportUnreadable is for a message that Load found no content for, and that was held both before
// and after. Only damage explains that.
func (r *Replica) ReportUnreadable(id uint64) {
	r.host.ReportDamage(fmt.Errorf("the content of message %d is missing from %s, or cannot be decoded", id, r.files.stateDir()))
}
