package send

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/refusal"
)

// A connection may always hold ownBytes, and up to maxBytes while its pool holds no more than poolBytes.
const (
	ownBytes  = 256 << 10
	maxBytes  = 32 << 20
	poolBytes = 64 << 20
)

const (
	// Each connection may have read one more message than its budget, which with many large ones would
	// have no bound. So past poolBytes they are slowed by up to maxPause, and past overflowBytes cut off.
	maxPause      = time.Second
	overflowBytes = 2 * poolBytes
)

var errOverflow = &refusal.Error{
	Code: refusal.Overloaded, Limit: "memory", RetryAfter: time.Second,
	Message: "the node has no memory to keep more sends that wait, so one was not stored and its connection is closed; " +
		"send it again later, and see what blocks it with sluice explain",
}

// Pool is the memory that a server's connections share.
type Pool struct {
	used atomic.Int64
	// relieved is closed, and replaced, whenever used falls back within poolBytes.
	relieved atomic.Pointer[chan struct{}]
}

// NewPool makes an empty pool.
func NewPool() *Pool {
	p := new(Pool)
	p.relieved.Store(new(make(chan struct{})))
	return p
}

// Pause waits until the pool is within its bound, for maxPause at most.
func (p *Pool) Pause(ctx context.Context) {
	if relieved := *p.relieved.Load(); p.used.Load() > poolBytes {
		select {
		case <-relieved:
		case <-time.After(maxPause):
		case <-ctx.Done():
		}
	}
}

// NewBudget starts the budget of a connection, which must give back all that it charges.
func (p *Pool) NewBudget() *Budget { return &Budget{pool: p} }

// Budget counts the messages that one connection has read and not yet given to the broker, whose
// own limits take over from there. It is safe for concurrent use.
type Budget struct {
	pool *Pool
	used atomic.Int64
}

// Charge counts the cost of messages that are in memory already, so it cannot refuse.
func (b *Budget) Charge(cost int) {
	b.used.Add(int64(cost))
	b.pool.used.Add(int64(cost))
}

// Refund undoes Charge.
func (b *Budget) Refund(cost int) {
	b.used.Add(-int64(cost))
	if left := b.pool.used.Add(-int64(cost)); left <= poolBytes && left+int64(cost) > poolBytes {
		close(*b.pool.relieved.Swap(new(make(chan struct{}))))
	}
}

// Spent reports whether the connection must take in no more.
func (b *Budget) Spent() bool {
	used := b.used.Load()
	return used > maxBytes || used > ownBytes && b.pool.used.Load() > poolBytes
}

// overflows reports whether the connection may not keep even messages that it has read.
func (b *Budget) overflows(cost int) bool {
	return b.used.Load()+int64(cost) > ownBytes && b.pool.used.Load()+int64(cost) > overflowBytes
}

// Cost is what messages count against a budget or a window.
func Cost(messages []message.Message) (n int) {
	for i := range messages {
		n += messages[i].Cost()
	}
	return n
}
