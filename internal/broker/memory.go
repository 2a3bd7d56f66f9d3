package broker

import (
	"time"

	"github.com/sluicemq/sluice/internal/broker/reassembly"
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
// cannot starve consumers. Within each, a session leaves the others about as much as it holds.
type memory struct {
	// producers counts publishes that are not yet answered, and blocked is the part of that
	// which waits for room. It may take half, so that those who have room keep moving.
	producers limits.Meter
	blocked   int64
	// active counts the sessions that hold any of it.
	active int
	// resendsEnd is when all that has been shed so far is due back.
	resendsEnd int64

	// consumers counts the bodies on their way to a socket. Borrowers hold it, and starved sessions wait for it.
	consumers          limits.Meter
	borrowers, starved map[*Session]struct{}

	// frames holds the large frames that are being read before they can be admitted. It is
	// a quarter of the producers' share.
	frames      *reassembly.Pool
	framesLimit int64
}

// footprint is one session's part of the memory.
type footprint struct {
	// published and blocked are its parts of memory.producers and memory.blocked, which so many
	// of its producers hold.
	published, blocked int64
	activeProducers    int
	// borrowed is the consumer memory that its last batch took.
	borrowed int64
	// hurry is the function of Session.OnStarvingOthers.
	hurry func()
}

func newMemory(config Config) memory {
	producers := config.MemoryLimit / 100 * int64(config.ProducerShare)
	return memory{
		producers:   limits.Meter{Limit: producers},
		consumers:   limits.Meter{Limit: config.MemoryLimit - producers},
		borrowers:   map[*Session]struct{}{},
		starved:     map[*Session]struct{}{},
		frames:      reassembly.NewPool(int(producers / 4)),
		framesLimit: producers / 4,
	}
}

// Frames is the memory into which transports read large frames.
func (b *Broker) Frames() *reassembly.Pool { return b.memory.frames }

// window shares out a quarter of the producers' budget, first among sessions and then among the
// producers of each. That leaves admits some room for those who have not yet heard that their window shrank.
func (m *memory) window(own *footprint) int {
	return int(min(max(m.producers.Limit/4/int64(max(m.active, 1)*max(own.activeProducers, 1)), InitialWindow), maxWindow))
}

// admits counts a publish on its way to the log twice: it is kept, in case it comes back, beside
// its encoded copy. It lets one of any size in when no other is moving, or that would never go.
func (m *memory) admits(own *footprint, cost int64) bool {
	moving := m.producers.Used - m.blocked
	return moving == 0 || m.framesLimit+m.blocked+2*(moving+cost)+own.published-own.blocked <= m.producers.Limit
}

// charge counts a publish of the session's, or with a negative cost takes it off.
func (m *memory) charge(own *footprint, cost int64) {
	m.producers.Used += cost
	own.published += cost
}

// block is charge for the time that a publish waits for room.
func (m *memory) block(own *footprint, cost int64) {
	m.blocked += cost
	own.blocked += cost
}

// activate counts a producer that begins to hold memory, or with a sign of -1 one that ends.
func (m *memory) activate(own *footprint, sign int) {
	m.active -= min(own.activeProducers, 1)
	own.activeProducers += sign
	m.active += min(own.activeProducers, 1)
}

// keepsBlocked reports whether the publish that was counted last may wait here. One of any size may, alone.
func (m *memory) keepsBlocked(own *footprint, cost int64) bool {
	return m.blocked == cost || m.blocked+own.blocked-cost <= m.producers.Limit/2
}

// resendPause books the return of a publish that is shed, and says how long that is from now.
func (m *memory) resendPause(cost, now int64) time.Duration {
	m.resendsEnd = min(max(m.resendsEnd, now)+cost*int64(time.Second)/resendRate, now+int64(maxResendPause))
	return time.Duration(m.resendsEnd - now)
}

// lend takes room for a body, or notes that the session is to be woken when there is some. One that
// is larger than half the share counts as half, so that it can go and smaller ones still pass it.
func (m *memory) lend(s *Session, size int64) bool {
	size = min(size, m.consumers.Limit/2)
	if !m.consumers.Fits(s.borrowed + 2*size) {
		m.starved[s] = struct{}{}
		return false
	}
	if s.borrowed == 0 {
		m.borrowers[s] = struct{}{}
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
	delete(m.borrowers, s)
	for starved := range m.starved {
		starved.signal()
	}
	clear(m.starved)
}

// OnStarvingOthers names a function that is called now and then while the session's last batch of
// events holds memory that others wait for. It should drop a client that has stopped reading. It
// runs under the broker's lock, and must not block.
func (s *Session) OnStarvingOthers(hurry func()) {
	s.broker.replica.Lock()
	defer s.broker.replica.Unlock()
	s.hurry = hurry
}

// hurryBorrowers tells some of them, at random, if anybody starves.
func (m *memory) hurryBorrowers() {
	if len(m.starved) == 0 {
		return
	}
	left := visitsPerWatch
	for s := range m.borrowers {
		if s.hurry != nil {
			s.hurry()
		}
		if left--; left == 0 {
			return
		}
	}
}

func overloaded(message string) *refusal.Error {
	return &refusal.Error{Code: refusal.Overloaded, Message: message, Limit: "memory", RetryAfter: 50 * time.Millisecond}
}
