// Package timetable works out when a schedule occurs. Its answers follow the time-zone data of the
// machine and the build, so Apply never asks: a node does, and logs the numbers.
package timetable

import (
	"errors"
	"fmt"
	"iter"
	"strings"
	"time"
	_ "time/tzdata" // for a machine or an image that has none

	"github.com/netresearch/go-cron"
)

// Timetable is a series of times.
type Timetable interface {
	// Next is the first that is later than after, or zero if none is.
	Next(after time.Time) time.Time
}

// Every is an interval, in whole milliseconds.
type Every time.Duration

// Next counts from after, so a series keeps the phase of its start.
func (e Every) Next(after time.Time) time.Time {
	return after.Truncate(time.Millisecond).Add(time.Duration(e))
}

// searchYears covers the longest wait for a date that does come, such as February's fifth Monday.
const searchYears = 50

// parser needs DowOrDom to read the two days as crontab does: if both are given, either will do.
var parser = cron.MustNewParser(cron.SecondOptional | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow |
	cron.Descriptor | cron.DowOrDom | cron.DomL | cron.DowNth).WithMaxSearchYears(searchYears)

// Cron is the timetable of a cron expression in a zone.
func Cron(expression string, zone *time.Location) (Timetable, error) {
	if strings.Contains(expression, "TZ=") {
		return nil, errors.New("it names a time zone; give that as time_zone")
	}
	parsed, err := parser.Parse(expression)
	if err != nil {
		return nil, fmt.Errorf(`%.60q is not a cron expression: %.120s; write minute, hour, day, month and weekday, as in "0 2 * * *"`, expression, err.Error())
	}
	spec, ok := parsed.(*cron.SpecSchedule)
	if !ok {
		return nil, fmt.Errorf("%.60q names no time of day; for an interval, use every", expression)
	}
	// The library takes only a bare * for a day that is not given. For crontab it is any that begins with one.
	if fields := strings.Fields(expression); len(fields) >= 5 {
		spec.DowOrDom = fields[len(fields)-3][0] != '*' && fields[len(fields)-1][0] != '*'
	}
	if spec.Location = time.UTC; spec.Next(time.Unix(0, 0)).IsZero() {
		return nil, fmt.Errorf("%.60q names a date that never comes; check the day and the month", expression)
	}
	const allHours = 1<<24 - 1
	return calendar{spec, zone, spec.Hour&allHours != allHours}, nil
}

// Zone finds a time zone by its IANA name. An empty one is UTC.
func Zone(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(name)
	// LoadLocation also takes the machine's own zone, on which nodes may differ.
	if err != nil || name == "Local" || name == "localtime" {
		return nil, fmt.Errorf("%.60q is not a time zone that every node knows; write an IANA name, such as Europe/Berlin or UTC", name)
	}
	return zone, nil
}

// calendar asks the library only about the readings of a clock, as times in UTC, and itself finds when
// the zone's clocks show them. Given the zone, the library would name a repeated time twice.
type calendar struct {
	readings *cron.SpecSchedule
	zone     *time.Location
	// setHours says that the expression picks some hours of the day. Such a time occurs once, even on a
	// day that skips or repeats it. An expression for every hour goes by the time that really passes.
	setHours bool
}

// Next goes through the spans in which the zone keeps one offset.
func (c calendar) Next(after time.Time) time.Time {
	for within := after.In(c.zone); ; {
		start, end := span(within)
		from := after.UTC().Add(offset(within))
		if c.setHours && !start.IsZero() {
			if shown := reading(start.Add(-1)); shown.After(from) { // the clocks went back
				from = shown
			}
		}
		next := c.readings.Next(from)
		switch at := next.Add(-offset(within)); {
		case next.IsZero():
			return next
		case end.IsZero() || at.Before(end):
			return at
		case c.setHours && next.Before(reading(end)): // the clocks jump over it
			return end.UTC()
		}
		after, within = end.Add(-1), end
	}
}

// Offsets yields how far the clocks of from's zone are ahead of UTC then, and each change of that before until.
func Offsets(from, until time.Time) iter.Seq2[time.Time, time.Duration] {
	return func(yield func(time.Time, time.Duration) bool) {
		for t := from; !t.IsZero() && t.Before(until); _, t = span(t) {
			if (t.Equal(from) || offset(t) != offset(t.Add(-1))) && !yield(t, offset(t)) {
				return
			}
		}
	}
}

// span is ZoneBounds, with an end that is later than t. Where a zone's changes follow from a rule,
// ZoneBounds ends each year's last span after 365 days, also for a time on the 366th.
func span(t time.Time) (start, end time.Time) {
	if start, end = t.ZoneBounds(); !end.IsZero() && !end.After(t) {
		end = end.Add(24 * time.Hour)
	}
	return start, end
}

func offset(t time.Time) time.Duration {
	_, seconds := t.Zone()
	return time.Duration(seconds) * time.Second
}

// reading is what the clocks of t's zone show at t.
func reading(t time.Time) time.Time { return t.UTC().Add(offset(t)) }
