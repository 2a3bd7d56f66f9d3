package reassembly

import (
	"container/list"
	"context"
	"errors"
	"io"
	"time"

	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/limits"
)

// While others wait for memory, a frame that holds some must bring paceBytes in each pacePeriod.
const (
	paceBytes  = 256 << 10
	pacePeriod = time.Second
)

var errStalled = overloaded("the sender was cut off, as less than " + limits.Size(paceBytes).String() + " of its message arrived in " +
	pacePeriod.String() + " while others waited for the memory that it held; send it again without pausing, or raise --memory-limit")

func overloaded(message string) *refusal.Error {
	return &refusal.Error{Code: refusal.Overloaded, Message: message, Limit: "memory", RetryAfter: time.Second}
}

// frame is one that is arriving.
type frame struct {
	class  *class
	sender Sender
	// claim is the most that it will hold.
	claim int

	// The rest is under the class's lock.
	held int
	// owed is how many more bytes must come by due.
	owed int
	due  time.Time
	cut  bool
	// arriving is its place among those that hold memory, and waiting among those that wait for it.
	arriving, waiting *list.Element
	granted           chan struct{}
}

func (f *frame) need() int { return f.claim - f.held }

func (f *frame) startPeriod() { f.owed, f.due = paceBytes, time.Now().Add(pacePeriod) }

func (f *frame) read(ctx context.Context, size int) (data []byte, err error) {
	for len(data) < size && err == nil {
		if len(data) == cap(data) {
			capacity := nextCapacity(len(data), size)
			if err := f.hold(ctx, capacity); err != nil {
				return nil, err
			}
			data = append(make([]byte, 0, capacity), data...)
		}
		var n int
		n, err = f.sender.Read(data[len(data):cap(data)])
		data = data[:len(data)+n]
		if cap(data) > Small && !f.class.received(f, n, err != nil || len(data) == size) {
			return nil, errStalled
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return data, err
}

// hold returns once the frame has the memory for a buffer.
func (f *frame) hold(ctx context.Context, capacity int) error {
	if capacity <= Small {
		return nil
	}
	granted := f.class.request(f, min(capacity, f.claim))
	if granted == nil {
		return nil
	}
	began := time.Now()
	var expired <-chan time.Time
	if f.sender.Patience > 0 {
		expired = time.After(f.sender.Patience)
	}
	select {
	case <-granted:
		f.sender.Waited(time.Since(began))
		return nil
	case <-expired:
		return overloaded("the node has had no memory for a large message for " + f.sender.Patience.String() + "; send it again later or to another node")
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (f *frame) release() { f.class.release(f) }
