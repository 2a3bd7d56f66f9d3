package limits_test

import (
	"strings"
	"testing"
	"time"

	"github.com/sluicemq/sluice/limits"
)

func TestAnInstantNeedsItsZone(t *testing.T) {
	want := time.Date(2027, 1, 5, 9, 0, 0, 0, time.UTC)
	for _, text := range []string{
		"2027-01-05T09:00:00Z", "2027-01-05t09:00:00.000z", "2027-01-05T09:00Z", " 2027-01-05 10:00:00+01:00\n",
		"2027-01-05T03:30:00-0530", "2027-01-05 11:00:00+02",
	} {
		if got, err := limits.ParseInstant(text); err != nil || !got.Equal(want) {
			t.Errorf("%q gives %v, %v", text, got, err)
		}
	}
	for text, says := range map[string]string{
		"2027-01-05T09:00:00": "no time zone; write 2027-01-05T09:00:00Z", "2027-01-05 09:00": "no time zone",
		"2027-01-05": "not a date and a time", "2027-02-30T09:00:00Z": "not a date", "05/01/2027 09:00": "not a date",
		"2027-01-05 09:00 CST": "not a date", "5m": "not a date", "": "not a date",
	} {
		if _, err := limits.ParseInstant(text); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%q gives %v, want %q", text, err, says)
		}
	}
}
