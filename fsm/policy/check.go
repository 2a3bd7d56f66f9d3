package policy

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/sluicemq/sluice/limits"
)

// Every node holds the document in memory, and stores all of it at each change.
const (
	// maxPatterns bounds the entries with wildcards, all of which may cover one name.
	maxPatterns = 1000
	// maxBytes bounds the document as it is exported, roughly. It leaves room within
	// MaxFileBytes for quotes and comments.
	maxBytes = 2 << 20
	// lineOverhead is the most indentation and punctuation on a line of an export.
	lineOverhead = 12
)

// Check reports the first thing wrong with d.
func (d *Document) Check() error {
	if err := d.checkNames(); err != nil {
		return err
	}
	return d.checkPart(d)
}

// checkPart is Check, but for names, of a document in which only the entries of part can be
// wrong. It reports the same thing on every node.
func (d *Document) checkPart(part *Document) error {
	if err := d.checkSize(); err != nil {
		return err
	}
	if err := usageKeys.check(Place{Section: UsageSection}, &d.Usage); err != nil {
		return err
	}
	for name, q := range sorted(part.Quotas) {
		if err := q.check(Place{Section: QuotasSection, Name: name}); err != nil {
			return err
		}
	}
	for place, q := range part.QueueEntries() {
		if err := d.checkQueue(place, &q); err != nil {
			return err
		}
	}
	for name, s := range sorted(part.Schedules) {
		if err := s.check(Place{Section: SchedulesSection, Name: name}); err != nil {
			return err
		}
	}
	return d.checkRoutes(part.Routes)
}

// size is roughly the bytes of an export. It is a sum over the entries, so Apply can keep it up to date.
func (d *Document) size() (bytes int) {
	if d.bytes > 0 {
		return d.bytes
	}
	for place, q := range d.QueueEntries() {
		if q != (Queue{}) {
			bytes += len(place.Name) + lineOverhead
		}
	}
	for name := range d.Routes {
		bytes += len(name) + lineOverhead
	}
	for name, q := range d.Quotas {
		bytes += len(name) + lineOverhead
		for key := range q.Overrides {
			bytes += len(key) + lineOverhead
		}
	}
	for name := range d.Schedules {
		bytes += len(name) + lineOverhead
	}
	for _, s := range d.settings() {
		if s.kind == textKind {
			s.text = strconv.QuoteToASCII(s.text)
		}
		bytes += len(s.Plan) + len(s.Key) + len(s.text) + lineOverhead
	}
	return bytes
}

func (d *Document) checkSize() error {
	switch patterns, bytes := d.patternIndexes().len(), d.size(); {
	case patterns > maxPatterns:
		return fmt.Errorf("the policy has %d queue patterns with wildcards; use at most %d", patterns, maxPatterns)
	case len(d.Routes) > maxRoutes:
		return fmt.Errorf("the policy has %d routes; use at most %d, and cover many sources with one pattern", len(d.Routes), maxRoutes)
	case len(d.Schedules) > maxSchedules:
		return fmt.Errorf("the policy has %d schedules; use at most %d, and let one message stand for many tasks", len(d.Schedules), maxSchedules)
	case bytes > maxBytes:
		return fmt.Errorf("the policy would take %s, and the most is %s; cover many queues with one pattern, "+
			"and put many keys on a plan with `sluice plan import` in place of overrides", limits.Size(bytes).Approx(), limits.Size(maxBytes))
	}
	return nil
}

// check looks at every value but names, which are left to checkNames.
func (keys table[T]) check(place Place, t *T) error {
	for _, k := range keys {
		if k.holdsNames() {
			continue
		}
		if err := k.check(place, t); err != nil {
			return err
		}
	}
	return nil
}

// check puts a value that came as JSON or from code through the parser that a file meets.
func (k Key[T]) check(place Place, t *T) error {
	text, ok := k.Get(t)
	if !ok {
		return nil
	}
	exact, err := k.field.respell(k.trim(text))
	if err != nil {
		return &problem{place.at(k.Name), err}
	}
	if exact != text {
		return place.at(k.Name).errorf("%.60q is not spelt exactly; write %q", text, exact)
	}
	return nil
}

func (d *Document) checkQueue(place Place, q *Queue) error {
	if err := queueKeys.check(place, q); err != nil {
		return err
	}
	switch {
	case q.Backoff != nil && q.MaxBackoff != nil && *q.Backoff > *q.MaxBackoff:
		return place.at("backoff").errorf("%s is above max_backoff, %s; lower the one or raise the other", q.Backoff, q.MaxBackoff)
	case valueOr(q.RetryQueue, "") == place.Name:
		return place.at("retry_queue").errorf("it names the queue itself; leave it out, and retries wait there anyway")
	case valueOr(q.DeadLetter, "") == place.Name:
		return place.at("dead_letter").errorf("it names the queue itself, so a message would never stop failing; name another")
	case valueOr(q.DeadLetter, "") != "" && *q.DeadLetter == valueOr(q.RetryQueue, ""):
		return place.at("dead_letter").errorf("it is also the retry_queue, so dead messages would be retried; name another")
	}
	err := d.checkQuotaUse(place.at("publish_quota"), q.PublishQuota,
		"a publish never gives a permit back; use a bucket or a window", unfitToPublish)
	if err != nil {
		return err
	}
	return d.checkQuotaUse(place.at("delivery_quota"), q.DeliveryQuota,
		"that is for callers' own calls; use the queue's breaker setting", unfitToDeliver)
}

// The algorithms that a queue cannot use. The first list includes the second.
var (
	unfitToPublish = []limits.Algorithm{limits.Concurrency, limits.Breaker}
	unfitToDeliver = []limits.Algorithm{limits.Breaker}
)

func (d *Document) checkQuotaUse(place Place, names *[]string, remedy string, unfit []limits.Algorithm) error {
	for _, name := range valueOr(names, nil) {
		quota, ok := d.Quotas[name]
		if !ok {
			return &problem{place, d.unknownQuota(name, "define it first, under quotas or with `sluice quota set`")}
		}
		if slices.Contains(unfit, quota.algorithm()) {
			return place.errorf("%q is a %s quota, and %s", name, quota.algorithm(), remedy)
		}
	}
	return nil
}

func (d *Document) unknownQuota(name, remedy string) error {
	if guess, ok := closest(name, slices.Sorted(maps.Keys(d.Quotas))); ok {
		remedy = fmt.Sprintf("did you mean %q?", guess)
	}
	return fmt.Errorf("there is no quota %.255q; %s", name, remedy)
}
