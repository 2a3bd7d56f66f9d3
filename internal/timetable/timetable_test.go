package timetable

import (
	"strings"
	"testing"
	"time"
)

func cronIn(t *testing.T, expression, zoneName string) (Timetable, *time.Location) {
	t.Helper()
	zone, err := Zone(zoneName)
	if err != nil {
		t.Fatal(err)
	}
	times, err := Cron(expression, zone)
	if err != nil {
		t.Fatal(err)
	}
	return times, zone
}

func TestCronGoesByTheZonesClocks(t *testing.T) {
	const berlin, layout = "Europe/Berlin", "2006-01-02 15:04-0700"
	for name, c := range map[string]struct{ cron, zone, series string }{
		"a time in a gap":          {"30 2 * * *", berlin, "2027-03-27 02:30+0100, 2027-03-28 03:00+0200, 2027-03-29 02:30+0200"},
		"several in and after it":  {"0,30 2,3 * * *", berlin, "2027-03-27 03:30+0100, 2027-03-28 03:00+0200, 2027-03-28 03:30+0200"},
		"a repeated time":          {"30 2 * * *", berlin, "2027-10-30 02:30+0200, 2027-10-31 02:30+0200, 2027-11-01 02:30+0100"},
		"set in the repeated hour": {"30 2,3 * * *", berlin, "2027-10-31 02:10+0100, 2027-10-31 03:30+0100"},
		"the end of a repeat":      {"0 2,3 * * *", berlin, "2027-10-31 02:00+0200, 2027-10-31 03:00+0100"},
		"every hour over a gap":    {"30 * * * *", berlin, "2027-03-28 01:30+0100, 2027-03-28 03:30+0200"},
		"every hour over a repeat": {"0 * * * *", berlin, "2027-10-31 01:00+0200, 2027-10-31 02:00+0200, 2027-10-31 02:00+0100, 2027-10-31 03:00+0100"},
		"a gap at midnight":        {"@daily", "America/Sao_Paulo", "2018-11-03 00:00-0300, 2018-11-04 01:00-0200, 2018-11-05 00:00-0200"},
		"a gap of half an hour":    {"15 2 * * *", "Australia/Lord_Howe", "2027-10-02 02:15+1030, 2027-10-03 02:30+1100, 2027-10-04 02:15+1100"},
		"a leap year's last day":   {"0 12 * * *", berlin, "2040-12-30 12:00+0100, 2040-12-31 12:00+0100, 2041-01-01 12:00+0100"},
		"eight years apart":        {"0 0 29 2 *", berlin, "2096-02-29 00:00+0100, 2104-02-29 00:00+0100"},
		"either day":               {"0 0 1 * THU", "", "2027-01-28 00:00+0000, 2027-02-01 00:00+0000, 2027-02-04 00:00+0000"},
		"both days":                {"0 0 */2 * MON", "", "2026-12-31 00:00+0000, 2027-01-11 00:00+0000, 2027-01-25 00:00+0000"},
		"the last of the month":    {"0 18 L * *", "UTC", "2027-01-31 18:00+0000, 2027-02-28 18:00+0000"},
		"the second Tuesday":       {"0 9 * * TUE#2", "UTC", "2027-01-12 09:00+0000, 2027-02-09 09:00+0000"},
		"six fields":               {"0 5 9 * * 7", "Asia/Kathmandu", "2027-01-03 09:05+0545, 2027-01-10 09:05+0545"},
	} {
		times, zone := cronIn(t, c.cron, c.zone)
		series := strings.Split(c.series, ", ")
		at, err := time.Parse(layout, series[0])
		if err != nil {
			t.Fatal(err)
		}
		for _, want := range series[1:] {
			if at = times.Next(at); at.In(zone).Format(layout) != want {
				t.Errorf("%s: got %s, want %s", name, at.In(zone).Format(layout), want)
			}
		}
	}
}

func TestEachTimeOfDayOccursOnceADay(t *testing.T) {
	for _, zoneName := range []string{"Europe/Berlin", "America/Santiago", "Australia/Lord_Howe", "Africa/Casablanca"} {
		for _, expression := range []string{"0 0 * * *", "45 1 * * *", "0 2 * * *", "30 2 * * *", "30 23 * * *"} {
			times, zone := cronIn(t, expression, zoneName)
			at := time.Date(2028, 1, 1, 0, 0, 0, -1, zone)
			for day := 1; day <= 366; day++ {
				if at = times.Next(at); at.In(zone).YearDay() != day {
					t.Fatalf("%q in %s: occurrence %d is at %s", expression, zoneName, day, at.In(zone))
				}
			}
		}
	}
}

func TestWhatNamesNoTimesIsRefused(t *testing.T) {
	for expression, cause := range map[string]string{
		"":                    "not a cron expression",
		"* * * *":             "not a cron expression",
		"61 * * * *":          "above maximum",
		"0 0 30 2 *":          "never comes",
		"@every 5s":           "use every",
		"@manual":             "no time of day",
		"TZ=UTC 0 0 * * *":    "time_zone",
		"0 0 0 1 1 * 2030 12": "not a cron expression",
	} {
		if _, err := Cron(expression, time.UTC); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: got %v, want %q", expression, err, cause)
		}
	}
	for _, name := range []string{"Local", "Berlin", "+01:00"} {
		if _, err := Zone(name); err == nil {
			t.Errorf("%q is taken for a zone", name)
		}
	}
}
