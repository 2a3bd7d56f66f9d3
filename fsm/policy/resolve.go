package policy

import (
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/queue"
)

// Resolve is the policy of the queue, subscription or topic called name. Each setting comes from the
// most specific entry that gives it, or else from queue.DefaultPolicy. If name is a pattern, only
// entries that cover all of it count.
func (d *Document) Resolve(name string) queue.Policy {
	return d.ResolveAt(codec.Latest, destination.Name(name))
}

// ResolveAt is Resolve by the rules of a level. Earlier ones take a template for a plain name, and let
// the retries of an ordered queue leave it.
func (d *Document) ResolveAt(level codec.Level, name destination.Name) queue.Policy {
	p := d.merge(name.PolicyName())
	if level >= codec.Stepwise {
		p.RetryQueue, p.DeadLetter = Target(p.RetryQueue).expand(name), Target(p.DeadLetter).expand(name)
		if p.Ordered { // a message that left to be retried would be overtaken
			p.RetryQueue = ""
		}
	}
	return p
}

func (d *Document) merge(name string) queue.Policy {
	var merged, entry Queue
	for pattern := range d.patternIndex().covering(name) {
		entry = d.Queues[pattern]
		queueKeys.overlay(&merged, &entry)
	}
	entry = d.Queues[name]
	queueKeys.overlay(&merged, &entry)
	return merged.policy(name)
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
