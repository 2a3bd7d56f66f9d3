package policy

import (
	"cmp"

	"github.com/sluicemq/sluice/internal/destination"
)

// Check reports the first name in c that no queue, pattern or quota may have, or text that no schedule
// may. What is allowed follows the Unicode tables and time-zone data of the build, so
// a node asks before it logs c, and Apply never does.
func (c *Change) Check() error {
	for _, place := range c.Unset {
		if !place.ByPattern() {
			continue
		}
		if err := destination.Name(place.Name).CheckPattern(); err != nil {
			return &problem{Place{Section: place.Section, Name: place.Name}, err}
		}
	}
	return c.Set.checkNames()
}

func (d *Document) checkNames() error {
	for name, q := range sorted(d.Quotas) {
		if err := q.checkNames(Place{Section: QuotasSection, Name: name}); err != nil {
			return err
		}
	}
	for place, q := range d.QueueEntries() {
		if err := destination.Name(place.Name).CheckPattern(); err != nil {
			return &problem{place, cmp.Or(checkQuotes(place.Name), err)}
		}
		if err := queueKeys.checkNames(place, &q); err != nil {
			return err
		}
	}
	for name, r := range sorted(d.Routes) {
		if err := r.checkText(Place{Section: RoutesSection, Name: name}); err != nil {
			return err
		}
	}
	for name, s := range sorted(d.Schedules) {
		if err := s.checkText(Place{Section: SchedulesSection, Name: name}); err != nil {
			return err
		}
	}
	return nil
}

func (q Quota) checkNames(place Place) error {
	if err := destination.Name(place.Name).Check(); err != nil {
		return &problem{place, err}
	}
	for name := range sorted(q.Plans) {
		if err := cmp.Or(checkQuotes(name), destination.Name(name).Check()); err != nil {
			return &problem{place.plan(name), err}
		}
	}
	return quotaKeys.checkNames(place, &q)
}

func (keys table[T]) checkNames(place Place, t *T) error {
	for _, k := range keys {
		if !k.holdsNames() {
			continue
		}
		if err := k.check(place, t); err != nil {
			return err
		}
	}
	return nil
}

// holdsNames marks the values that are checked only before the log.
func (k Key[T]) holdsNames() bool {
	return k.Type == queueName.name || k.Type == headerName.name || k.Type == nameList.name || k.Type == textKind
}
