package policy

import (
	"slices"
	"time"

	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/internal/timetable"
	"github.com/sluicemq/sluice/limits"
)

// The span in which a zone's shifts are worked out. It ends about where log time does.
var zonesFrom, zonesUntil = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC), time.Date(2262, 1, 1, 0, 0, 0, 0, time.UTC)

// Zones names the time zones of d's quotas, in order.
func (d *Document) Zones() (names []string) {
	for _, q := range d.Quotas {
		if q.TimeZone != nil && *q.TimeZone != "" {
			names = append(names, *q.TimeZone)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// ReadZone turns this machine's data on a time zone into numbers, for the log.
func ReadZone(name string) (limits.Zone, error) {
	zone := limits.Zone{Name: name}
	location, err := timetable.Zone(name)
	if err != nil {
		return zone, err
	}
	for at, offset := range timetable.Offsets(zonesFrom.In(location), zonesUntil) {
		zone.Shifts = append(zone.Shifts, limits.Shift{At: sat.At(at.UnixNano()), Offset: offset})
	}
	return zone, nil
}
