package limits

import (
	"fmt"
	"strings"
	"time"
)

// ParseInstant reads a time such as 2027-01-05T09:00:00Z or "2027-01-05 10:00+01:00". It refuses one
// with no zone, which the writer and the reader could take for different times.
func ParseInstant(text string) (time.Time, error) {
	spelt := strings.ToUpper(strings.TrimSpace(text))
	for _, local := range []string{"2006-01-02T15:04:05", "2006-01-02T15:04", time.DateTime, "2006-01-02 15:04"} {
		for _, zone := range []string{"Z07:00", "Z0700", "Z07"} {
			if t, err := time.ParseInLocation(local+zone, spelt, time.UTC); err == nil {
				return t, nil
			}
		}
		if t, err := time.Parse(local, spelt); err == nil {
			return time.Time{}, fmt.Errorf("%.40q has no time zone; write %s for UTC, or end it with an offset such as +01:00", text, t.Format(time.RFC3339Nano))
		}
	}
	return time.Time{}, fmt.Errorf("%.40q is not a date and a time with a zone; write one as 2027-01-05T09:00:00Z or 2027-01-05T10:00:00+01:00", text)
}
