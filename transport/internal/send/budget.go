package send

import (
	"sync/atomic"

	"github.com/sluicemq/sluice/internal/message"
)

// A connection may always hold ownBytes, and up to maxBytes while its pool holds no more than poolBytes.
const (
	ownBytes  = 256 << 10
	maxBytes  = 32 << 20
	poolBytes = 64 << 20
)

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

// Cost is what messages count against a budget or a window.
func Cost(messages []message.Message) (n int) {
	for i := range messages {
		n += messages[i].Cost()
	}
	return n
}
