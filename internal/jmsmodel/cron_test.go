package jmsmodel

import (
	"strings"
	"testing"
	"time"
)

func TestCronIsReadInActiveMQsDialect(t *testing.T) {
	friday := time.Date(2027, 1, 1, 12, 0, 30, 0, time.UTC)
	for expression, want := range map[string]string{
		"* * * * *":        "Jan 1 12:01",
		"10-40/15 * * * *": "Jan 1 12:15",
		"0/5 * * * *":      "Jan 1 13:00",
		"7,8,9/4 * ? * ?":  "Jan 1 12:08",
		"60 24 * * *":      "Jan 2 00:00",
		"0 0 */5 * *":      "Jan 5 00:00",
		"0 0 1 */3 *":      "Mar 1 00:00",
		"0 0 15 * 1":       "Jan 4 00:00",
		"0 0 15 * 0-6":     "Jan 15 00:00",
		"0 0 * * 7":        "Jan 3 00:00",
		"0 0 * * * *":      "minute, hour",
		"0 0 * * MON":      "cannot be read",
		"61 * * * *":       "cannot be read",
		"5/15 * * * *":     "has no value",
		"*/0 * * * *":      "no step",
		"0 0 30 2 *":       "never comes",
	} {
		times, err := parseCron(expression, time.UTC)
		if err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", expression, err, want)
		} else if err == nil && times.Next(friday).Format("Jan 2 15:04") != want {
			t.Errorf("%q: got %v, want %s", expression, times.Next(friday), want)
		}
	}
}
