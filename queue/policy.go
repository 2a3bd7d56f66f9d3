package queue

import (
	"time"

	"github.com/sluicemq/sluice/limits"
)

// Policy is the whole of one queue's settings, after patterns and defaults are resolved.
// A zero limit or timeout means none.
type Policy struct {
	StoreLimit  int64
	MemoryLimit int64
	// KeyLimit is the most bytes that one key holds, and KeyHeader names the header that is the key of a message with none.
	KeyLimit  int64
	KeyHeader string
	// MemoryCursor makes MemoryLimit a cap on the backlog, unless FlowControl is off.
	MemoryCursor bool
	FlowControl  bool
	FailWhenFull bool
	FullTimeout  time.Duration

	// Prefetch is Unset when the kind of subscription decides; 0 means pull.
	Prefetch   int
	AckTimeout time.Duration
	Ordered    bool
	Priorities bool
	// SelectorAware has a virtual topic's queue go by its Interest.
	SelectorAware bool

	MaxAttempts int
	Backoff     time.Duration
	MaxBackoff  time.Duration
	RetryQueue  string
	// SetsRetries says that one of those four was given. A JMS client's poison ack is then only a failed attempt.
	SetsRetries bool
	// DeadLetter is empty when no pattern names one.
	DeadLetter  string
	DedupWindow time.Duration

	// DropExpired discards expired messages, which otherwise are dead-lettered.
	DropExpired     bool
	KeepAcked       time.Duration
	DeleteAfterIdle time.Duration

	PublishQuotas  []string
	DeliveryQuotas []string
	// Breaker is nil when deliveries have none.
	Breaker       *limits.BreakerRule
	BreakerPerKey bool
}

// Unset marks a prefetch that nobody chose.
const Unset = -1

// DefaultPolicy is what a queue gets when no pattern matches it.
func DefaultPolicy() Policy {
	return Policy{
		FlowControl: true,
		Priorities:  true,
		Prefetch:    Unset,
		AckTimeout:  5 * time.Minute,
		MaxAttempts: 7,
		Backoff:     time.Second,
		MaxBackoff:  10 * time.Minute,
		DedupWindow: 10 * time.Minute,
	}
}

// Cap is the most bytes the queue may hold, with the key of the setting that says so.
// It is 0 for a queue that only the cluster's limits bound.
func (p *Policy) Cap() (bytes int64, setting string) {
	inMemory := p.MemoryCursor && p.FlowControl && p.MemoryLimit > 0
	if inMemory && (p.StoreLimit == 0 || p.MemoryLimit < p.StoreLimit) {
		return p.MemoryLimit, "memory_limit"
	}
	return p.StoreLimit, "store_limit"
}
