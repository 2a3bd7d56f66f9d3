package policy

import (
	"cmp"
	"time"

	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/queue"
)

// Resolve is the policy of the queue or subscription called name. Each setting comes from the
// most specific entry that gives it, or else from queue.DefaultPolicy. If name is a pattern, only
// entries that cover all of it count.
func (d *Document) Resolve(name string) queue.Policy {
	return d.ResolveAt(codec.Latest, destination.Destination{Name: destination.Name(name)})
}

// ResolveAt is Resolve, for a topic too, by the rules of a level. Earlier ones take a template for a plain name, and let
// the retries of an ordered queue leave it.
func (d *Document) ResolveAt(level codec.Level, of destination.Destination) queue.Policy {
	name := of.Name
	if name == destination.Jobs && level >= codec.Stepwise {
		return d.jobsPolicy()
	}
	p := d.merge(name.PolicyName(), of.Topic || name.IsSubscription())
	if level >= codec.Stepwise {
		if nameSideQueues(&p, name); name.IsArchive() { // it goes with its last message
			p.StoreLimit, p.DeleteAfterIdle = min(cmp.Or(p.StoreLimit, maxArchive), maxArchive), time.Second
		}
	}
	return p
}

// ResolveStandIn is the policy of a subscription that stands in for a pattern of queues, which is theirs.
func (d *Document) ResolveStandIn(name destination.Name) queue.Policy {
	p := d.merge(string(name.AsQueue()), false)
	nameSideQueues(&p, name)
	return p
}

// nameSideQueues settles where a queue's retries and dead letters go.
func nameSideQueues(p *queue.Policy, name destination.Name) {
	p.RetryQueue, p.DeadLetter = Target(p.RetryQueue).expand(name), Target(p.DeadLetter).expand(name)
	if p.Ordered { // a message that left to be retried would be overtaken
		p.RetryQueue = ""
	}
}

// jobsPolicy leaves out the patterns, whose limits and quotas a job meets when it fires. Jobs fire in the order of their times.
func (d *Document) jobsPolicy() queue.Policy {
	own := d.Queues[string(destination.Jobs)]
	p := own.policy(string(destination.Jobs))
	p.Priorities = false
	return p
}

func (d *Document) merge(name string, topic bool) queue.Policy {
	var merged Queue
	indexes := d.patternIndexes()
	merged.overlayCovering(name, d.Queues, indexes.queues)
	if topic && len(d.Topics) > 0 {
		merged.overlayCovering(name, d.Topics, indexes.topics)
	}
	return merged.policy(name)
}

func (q *Queue) overlayCovering(name string, entries map[string]Queue, index *patternIndex) {
	var entry Queue
	for pattern := range index.covering(name) {
		entry = entries[pattern]
		queueKeys.overlay(q, &entry)
	}
	entry = entries[name]
	queueKeys.overlay(q, &entry)
}

// Spell is the inverse of Resolve: it writes a resolved policy in the keys of a file, defaults
// included. It leaves out a setting whose value means none. The caller first fills in the two
// defaults that depend on the queue, which are its prefetch and its dead-letter queue.
func Spell(resolved *queue.Policy) *Queue {
	q := new(Queue)
	if resolved.Breaker != nil {
		q.Breaker.Enabled = new(true)
	}
	q.bind(spelling, resolved)
	return q
}

// policy applies the defaults, and the rules that concern more than one setting.
func (q *Queue) policy(name string) queue.Policy {
	p := queue.DefaultPolicy()
	if valueOr(q.Breaker.Enabled, q.Breaker != QueueBreaker{}) {
		p.Breaker = new(defaultBreaker())
	}
	q.bind(resolving, &p)

	p.SetsRetries = q.MaxAttempts != nil || q.Backoff != nil || q.MaxBackoff != nil || p.RetryQueue != ""
	if q.MaxBackoff == nil {
		p.MaxBackoff = max(p.MaxBackoff, p.Backoff)
	}
	p.Backoff = min(p.Backoff, p.MaxBackoff)

	// A pattern often covers the retry or dead-letter queue that it names, and that queue
	// must not feed itself.
	if p.RetryQueue == name {
		p.RetryQueue = ""
	}
	if p.DeadLetter == name {
		p.DeadLetter = ""
	}
	return p
}

// maxArchive is the most that a topic keeps, which is what a subscriber may hold unless a policy says.
const maxArchive = 32 << 20
