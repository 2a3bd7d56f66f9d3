package policy

import (
	"bytes"
	"encoding/json"
)

// ReadChange decodes a change for the log, or from it. It fails on a key or a value that this
// release does not know, and never because of the document that the change will meet. It leaves
// names to [Change.Check].
func ReadChange(data []byte) (Change, error) {
	var c Change
	if err := decodeStrictly(data, &c); err != nil {
		return Change{}, err
	}
	for _, place := range c.Unset {
		blank := Document{Quotas: map[string]Quota{place.Name: {}}, Routes: map[string]Route{place.Name: {}}, Schedules: map[string]Schedule{place.Name: {}}}
		if err := blank.unset(place); err != nil {
			return Change{}, &problem{place.at(""), err}
		}
	}
	return c, c.Set.checkValues()
}

// ReadDocument decodes a stored document. It fails on a key or a value that this release does not know,
// and takes any name.
func ReadDocument(data []byte) (*Document, error) {
	d := new(Document)
	if err := json.Unmarshal(data, d); err != nil {
		return nil, err
	}
	if err := d.checkValues(); err != nil {
		return nil, err
	}
	d.encoded, d.bytes = d.encoding(), d.size()
	return d, nil
}

func decodeStrictly[T any](data []byte, into *T) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}

// checkValues looks at each value alone, where Check also asks whether they suit each other.
func (d *Document) checkValues() error {
	if err := usageKeys.check(Place{Section: UsageSection}, &d.Usage); err != nil {
		return err
	}
	for place, q := range d.QueueEntries() {
		if err := queueKeys.check(place, &q); err != nil {
			return err
		}
	}
	for name, r := range sorted(d.Routes) {
		if err := routeKeys.check(Place{Section: RoutesSection, Name: name}, &r); err != nil {
			return err
		}
	}
	for name, q := range sorted(d.Quotas) {
		place := Place{Section: QuotasSection, Name: name}
		if err := quotaKeys.check(place, &q); err != nil {
			return err
		}
		for at, a := range q.exceptions(place) {
			if err := overrideKeys.check(at, &a); err != nil {
				return err
			}
		}
	}
	for name, s := range sorted(d.Schedules) {
		if err := scheduleKeys.check(Place{Section: SchedulesSection, Name: name}, &s); err != nil {
			return err
		}
	}
	return nil
}
