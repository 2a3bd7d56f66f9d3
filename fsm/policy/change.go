package policy

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/sluicemq/sluice/limits"
)

// Change is one atomic edit of a document. Deleting and unsetting come before setting.
type Change struct {
	// Replace drops every entry that Set does not have. Usage limits
	// that Set leaves out are kept even so: dropping one by omission could fill a disk.
	Replace bool `json:"replace,omitempty"`
	// Set is laid over the document key by key.
	Set Document `json:"set,omitzero"`
	// Unset returns settings to their defaults. A place with a Plan or an Override and no Key
	// removes that one.
	Unset []Place `json:"unset,omitempty"`
	// DeleteQueues and DeleteTopics remove the entries of these names or patterns, where there are any.
	DeleteQueues    []string `json:"delete_queues,omitempty"`
	DeleteTopics    []string `json:"delete_topics,omitempty"`
	DeleteRoutes    []string `json:"delete_routes,omitempty"`
	DeleteQuotas    []string `json:"delete_quotas,omitempty"`
	DeleteSchedules []string `json:"delete_schedules,omitempty"`
}

// With is the checked document that c makes of d, which it leaves as it is.
func (d *Document) With(c Change) (*Document, error) {
	if err := c.Check(); err != nil {
		return nil, err
	}
	c, err := d.Priced(c)
	if err != nil {
		return nil, err
	}
	return d.Apply(c)
}

// Apply is With for a change from the log, which passed [Change.Check] before it was logged.
// Every build accepts the same changes and makes the same document, though the words of an
// error may differ. It trusts d to have passed Check, and looks again only at what c can have broken.
func (d *Document) Apply(c Change) (*Document, error) {
	kept := d
	if c.Replace {
		kept = &Document{Usage: d.Usage}
	}
	edited := c.names()
	next := &Document{
		Usage:  d.Usage,
		Queues: editable(kept.Queues, QueuesSection, edited), Topics: editable(kept.Topics, TopicsSection, edited),
		Routes: editable(kept.Routes, RoutesSection, edited), Quotas: editable(kept.Quotas, QuotasSection, edited),
		Schedules: editable(kept.Schedules, SchedulesSection, edited),
	}
	for _, name := range c.DeleteQueues {
		delete(next.Queues, name)
	}
	for _, name := range c.DeleteTopics {
		delete(next.Topics, name)
	}
	for _, name := range c.DeleteRoutes {
		if _, ok := d.Routes[name]; !ok {
			return nil, unknownRoute(name)
		}
		delete(next.Routes, name)
	}
	for _, name := range c.DeleteQuotas {
		if _, ok := d.Quotas[name]; !ok {
			return nil, d.unknownQuota(name, "`sluice quota list` shows those there are")
		}
		delete(next.Quotas, name)
	}
	for _, name := range c.DeleteSchedules {
		if _, ok := d.Schedules[name]; !ok {
			return nil, unknownSchedule(name)
		}
		delete(next.Schedules, name)
	}
	for _, place := range c.Unset {
		if err := next.unset(place); err != nil {
			return nil, &problem{place.at(""), err}
		}
	}
	next.overlay(&c.Set)

	edited = slices.Concat(edited, edited.overrides(kept, next), edited.firstUnfitUser(kept, next)).ordered()
	part := next.only(edited)
	if err := part.checkDeleted(c.DeleteQuotas); err != nil {
		return nil, err
	}
	next.bytes = kept.size() - kept.only(edited).size() + part.size()
	next.patterns = kept.patternIndexes().after(edited, next)
	if err := next.checkPart(part); err != nil {
		return nil, err
	}
	for place, q := range part.QueueEntries() {
		if q == (Queue{}) {
			delete(*next.byPattern(place.Section), place.Name)
		}
	}
	next.patterns = next.patterns.after(edited, next) // without the empty entries
	next.encoded = kept.encoding().after(edited, next)
	return next, nil
}

// editable copies a section only if it is edited. Documents share the others.
func editable[T any](entries map[string]T, section string, edited selection) map[string]T {
	if edited.reaches(section) {
		return maps.Clone(entries)
	}
	return entries
}

func (q *Queue) quotas() []string {
	return slices.Concat(valueOr(q.PublishQuota, nil), valueOr(q.DeliveryQuota, nil))
}

func (d *Document) unset(place Place) error {
	switch place.Section {
	case UsageSection:
		return usageKeys.unset(&d.Usage, place.Key)
	case QueuesSection, TopicsSection:
		entries := d.byPattern(place.Section)
		q := (*entries)[place.Name]
		err := q.unset(place.Key)
		*entries = put(*entries, place.Name, q)
		return err
	case RoutesSection:
		r, ok := d.Routes[place.Name]
		if !ok {
			return unknownRoute(place.Name)
		}
		err := routeKeys.unset(&r, place.Key)
		d.Routes[place.Name] = r
		return err
	case QuotasSection:
		q, ok := d.Quotas[place.Name]
		if !ok {
			return d.unknownQuota(place.Name, "`sluice quota list` shows those there are")
		}
		err := q.unset(place)
		d.Quotas[place.Name] = q
		return err
	case SchedulesSection:
		s, ok := d.Schedules[place.Name]
		if !ok {
			return unknownSchedule(place.Name)
		}
		err := s.unset(place.Key)
		d.Schedules[place.Name] = s
		return err
	}
	return unknownKey(place.Section, sections)
}

func unknownRoute(name string) error {
	return fmt.Errorf("there is no route %.255q; `sluice route list` shows those there are", name)
}

func unknownSchedule(name string) error {
	return fmt.Errorf("there is no schedule %.255q; `sluice schedule list` shows those there are", name)
}

func (q *Queue) unset(key string) error {
	if fold(key) == breakerGroup {
		q.Breaker = QueueBreaker{}
		return nil
	}
	return queueKeys.unset(q, key)
}

func (q *Quota) unset(place Place) (err error) {
	switch {
	case place.Plan != "" && place.Override != "":
		return errors.New("it names a plan and an override; name one")
	case place.Plan != "":
		q.Plans, err = unsetAllowance(q.Plans, place.Plan, place.Key)
	case place.Override != "":
		q.Overrides, err = unsetAllowance(q.Overrides, place.Override, place.Key)
		dropEmpty(q.Overrides)
	case fold(place.Key) == plansGroup:
		q.Plans = nil
	case fold(place.Key) == overridesGroup:
		q.Overrides = nil
	default:
		err = quotaKeys.unset(q, place.Key)
	}
	return err
}

func (d *Document) overlay(set *Document) {
	usageKeys.overlay(&d.Usage, &set.Usage)
	for place, from := range set.QueueEntries() {
		entries := d.byPattern(place.Section)
		q := (*entries)[place.Name]
		queueKeys.overlay(&q, &from)
		*entries = put(*entries, place.Name, q)
	}
	for name, from := range set.Routes {
		r := d.Routes[name]
		routeKeys.overlay(&r, &from)
		d.Routes = put(d.Routes, name, r)
	}
	for name, from := range set.Quotas {
		q := d.Quotas[name]
		q.overlay(&from)
		d.Quotas = put(d.Quotas, name, q)
	}
	for name, from := range set.Schedules {
		s := d.Schedules[name]
		s.overlay(&from)
		d.Schedules = put(d.Schedules, name, s)
	}
}

// overlay first drops the settings that a new algorithm has no use for.
func (q *Quota) overlay(from *Quota) {
	if from.Algorithm != nil {
		quotaKeys.keepFor(*from.Algorithm, q)
	}
	quotaKeys.overlay(q, from)
	q.Plans = overlayAllowances(q.Plans, from.Plans, from.Algorithm)
	q.Overrides = overlayAllowances(q.Overrides, from.Overrides, from.Algorithm)
	dropEmpty(q.Overrides)
}

func (keys table[T]) keepFor(algorithm limits.Algorithm, t *T) {
	for _, k := range keys {
		if !k.usedBy(algorithm) {
			k.field.unset(t)
		}
	}
}

func dropEmpty(overrides map[string]Allowance) {
	maps.DeleteFunc(overrides, func(_ string, a Allowance) bool { return a == Allowance{} })
}

// checkDeleted refuses what Check would, but in the words of someone deleting a quota.
func (d *Document) checkDeleted(quotas []string) error {
	if len(quotas) == 0 {
		return nil
	}
	deleted := map[string]bool{}
	for _, quota := range quotas {
		_, redefined := d.Quotas[quota]
		deleted[quota] = !redefined
	}
	for place, q := range d.QueueEntries() {
		for _, quota := range q.quotas() {
			if deleted[quota] {
				return fmt.Errorf("quota %q is in use by %s; first take it out of that %[3]s's "+
					"publish_quota and delivery_quota with `sluice %[3]s set`", quota, place, place.noun())
			}
		}
	}
	return nil
}
