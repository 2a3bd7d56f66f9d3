package policy

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/queue"
)

// Resolve is the policy of the queue or topic called name. Each setting comes from the most
// specific entry that gives it, or else from queue.DefaultPolicy. If name is a pattern, only
// entries that cover all of it count.
func (d *Document) Resolve(name string) queue.Policy {
	patterns := d.patterns
	if patterns == nil {
		patterns = rankPatterns(d.Queues)
	}
	var merged, entry Queue
	for _, pattern := range patterns {
		if destination.Name(pattern).Matches(destination.Name(name)) {
			entry = d.Queues[pattern]
			queueKeys.overlay(&merged, &entry)
		}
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

func isPattern(name string) bool { return strings.ContainsAny(name, "*>") }

// rankPatterns lists the names with wildcards, the most specific last. It is never nil.
func rankPatterns(queues map[string]Queue) []string {
	patterns := []string{}
	for name := range queues {
		if isPattern(name) {
			patterns = append(patterns, name)
		}
	}
	slices.SortFunc(patterns, compareSpecificity)
	return patterns
}

// compareSpecificity puts a pattern after every other that covers it: by plain words, then
// by having no >, then by length, then by whose plain words come first.
func compareSpecificity(a, b string) int {
	shapeA, shapeB := shape(a), shape(b)
	return cmp.Or(
		cmp.Compare(strings.Count(shapeA, "w"), strings.Count(shapeB, "w")),
		cmp.Compare(strings.Count(shapeB, ">"), strings.Count(shapeA, ">")),
		cmp.Compare(len(shapeA), len(shapeB)),
		cmp.Compare(shapeA, shapeB),
		cmp.Compare(a, b),
	)
}

// shape has a letter for each word of pattern: the wildcard itself, or w, which sorts after both.
func shape(pattern string) string {
	var letters strings.Builder
	for word := range strings.SplitSeq(pattern, ".") {
		if !isPattern(word) {
			word = "w"
		}
		letters.WriteString(word)
	}
	return letters.String()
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
