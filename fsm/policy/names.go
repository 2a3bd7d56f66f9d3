package policy

import "github.com/sluicemq/sluice/internal/destination"

// Check reports the first name in c that no queue, pattern or quota may have. What is allowed
// follows the Unicode tables of the build, so a node asks before it logs c, and Apply never does.
func (c *Change) Check() error {
	for _, place := range c.Unset {
		if place.Section != QueuesSection {
			continue
		}
		if err := destination.Name(place.Name).CheckPattern(); err != nil {
			return &problem{Place{Section: QueuesSection, Name: place.Name}, err}
		}
	}
	return c.Set.checkNames()
}

func (d *Document) checkNames() error {
	for name := range sorted(d.Quotas) {
		if err := destination.Name(name).Check(); err != nil {
			return &problem{Place{Section: QuotasSection, Name: name}, err}
		}
	}
	for name, q := range sorted(d.Queues) {
		place := Place{Section: QueuesSection, Name: name}
		if err := destination.Name(name).CheckPattern(); err != nil {
			return &problem{place, err}
		}
		for _, k := range queueKeys {
			if !k.holdsNames() {
				continue
			}
			if err := k.check(place, &q); err != nil {
				return err
			}
		}
	}
	return nil
}

func (k Key[T]) holdsNames() bool {
	return k.Type == queueName.name || k.Type == headerName.name || k.Type == nameList.name
}
