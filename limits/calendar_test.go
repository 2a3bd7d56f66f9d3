package limits_test

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/limits"
)

// periodOf names a period by what the clocks on the wall say.
func periodOf(p limits.Period, t time.Time) [3]int {
	switch p {
	case limits.Month:
		return [3]int{t.Year(), int(t.Month())}
	case limits.Week:
		year, week := t.ISOWeek()
		return [3]int{year, week}
	default:
		return [3]int{t.Year(), int(t.Month()), t.Day()}
	}
}

// drawStart is a little before a change of the clocks, or before the end of February or of a year.
func drawStart(t *rapid.T, zone limits.Zone) time.Time {
	year := rapid.SampledFrom([]int{2027, 2028, 2040, 2100, 2200}).Draw(t, "year")
	mark := time.Date(year, rapid.SampledFrom([]time.Month{time.January, time.March}).Draw(t, "month"), 1, 0, 0, 0, 0, time.UTC)
	if len(zone.Shifts) > 1 && rapid.IntRange(0, 3).Draw(t, "at a shift") > 0 {
		mark = time.Unix(0, rapid.SampledFrom(zone.Shifts[1:1+len(zone.Shifts)*9/10]).Draw(t, "shift").At.Nanos()) // the last are too near the end of time
	}
	return mark.Add(-time.Duration(rapid.IntRange(0, 100).Draw(t, "half hours before")) * 30 * time.Minute)
}

func TestCalendarWindowsAgreeWithTheClocksOnTheWall(t *testing.T) {
	for name, oddity := range map[string]string{
		"UTC": "none", "Europe/Berlin": "daylight saving", "America/Havana": "skips midnight, and has it twice", "America/Santiago": "goes back from midnight",
		"Asia/Kathmandu": "a quarter-hour offset", "Australia/Lord_Howe": "shifts by half an hour", "Pacific/Apia": "skipped a day", "Antarctica/Troll": "shifts by two hours",
	} {
		location, err := time.LoadLocation(name)
		testkit.Must(t, err)
		zone, err := policy.ReadZone(name)
		testkit.Must(t, err)
		t.Run(name+", "+oddity, rapid.MakeCheck(func(t *rapid.T) {
			r := limits.Rule{Algorithm: limits.FixedWindow, Zone: zone, Rate: rapid.SampledFrom([]limits.Rate{
				{Count: 3, Per: 24 * time.Hour, Calendar: limits.Day}, {Count: 3, Per: 7 * 24 * time.Hour, Calendar: limits.Week}, {Count: 3, Per: 30 * 24 * time.Hour, Calendar: limits.Month},
			}).Draw(t, "rate")}
			var c limits.Counter
			now, granted := drawStart(t, zone).In(location), map[[3]int]int64{}
			for range 40 {
				period, at := periodOf(r.Rate.Calendar, now), sat.At(now.UnixNano())
				v := r.Check(&c, at, 1, 0)
				if v.OK != (granted[period] < r.Rate.Count) {
					t.Fatalf("at %v, with %d granted in %v: %+v", now, granted[period], period, v)
				}
				if v.OK {
					r.Take(&c, at, 1)
					granted[period]++
				}
				end := now.Add(v.Reset)
				if periodOf(r.Rate.Calendar, end) == period || periodOf(r.Rate.Calendar, end.Add(-1)) != period || !v.OK && v.RetryAfter != v.Reset {
					t.Fatalf("at %v, the period does not end at %v: %+v", now, end, v)
				}
				now = now.Add(rapid.SampledFrom([]time.Duration{0, 1, 30 * time.Minute, time.Hour, 7 * time.Hour, v.Reset - 1, v.Reset}).Draw(t, "step"))
			}
		}))
	}
}
