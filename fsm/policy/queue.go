package policy

import (
	"slices"

	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/limits"
)

// Queue is the settings under one name or pattern. A nil one is left to broader patterns.
type Queue struct {
	StoreLimit          *limits.Size `json:"store_limit,omitempty"`
	MemoryLimit         *limits.Size `json:"memory_limit,omitempty"`
	Cursor              *string      `json:"cursor,omitempty"`
	ProducerFlowControl *bool        `json:"producer_flow_control,omitempty"`
	WhenFull            *string      `json:"when_full,omitempty"`
	FullTimeout         *Duration    `json:"full_timeout,omitempty"`

	KeyHeader *string      `json:"key_header,omitempty"`
	KeyLimit  *limits.Size `json:"key_limit,omitempty"`

	Prefetch   *int64    `json:"prefetch,omitempty"`
	AckTimeout *Duration `json:"ack_timeout,omitempty"`
	Ordered    *bool     `json:"ordered,omitempty"`
	Priorities *bool     `json:"priorities,omitempty"`

	SelectorAware *bool `json:"selector_aware,omitempty"`

	MaxAttempts *int64    `json:"max_attempts,omitempty"`
	Backoff     *Duration `json:"backoff,omitempty"`
	MaxBackoff  *Duration `json:"max_backoff,omitempty"`
	RetryQueue  *string   `json:"retry_queue,omitempty"`
	DeadLetter  *string   `json:"dead_letter,omitempty"`
	DedupWindow *Duration `json:"dedup_window,omitempty"`

	OnExpiry        *string   `json:"on_expiry,omitempty"`
	KeepAcked       *Duration `json:"keep_acked,omitempty"`
	DeleteAfterIdle *Duration `json:"delete_after_idle,omitempty"`

	PublishQuota  *[]string    `json:"publish_quota,omitempty"`
	DeliveryQuota *[]string    `json:"delivery_quota,omitempty"`
	Breaker       QueueBreaker `json:"breaker,omitzero"`
}

// QueueBreaker is a breaker on a queue's deliveries. Any of its settings turns it on,
// unless Enabled is false.
type QueueBreaker struct {
	Enabled *bool   `json:"enabled,omitempty"`
	Per     *string `json:"per,omitempty"`
	Breaker
}

// The choices for cursor, when_full, on_expiry, per and cost.
const (
	cursorDisk, cursorMemory     = "disk", "memory"
	fullBlock, fullFail          = "block", "fail"
	expiryDeadLetter, expiryDrop = "dead_letter", "drop"
	perNone, perKey, perUser     = "none", "key", "user"
	costRequests, costBytes      = "requests", "bytes"
)

// perQueue is what Spell shows for a queue with one breaker, where a file says perNone.
const perQueue = "queue"

// MaxPrefetch is the highest prefetch that a policy may set.
const MaxPrefetch = 1_000_000

// maxSetting bounds the settings that count attempts, calls or waiters.
const maxSetting = 1_000_000

// QueueKeys lists the settings of a Queue. The caller must not modify the list.
func QueueKeys() []Key[Queue] { return queueKeys }

var queueKeys = slices.Concat(table[Queue]{
	key("store_limit", size, func(q *Queue) **limits.Size { return &q.StoreLimit },
		"most bytes that the queue holds (default: only the cluster's limits)"),
	key("memory_limit", size, func(q *Queue) **limits.Size { return &q.MemoryLimit },
		"most bytes that the queue holds when its cursor is memory"),
	key("cursor", oneOf(cursorDisk, cursorMemory), func(q *Queue) **string { return &q.Cursor },
		"disk lets the backlog outgrow memory_limit; memory does not (default disk)"),
	key("producer_flow_control", boolean, func(q *Queue) **bool { return &q.ProducerFlowControl },
		"false spills past memory_limit to disk instead of holding producers back (default true)"),
	key("when_full", oneOf(fullBlock, fullFail), func(q *Queue) **string { return &q.WhenFull },
		"what a publish does at a limit or an exhausted publish quota (default block)"),
	key("full_timeout", duration, func(q *Queue) **Duration { return &q.FullTimeout },
		"how long a publish blocks before it is refused (default: for ever)"),
	key("key_header", headerName, func(q *Queue) **string { return &q.KeyHeader },
		"header or JMS property that is the key of a message with no key of its own (default: none is)").since(codec.Stepwise),
	key("key_limit", size, func(q *Queue) **limits.Size { return &q.KeyLimit },
		"most bytes that one key holds; more is refused at once, whatever when_full says (default: no limit)").since(codec.Stepwise),
	key("prefetch", integer(0, MaxPrefetch), func(q *Queue) **int64 { return &q.Prefetch },
		"most messages sent ahead to one consumer; 0 makes it pull (default 1000 for a queue)"),
	key("ack_timeout", duration, func(q *Queue) **Duration { return &q.AckTimeout },
		"how long a started message may go without an ack; 0 is for ever (default 5m)"),
	key("ordered", boolean, func(q *Queue) **bool { return &q.Ordered },
		"keep one message in flight per key (default false)"),
	key("priorities", boolean, func(q *Queue) **bool { return &q.Priorities },
		"false delivers first in, first out, whatever a message's priority (default true)").since(codec.Stepwise),
	key("selector_aware", boolean, func(q *Queue) **bool { return &q.SelectorAware },
		"take from a virtual topic only what some consumer's selector has asked for (default false)").since(codec.Stepwise),
	key("max_attempts", integer(0, maxSetting), func(q *Queue) **int64 { return &q.MaxAttempts },
		"attempts before a message is dead-lettered; 0 retries for ever (default 7)"),
	key("backoff", duration, func(q *Queue) **Duration { return &q.Backoff },
		"wait before the first retry, doubled for each later one (default 1s)"),
	key("max_backoff", period, func(q *Queue) **Duration { return &q.MaxBackoff },
		"longest wait before a retry (default 10m)"),
	key("retry_queue", queueName, func(q *Queue) **string { return &q.RetryQueue },
		"queue that takes the retries, unless ordered; {queue} is this one's name (default: they wait in their own queue)"),
	key("dead_letter", queueName, func(q *Queue) **string { return &q.DeadLetter },
		"queue that takes messages with no attempts left, such as DLQ.{queue} (default: the queue's name plus .dead)"),
	key("dedup_window", period, func(q *Queue) **Duration { return &q.DedupWindow },
		"how long a dedup id is remembered (default 10m)"),
	key("on_expiry", oneOf(expiryDeadLetter, expiryDrop), func(q *Queue) **string { return &q.OnExpiry },
		"what becomes of a message whose time to live ends (default dead_letter)").since(codec.Stepwise),
	key("keep_acked", duration, func(q *Queue) **Duration { return &q.KeepAcked },
		"how long acked messages stay for peek and replay; they give way to live ones (default: not at all)").since(codec.Stepwise),
	key("delete_after_idle", duration, func(q *Queue) **Duration { return &q.DeleteAfterIdle },
		"delete a queue that has been empty, unpaused and without consumers this long (default: never)").since(codec.Stepwise),
	key("publish_quota", nameList, func(q *Queue) **[]string { return &q.PublishQuota },
		"quotas that each publish is charged to"),
	key("delivery_quota", nameList, func(q *Queue) **[]string { return &q.DeliveryQuota },
		"quotas that each delivery is charged to"),
	key("breaker.enabled", boolean, func(q *Queue) **bool { return &q.Breaker.Enabled },
		"pause deliveries while they fail (default: true if any breaker setting is given)"),
	key("breaker.per", oneOf(perNone, perKey), func(q *Queue) **string { return &q.Breaker.Per },
		"key gives each key a breaker of its own (default none: one for the queue)"),
}, breakerKeys("breaker.", func(q *Queue) *Breaker { return &q.Breaker.Breaker }))
