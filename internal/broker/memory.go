package broker

import (
	"context"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/limits"
)

// A producer's window is the bytes that it may have sent and not yet had answered.
const (
	// InitialWindow holds until a Reply says otherwise, and is the least there is.
	InitialWindow = 16 << 10
	maxWindow     = 1 << 20
)

// Shed publishes are asked back at resendRate bytes a second in all, each within
// maxResendPause. Sooner, reading them only to shed them again crowds out all else.
const (
	resendRate     = 32 << 20
	maxResendPause = 2 * time.Second
)

// memory is the node's budget. The two shares never borrow from each other, so producers
// cannot starve consumers.
type memory struct {
	// producers counts publishes that are not yet answered, and blocked is the part of that
	// which waits for room. It may take half, so that those who have room keep moving.
	producers limits.Meter
	blocked   int64
	// active counts the producers that hold any of it.
	active int
	// resendsEnd is when all that has been shed so far is due back.
	resendsEnd int64

	// consumers counts the bodies on their way to a socket; starved sessions wait for it.
	consumers limits.Meter
	starved   map[*Session]struct{}

	// reading bounds the large frames that are being read before they can be admitted. It is
	// a quarter of the producers' share.
	reading      *semaphore.Weighted
	readingLimit int64
}

func newMemory(config Config) memory {
	producers := config.MemoryLimit / 100 * int64(config.ProducerShare)
	return memory{
		producers:    limits.Meter{Limit: producers},
		consumers:    limits.Meter{Limit: config.MemoryLimit - producers},
		starved:      map[*Session]struct{}{},
		reading:      semaphore.NewWeighted(producers / 4),
		readingLimit: producers / 4,
	}
}

// window shares out a quarter of the producers' budget, which leaves admits some room for those
// who have not yet heard that their window shrank.
func (m *memory) window() int {
	return int(min(max(m.producers.Limit/4/int64(max(m.active, 1)), InitialWindow), maxWindow))
}

// admits counts a publish on its way to the log twice: it is kept, in case it comes back, beside
// its encoded copy. It lets one of any size in when no other is moving, or that would never go.
func (m *memory) admits(cost int64) bool {
	moving := m.producers.Used - m.blocked
	return moving == 0 || m.readingLimit+m.blocked+2*(moving+cost) <= m.producers.Limit
}

// resendPause books the return of a publish that is shed, and says how long that is from now.
func (m *memory) resendPause(cost, now int64) time.Duration {
	m.resendsEnd = min(max(m.resendsEnd, now)+cost*int64(time.Second)/resendRate, now+int64(maxResendPause))
	return time.Duration(m.resendsEnd - now)
}

func (m *memory) overBlocked() bool { return m.blocked > m.producers.Limit/2 }

// lend takes room for a body, or notes that the session is to be woken when there is some.
func (m *memory) lend(s *Session, size int64) bool {
	if m.consumers.Used > 0 && !m.consumers.Fits(size) {
		m.starved[s] = struct{}{}
		return false
	}
	m.consumers.Used += size
	s.borrowed += size
	return true
}

func (m *memory) repay(s *Session) {
	if s.borrowed == 0 {
		return
	}
	m.consumers.Used -= s.borrowed
	s.borrowed = 0
	for starved := range m.starved {
		starved.signal()
	}
	clear(m.starved)
}

// AwaitMemory waits for room to read n bytes of a large frame, after those who asked earlier. The
// transport releases it once the frame is handed over, and must read under a deadline.
func (b *Broker) AwaitMemory(ctx context.Context, n int) (release func(), err error) {
	weight := min(int64(n), b.memory.readingLimit)
	if err := b.memory.reading.Acquire(ctx, weight); err != nil {
		return nil, err
	}
	return func() { b.memory.reading.Release(weight) }, nil
}

func overloaded(message string) *refusal.Error {
	return &refusal.Error{Code: refusal.Overloaded, Message: message, Limit: "memory", RetryAfter: 50 * time.Millisecond}
}
