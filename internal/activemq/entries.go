package activemq

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/limits"
)

const (
	everything = ">"
	// maxComposite bounds the names in one entry, which is read once for each.
	maxComposite = 256
	// The defaults of ActiveMQ.
	sharedDeadLetter = "ActiveMQ.DLQ"
	queuePrefetch    = 1000
	inactiveMillis   = 60_000
)

// document translates the policy entries. Sluice has one set of patterns for queues and
// topics, so where the two would collide, queues come first.
func (in *importer) document() (*policy.Document, error) {
	for _, e := range in.entries {
		if e.attribute("queue") == nil && e.attribute("topic") == nil {
			e.omit("it names no queue or topic")
		}
	}
	queues := map[string]policy.Queue{}
	for _, kind := range []string{"queue", "topic"} {
		for _, e := range in.entries {
			in.addEntry(queues, e, kind)
		}
	}
	if _, shadowed := queues[everything]; shadowed && in.fallback != nil {
		in.fallback.omit(`the entry for ">" already covers every queue`)
	} else if in.fallback != nil {
		queues[everything] = in.readEntry(in.fallback, "queue", everything)
	}

	// This also bounds the patterns, each of which stopInheritance compares with every name.
	if err := (&policy.Document{Queues: queues}).Check(); err != nil {
		return nil, err
	}
	in.stopInheritance(queues)
	all := queues[everything]
	all.WhenFull, all.FullTimeout = cmp.Or(all.WhenFull, in.whenFull.WhenFull), cmp.Or(all.FullTimeout, in.whenFull.FullTimeout)
	queues[everything] = all
	return new(policy.Document).With(policy.Change{Set: policy.Document{Usage: in.usage, Queues: queues}})
}

func (in *importer) addEntry(queues map[string]policy.Queue, e *element, kind string) {
	if e.attribute(kind) == nil {
		return
	}
	destinations := in.text(e, kind)
	if destinations == nil {
		e.omit(placeholder)
		return
	}
	var obstacles []string
	names := strings.Split(*destinations, ",")
	if len(names) > maxComposite {
		e.omit(fmt.Sprintf("it names more than %d destinations; split it up", maxComposite))
		return
	}
	for _, name := range names {
		name = strings.TrimSpace(name)
		_, taken := queues[name]
		switch err := destination.Name(name).CheckPattern(); {
		case err != nil:
			obstacles = append(obstacles, err.Error())
		case kind == "topic" && strings.IndexAny(name, "*>") == 0:
			obstacles = append(obstacles, fmt.Sprintf("%q would cover queues too, as topics share their patterns; name the topics", name))
		case taken:
			obstacles = append(obstacles, fmt.Sprintf("another entry has %q, and queues and topics share their patterns", name))
		default:
			queues[name] = in.readEntry(e, kind, name)
		}
	}
	switch reason := strings.Join(obstacles, "; "); len(obstacles) {
	case 0:
	case len(names):
		e.omit(reason)
	default:
		e.attribute(kind).omit(reason)
	}
}

func (in *importer) readEntry(e *element, kind, name string) policy.Queue {
	q := policy.Queue{MemoryLimit: in.size(e, "memoryLimit"), ProducerFlowControl: in.boolean(e, "producerFlowControl")}
	in.readWhenFull(e, &q)
	strategy := e.child("deadLetterStrategy")
	q.OnExpiry = in.readExpiry(strategy) // first, or it would mark as used what readDeadLetter omits
	q.DeadLetter = in.readDeadLetter(strategy, kind, name)

	var vm, disk *element
	if kind == "queue" {
		q.Prefetch = in.readPrefetch(e, "queuePrefetch")
		q.DeleteAfterIdle = in.readIdleTime(e)
		cursors := e.child("pendingQueuePolicy")
		vm, disk = cursors.child("vmQueueCursor"), cmp.Or(cursors.child("storeCursor"), cursors.child("fileQueueCursor"))
	} else {
		const durable = "durableTopicPrefetch"
		plain, lasting := in.readPrefetch(e, "topicPrefetch"), in.readPrefetch(e, durable)
		if q.Prefetch = cmp.Or(plain, lasting); lasting != nil && *lasting != *q.Prefetch {
			e.attribute(durable).omit("a topic has one prefetch, and topicPrefetch gave it")
		}
		cursors, durables := e.child("pendingSubscriberPolicy"), e.child("pendingDurableSubscriberPolicy")
		disk = cmp.Or(cursors.child("fileCursor"), durables.child("storeDurableSubscriberCursor"), durables.child("fileDurableSubscriberCursor"))
		if disk == nil {
			vm = cmp.Or(cursors.child("vmCursor"), durables.child("vmDurableCursor"))
		}
	}
	switch {
	case vm != nil && q.MemoryLimit == nil:
		vm.omit("without a memoryLimit it caps nothing, as a backlog takes no memory in Sluice; set store_limit")
	case vm != nil:
		q.Cursor = new("memory")
	case disk != nil:
		q.Cursor = new("disk")
	}
	return q
}

func (in *importer) readPrefetch(e *element, name string) *int64 {
	prefetch := in.integer(e, name, 0, math.MaxInt32)
	if prefetch != nil {
		*prefetch = min(*prefetch, policy.MaxPrefetch)
	}
	return prefetch
}

func (in *importer) readDeadLetter(strategy *element, kind, name string) *string {
	var target string
	shared, individual := strategy.child("sharedDeadLetterStrategy"), strategy.child("individualDeadLetterStrategy")
	switch {
	case shared != nil:
		target = *cmp.Or(in.text(shared.child("deadLetterQueue", "queue"), "physicalName"), new(sharedDeadLetter))
	case individual == nil:
		return nil
	case kind == "topic" && destination.Name(name).IsPattern():
		individual.omit(`a template names the subscription, not the topic; set dead_letter for each topic, or to "DLQ.{queue}"`)
		return nil
	default:
		prefix, useQueue := sharedDeadLetter+".Queue.", "useQueueForQueueMessages"
		if kind == "topic" {
			prefix, useQueue = sharedDeadLetter+".Topic.", "useQueueForTopicMessages"
		}
		own := name
		if destination.Name(name).IsPattern() {
			own = policy.Placeholder
		}
		target = *cmp.Or(in.text(individual, kind+"Prefix"), &prefix) + own + *cmp.Or(in.text(individual, kind+"Suffix"), new(""))
		if toQueue := in.boolean(individual, useQueue); toQueue != nil && !*toQueue {
			individual.attribute(useQueue).omit("dead letters always go to a queue")
		}
	}
	switch err := destination.Name(target).Check(); {
	case err != nil:
		cmp.Or(shared, individual).omit(err.Error())
	case target == name || target == policy.Placeholder:
		cmp.Or(shared, individual).omit("a queue cannot take its own dead letters")
	default:
		return &target
	}
	return nil
}

func (in *importer) readExpiry(strategy *element) *string {
	chosen := cmp.Or(strategy.child("sharedDeadLetterStrategy"), strategy.child("individualDeadLetterStrategy"))
	if process := in.boolean(chosen, "processExpired"); process != nil && !*process {
		return new("drop")
	}
	return nil
}

func (in *importer) readIdleTime(e *element) *policy.Duration {
	const collect, most = "gcInactiveDestinations", int64(limits.MaxDuration / time.Millisecond)
	if on := in.boolean(e, collect); on == nil || !*on {
		return nil
	}
	if period := in.integer(in.broker, "schedulePeriodForDestinationPurge", 0, most); in.broker != nil && (period == nil || *period == 0) {
		e.attribute(collect).omit("ActiveMQ acts on it only with schedulePeriodForDestinationPurge; to delete idle queues, set delete_after_idle")
		return nil
	}
	// ActiveMQ takes the name with and without its first spelling mistake.
	millis := cmp.Or(in.integer(e, "inactiveTimeoutBeforeGC", 0, most), in.integer(e, "inactiveTimoutBeforeGC", 0, most), new(int64(inactiveMillis)))
	return new(policy.Duration(time.Duration(max(*millis, 1)) * time.Millisecond)) // 0 would be never
}

// stopInheritance spells out ActiveMQ's default wherever an entry is silent and a broader
// one is not: ActiveMQ uses the closest entry whole, while Sluice merges them by setting.
func (in *importer) stopInheritance(queues map[string]policy.Queue) {
	patterns := map[string]policy.Queue{}
	for name, q := range queues {
		if strings.ContainsAny(name, "*>") {
			patterns[name] = q
		}
	}
	for name, q := range queues {
		for pattern, broader := range patterns {
			if !destination.Name(pattern).Matches(destination.Name(name)) {
				continue
			}
			undo(&q.MemoryLimit, broader.MemoryLimit, limits.Size(0))
			undo(&q.Cursor, broader.Cursor, "disk")
			undo(&q.ProducerFlowControl, broader.ProducerFlowControl, true)
			undo(&q.WhenFull, broader.WhenFull, *cmp.Or(in.whenFull.WhenFull, new("block")))
			undo(&q.FullTimeout, broader.FullTimeout, *cmp.Or(in.whenFull.FullTimeout, new(policy.Duration)))
			undo(&q.Prefetch, broader.Prefetch, queuePrefetch)
			undo(&q.DeadLetter, broader.DeadLetter, "")
			undo(&q.OnExpiry, broader.OnExpiry, "dead_letter")
			undo(&q.DeleteAfterIdle, broader.DeleteAfterIdle, 0)
		}
		queues[name] = q
	}
}

func undo[V comparable](own **V, inherited *V, standard V) {
	if *own == nil && inherited != nil && *inherited != standard {
		*own = &standard
	}
}
