package group

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/sluicemq/sluice/cluster/internal/ledger"
	"github.com/sluicemq/sluice/cluster/internal/raftnet"
	"github.com/sluicemq/sluice/cluster/internal/wait"
)

const (
	// entryBytes is the size at which an entry is full. A larger record has one to itself.
	entryBytes = raftnet.PieceBytes
	// intakeBytes of full entries may wait for the log before senders are made to wait.
	intakeBytes = 4 << 20
	// eagerEntries may be in the log and unapplied without being full. Later records gather
	// until one applies.
	eagerEntries = 2
	// inFlightBytes bounds the entries that are in the log and unapplied, full ones included.
	inFlightBytes = 4 << 20
)

// intake merges every node's records into entries, on the leader. When it closes, what it
// held is lost and every link to it breaks, so the senders send it again.
type intake struct {
	ctx     context.Context
	wake    wait.Notifier // of the sequencer
	drained wait.Signal   // fires when entries leave or apply

	mu           sync.Mutex
	gathering    []byte // an entry, with room for its header
	full         [][]byte
	fullBytes    int
	inFlight     int
	inFlightSize int
	holds        int // handovers under way, during which Raft refuses entries
	heard        map[string]time.Time
}

func newIntake(ctx context.Context) *intake {
	return &intake{ctx: ctx, wake: wait.NewNotifier(), gathering: make([]byte, ledger.EntryHeaderBytes), heard: map[string]time.Time{}}
}

// add copies a record in, once there is room.
func (in *intake) add(record []byte) error {
	if !ledger.IsKeepalive(record) {
		in.drained.Await(in.ctx, func() bool { return in.offer(record) })
	}
	return in.ctx.Err()
}

// offer is add that reports false instead of waiting.
func (in *intake) offer(record []byte) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.fullBytes >= intakeBytes {
		return false
	}
	if len(in.gathering)+len(record) > entryBytes {
		in.queue(in.cut())
	}
	if len(record) > entryBytes {
		in.queue(slices.Concat(in.gathering, record))
	} else {
		in.gathering = append(in.gathering, record...)
	}
	if in.worthAnEntry() || len(in.full) > 0 {
		in.wake.Notify()
	}
	return true
}

// worthAnEntry reports whether what has gathered should go now. Every entry costs each node a
// sync, so a second one goes only if it carries as much as the first.
func (in *intake) worthAnEntry() bool {
	return in.inFlight < eagerEntries && len(in.gathering) >= in.inFlightSize
}

func (in *intake) queue(entry []byte) {
	if entry != nil {
		in.full, in.fullBytes = append(in.full, entry), in.fullBytes+len(entry)
	}
}

// cut returns a copy of what has gathered, or nil. The log keeps the copy.
func (in *intake) cut() []byte {
	if len(in.gathering) == ledger.EntryHeaderBytes {
		return nil
	}
	entry := slices.Clone(in.gathering)
	in.gathering = in.gathering[:ledger.EntryHeaderBytes]
	return entry
}

// next returns an entry that may go to the log now, or nil. With tick set, it returns an
// empty entry if no other is there to move time.
func (in *intake) next(tick bool) (entry []byte) {
	in.mu.Lock()
	defer in.mu.Unlock()
	switch {
	case in.holds > 0 || in.inFlightSize >= inFlightBytes || in.inFlight >= maxInFlight:
	case len(in.full) > 0:
		entry = in.full[0]
		in.full, in.fullBytes = slices.Delete(in.full, 0, 1), in.fullBytes-len(entry)
		in.drained.Fire()
	case in.worthAnEntry():
		if entry = in.cut(); entry == nil && tick && in.inFlight == 0 {
			entry = make([]byte, ledger.EntryHeaderBytes)
		}
	}
	if entry != nil {
		in.inFlight, in.inFlightSize = in.inFlight+1, in.inFlightSize+len(entry)
	}
	return entry
}

// applied notes that an entry of the given size has applied.
func (in *intake) applied(size int) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.inFlight, in.inFlightSize = in.inFlight-1, in.inFlightSize-size
	in.wake.Notify()
	in.drained.Fire()
}

// hold keeps entries back until release, and waits for those in flight to apply.
func (in *intake) hold(ctx context.Context) (release func()) {
	change := func(by int) {
		in.mu.Lock()
		defer in.mu.Unlock()
		in.holds += by
		in.wake.Notify()
	}
	change(+1)
	in.drained.Await(ctx, func() bool {
		in.mu.Lock()
		defer in.mu.Unlock()
		return in.inFlight == 0
	})
	return func() { change(-1) }
}

func (in *intake) heardFrom(node string) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.heard[node] = time.Now()
}

func (in *intake) lastHeard(node string) time.Time {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.heard[node]
}
