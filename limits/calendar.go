package limits

import (
	"sort"
	"time"

	"github.com/sluicemq/sluice/internal/sat"
)

// Period is a day, a week or a month of the calendar. It is stored by its number.
type Period uint8

// The periods. A week begins on Monday.
const (
	Day Period = iota + 1
	Week
	Month
)

// periodNames lacks the day, which is 24 hours unless a rule has a time zone.
var periodNames = map[string]Period{"w": Week, "wk": Week, "week": Week, "weeks": Week, "mo": Month, "month": Month, "months": Month}

func (p Period) usual() time.Duration {
	return [...]time.Duration{Day: day, Week: 7 * day, Month: 30 * day}[p]
}

// after is the first midnight at which a period begins, on a clock that now shows the reading.
func (p Period) after(reading time.Time) time.Time {
	year, month, date := reading.Date()
	switch p {
	case Month:
		month, date = month+1, 1
	case Week:
		date += 7 - int(reading.Weekday()+6)%7
	case Day:
		date++
	}
	return time.Date(year, month, date, 0, 0, 0, 0, time.UTC)
}

// Zone is a time zone as numbers, so that no answer depends on the time-zone data of a machine.
// The zero value is UTC.
type Zone struct {
	Name string
	// Shifts are in order. The first holds before its time too.
	Shifts []Shift
}

// Shift is a change of a zone's clocks, which are Offset ahead of UTC from then on.
type Shift struct {
	At     sat.Time
	Offset time.Duration
}

// End is when the period that includes t ends: the first moment at which the clocks have reached
// midnight, which on some days they jump over.
func (z Zone) End(p Period, t sat.Time) sat.Time {
	shifts := z.Shifts
	if len(shifts) == 0 {
		shifts = []Shift{{}}
	}
	shifts = shifts[max(sort.Search(len(shifts), func(i int) bool { return shifts[i].At.After(t) })-1, 0):]
	now := time.Unix(0, t.Nanos()).UTC()
	midnight := p.after(now.Add(shifts[0].Offset))
	for from := t; ; from, shifts = shifts[1].At, shifts[1:] {
		end := sat.Latest(t.Add(midnight.Add(-shifts[0].Offset).Sub(now)), from)
		if len(shifts) == 1 || end.Before(shifts[1].At) {
			return end
		}
	}
}
