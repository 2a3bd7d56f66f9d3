package group

import (
	"encoding/binary"
	"slices"
	"sync"

	"github.com/sluicemq/sluice/cluster/internal/ledger"
	"github.com/sluicemq/sluice/cluster/internal/wait"
)

const (
	// batchBytes is the size at which a batch is full. A larger command has one to itself.
	batchBytes = entryBytes / 2
	// eagerBatches may be on their way at once however small they are. Later commands
	// gather until one applies, so the pace of commits sets the size of batches.
	eagerBatches = 2
	// unappliedBytes bounds the batches on their way, full ones included.
	unappliedBytes = 4 << 20
	// spareBuffers are kept for new batches.
	spareBuffers = 4
)

// outbox holds this node's records until it sees them applied. Each new link to a leader
// sends them all again, and the ledger drops the ones that had arrived.
type outbox struct {
	wake wait.Notifier // of the one goroutine that sends

	mu          sync.Mutex
	incarnation Incarnation // 0 while commands are dropped
	sequence    uint64      // of the newest batch
	batches     []*batch
	control     []byte // a request to begin or to end, sent once no batch is left
	spare       [][]byte

	// What the current link has taken.
	sent        int
	sentBytes   int
	controlSent bool
	lent        *batch // may still be being written, so its buffer cannot be reused
}

type batch struct {
	sequence uint64
	count    uint32
	record   []byte
	sealed   bool
}

func newOutbox() *outbox { return &outbox{wake: wait.NewNotifier()} }

func (o *outbox) add(command []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.incarnation == 0 {
		return
	}
	size := len(command)
	b := o.roomFor(size)
	b.count++
	b.record = binary.AppendUvarint(slices.Grow(b.record, binary.MaxVarintLen32+size), uint64(size))
	b.record = append(b.record, command...)
}

func (o *outbox) roomFor(size int) *batch {
	if last := len(o.batches) - 1; last >= 0 {
		if b := o.batches[last]; !b.sealed && len(b.record)+size <= batchBytes {
			return b
		}
	}
	o.sequence++
	b := &batch{sequence: o.sequence}
	if last := len(o.spare) - 1; last >= 0 {
		b.record, o.spare = o.spare[last][:ledger.BatchHeaderBytes], o.spare[:last]
	} else {
		b.record = make([]byte, ledger.BatchHeaderBytes)
	}
	o.batches = append(o.batches, b)
	o.wake.Notify()
	return b
}

// take returns the next record to send, or nil. It is valid until the next take.
func (o *outbox) take() []byte {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.lent = nil
	if len(o.batches) == 0 && !o.controlSent {
		o.controlSent = true
		return o.control
	}
	if o.sent == len(o.batches) || o.sentBytes >= unappliedBytes {
		return nil
	}
	if gathering := o.sent == len(o.batches)-1; gathering && o.sent >= eagerBatches {
		return nil
	}
	b := o.batches[o.sent]
	if !b.sealed {
		ledger.PutBatchHeader(b.record, o.incarnation, b.sequence, b.count)
		b.sealed = true
	}
	o.sent, o.sentBytes, o.lent = o.sent+1, o.sentBytes+len(b.record), b
	return b.record
}

// rewind starts again from the first record that has not applied.
func (o *outbox) rewind() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.sent, o.sentBytes, o.controlSent = 0, 0, false
}

// applied forgets the batches up to a sequence number.
func (o *outbox) applied(sequence uint64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	done := 0
	for ; done < len(o.batches) && o.batches[done].sequence <= sequence; done++ {
		b := o.batches[done]
		if o.sent > 0 {
			o.sent, o.sentBytes = o.sent-1, o.sentBytes-len(b.record)
		}
		if b != o.lent && len(o.spare) < spareBuffers && cap(b.record) <= 2*batchBytes {
			o.spare = append(o.spare, b.record)
		}
	}
	o.batches = slices.Delete(o.batches, 0, done)
	if done > 0 && (o.sent < len(o.batches) || o.control != nil) {
		o.wake.Notify()
	}
}

// reset drops everything held. Commands are taken again if incarnation is not 0.
func (o *outbox) reset(incarnation Incarnation, control []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.incarnation, o.sequence, o.batches, o.control = incarnation, 0, nil, control
	o.sent, o.sentBytes, o.controlSent = 0, 0, false
	o.wake.Notify()
}

// finish asks for the incarnation to end once its batches have applied.
func (o *outbox) finish() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.incarnation != 0 {
		o.control, o.controlSent = ledger.EndRecord(o.incarnation), false
		o.wake.Notify()
	}
}
