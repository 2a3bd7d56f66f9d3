package activemq

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/limits"
)

// subscriberBytes is what a non-durable subscriber holds with no memory_limit, before it loses messages.
const subscriberBytes limits.Size = 32 << 20

// readEntry translates a <policyEntry> for one of the names that it covers.
func (in *importer) readEntry(e *element, d destination.Destination) policy.Queue {
	q := policy.Queue{
		MemoryLimit:         in.size(e, "memoryLimit"),
		ProducerFlowControl: in.boolean(e, "producerFlowControl"),
		Priorities:          in.boolean(e, "prioritizedMessages"),
	}
	in.readWhenFull(e, &q)
	in.readDeadLetters(e, d, &q)
	if d.Topic {
		in.readTopicEntry(e, &q)
	} else {
		in.readQueueEntry(e, &q)
	}
	return q
}

func (in *importer) readQueueEntry(e *element, q *policy.Queue) {
	q.Prefetch, q.DeleteAfterIdle = in.readPrefetch(e, "queuePrefetch"), in.readIdleTime(e)
	cursors := e.child("pendingQueuePolicy")
	chooseCursor(q, cursors.child("vmQueueCursor"), cmp.Or(cursors.child("storeCursor"), cursors.child("fileQueueCursor")))
	if in.on(e, "allConsumersExclusiveByDefault") {
		e.attribute("allConsumersExclusiveByDefault").lose("consumers share a queue unless they ask not to; add ?consumer.exclusive=true to its name in each")
	}
}

func (in *importer) readTopicEntry(e *element, q *policy.Queue) {
	const durable = "durableTopicPrefetch"
	plain, lasting := in.readPrefetch(e, "topicPrefetch"), in.readPrefetch(e, durable)
	if q.Prefetch = cmp.Or(plain, lasting); lasting != nil && *lasting != *q.Prefetch {
		e.attribute(durable).omit("a topic has one prefetch, and topicPrefetch gave it")
	}
	if limit := valueOr(q.MemoryLimit, 0); 0 < limit && limit < subscriberBytes {
		e.attribute("memoryLimit").note(fmt.Sprintf("on a topic, ActiveMQ waits or spills to disk at this limit, while a slow subscriber "+
			"in Sluice would lose messages; so subscribers keep their usual %s", subscriberBytes))
		q.MemoryLimit = nil
	}
	cursors, durables := e.child("pendingSubscriberPolicy"), e.child("pendingDurableSubscriberPolicy")
	disk := cmp.Or(cursors.child("fileCursor"), durables.child("storeDurableSubscriberCursor"), durables.child("fileDurableSubscriberCursor"))
	if disk != nil {
		chooseCursor(q, nil, disk)
	} else {
		chooseCursor(q, cmp.Or(cursors.child("vmCursor"), durables.child("vmDurableCursor")), nil)
	}
	in.readRecovery(e, q)
	for dispatch := range e.child("dispatchPolicy").each() {
		dispatch.used = false // to be reported by its own name, as some choose who gets a message
	}
}

func chooseCursor(q *policy.Queue, vm, disk *element) {
	switch {
	case vm != nil && q.MemoryLimit == nil:
		vm.omit("without a memory_limit it caps nothing, as a backlog takes no memory in Sluice; set store_limit")
	case vm != nil:
		q.Cursor = new("memory")
	case disk != nil:
		q.Cursor = new("disk")
	}
}

// readRecovery reads what a topic keeps for retroactive consumers.
func (in *importer) readRecovery(e *element, q *policy.Queue) {
	for recovery := range e.child("subscriptionRecoveryPolicy").each() {
		switch recovery.kind() {
		case "nosubscriptionrecoverypolicy":
		case "timedsubscriptionrecoverypolicy":
			q.KeepAcked = new(policy.Duration(valueOr(in.millis(recovery, "recoverDuration", 0), time.Minute)))
		default:
			recovery.lose("a retroactive consumer gets messages by their age, not their number or size; set keep_acked under topics")
		}
	}
	if in.on(e, "alwaysRetroactive") {
		e.attribute("alwaysRetroactive").lose("a consumer gets earlier messages only if it asks; add ?consumer.retroactive=true to the topic's name in each")
	}
}

func (in *importer) readPrefetch(e *element, name string) *int64 {
	prefetch := in.integer(e, name, 0, math.MaxInt32)
	if prefetch != nil {
		*prefetch = min(*prefetch, policy.MaxPrefetch)
	}
	return prefetch
}

func (in *importer) readIdleTime(e *element) *policy.Duration {
	const collect = "gcInactiveDestinations"
	if !in.on(e, collect) {
		return nil
	}
	// ActiveMQ takes the name with and without its first spelling mistake.
	idle := cmp.Or(in.millis(e, "inactiveTimeoutBeforeGC", 0), in.millis(e, "inactiveTimoutBeforeGC", 0))
	if in.broker != nil && valueOr(in.millis(in.broker, "schedulePeriodForDestinationPurge", 0), 0) == 0 {
		e.attribute(collect).omit("ActiveMQ acts on it only with schedulePeriodForDestinationPurge; to delete idle queues, set delete_after_idle")
		return nil
	}
	return new(policy.Duration(max(valueOr(idle, time.Minute), time.Millisecond))) // 0 would be never
}
