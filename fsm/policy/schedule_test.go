package policy

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/sluicemq/sluice/internal/codec"
)

const twoSchedules = `
queues: {q: {prefetch: 1}}
quotas: {r: {rate: 1/s, per: key, overrides: {k: {rate: 2/s}}}}
schedules:
  nightly: {cron: "0 2 * * *", time_zone: Europe/Berlin, queue: reports, body: run, headers: {a.b: "1", c: ""}}
  tick: {every: 1s, topic: ticks, key: k, priority: 9, ttl: 1m, catch_up: 0}`

func TestASchedulesTextSurvivesExportAndTheStore(t *testing.T) {
	for _, body := range []string{"", " a ", "null", "~", "007", "yes", "a\n\n b\n", "\t", `{"a": "<b>"}`, "# c", "\x00\x1b\u0085\u2028é\ufeff", "- x", "a:"} {
		d, err := parse(t, twoSchedules).With(Change{Set: Document{Schedules: map[string]Schedule{
			"tick": {Body: &body, Headers: map[string]string{"<<": body}},
		}}})
		if err != nil {
			t.Fatal(err)
		}
		marshalled, _ := json.Marshal(d)
		wantEqual(t, "JSON", string(d.JSON()), string(marshalled))
		stored, err := ReadDocument(d.JSON())
		if err != nil {
			t.Fatal(err)
		}
		wantEqual(t, "size", d.size(), stored.size())
		wantEqual(t, "exported", parse(t, string(stored.YAML())).Schedules, d.Schedules)
	}
}

func TestSchedulesAreEditedKeyByKey(t *testing.T) {
	d := parse(t, twoSchedules)
	for text, expected := range map[string]string{
		`{"set": {"schedules": {"nightly": {"every": "1h"}}}}`: `- schedule "nightly" cron: 0 2 * * *; ` +
			`- schedule "nightly" time_zone: Europe/Berlin; + schedule "nightly" every: 1h`,
		`{"set": {"schedules": {"tick": {"queue": "q"}}}}`:                               `- schedule "tick" topic: ticks; + schedule "tick" queue: q`,
		`{"set": {"schedules": {"nightly": {"body": "a\nb"}}}}`:                          `~ schedule "nightly" body: run -> "a\nb"`,
		`{"set": {"schedules": {"nightly": {"headers": {"c": "2"}}}}}`:                   `~ schedule "nightly" headers.c: "" -> 2`,
		`{"unset": [{"section": "schedules", "name": "nightly", "key": "headers.a.b"}]}`: `- schedule "nightly" headers.a.b: 1`,
	} {
		c, err := ReadChange([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		next, err := d.With(c)
		if err != nil {
			t.Fatal(err)
		}
		var lines []string
		for _, difference := range Diff(d, next) {
			lines = append(lines, difference.String())
		}
		wantEqual(t, text, strings.Join(lines, "; "), expected)
		wantEqual(t, "level", c.Level(), codec.Stepwise)
	}
	wantSame(t, d, parse(t, twoSchedules))
}

func TestSchedulesGoWhenDeletedOrLeftOut(t *testing.T) {
	d := parse(t, twoSchedules)
	for text, left := range map[string]int{`{"delete_schedules": ["tick"]}`: 1, `{"replace": true}`: 0, `{"delete_queues": ["q"]}`: 2} {
		next, err := change(t, d, text)
		if err != nil {
			t.Fatal(err)
		}
		wantEqual(t, text, len(next.Schedules), left)
	}
	_, err := change(t, d, `{"delete_schedules": ["tock"]}`)
	wantError(t, err, `there is no schedule "tock"`)
}

func TestABadScheduleIsRefusedWithItsLine(t *testing.T) {
	for settings, cause := range map[string]string{
		`queue: q`:                                      "does not say when",
		`every: 1s`:                                     "does not say where",
		`every: 1s, cron: "@daily", queue: q`:           "keep one",
		`every: 1s, queue: q, topic: t`:                 "keep one",
		`every: 1s, time_zone: UTC, queue: q`:           "no use for it",
		`every: 10ms, queue: q`:                         "at least 1s",
		`every: 1s, catch_up: 2d, queue: q`:             "too long",
		`every: 1s, queue: "a.>"`:                       "dotted words",
		`every: 1s, queue: $temp.a`:                     "temporary",
		`every: 1s, queue: “q”`:                         "curly quotes",
		`every: 1s, queue: q, body: {a: 1}`:             "in quotes",
		`every: 1s, queue: q, headers: {schedule: x}`:   "has this header already",
		`every: 1s, queue: q, priority: 10`:             "from 0 to 9",
		`cron: "0 25 * * *", queue: q`:                  "not a cron expression",
		`cron: "@daily", time_zone: Berlin, queue: q`:   "IANA",
		`cron: "@daily", time_zon: UTC, queue: q`:       "did you mean time_zone?",
		`every: 1s, queue: q, body: ` + longerThanABody: "at most 64KiB",
	} {
		_, err := Parse([]byte("schedules:\n  s: {" + settings + "}"))
		wantError(t, err, cause)
		wantError(t, err, "line 2")
	}
	var file strings.Builder
	for i := range maxSchedules + 1 {
		fmt.Fprintf(&file, "  s%d: {every: 1s, queue: q}\n", i)
	}
	_, err := Parse([]byte("schedules:\n" + file.String()))
	wantError(t, err, "use at most 1000")
}

var longerThanABody = strings.Repeat("x", maxBody+1)

func TestApplyAsksNothingOfCronOrTimeZones(t *testing.T) {
	c, err := ReadChange([]byte(`{"set": {"schedules": {"s": {"cron": "@fortnightly", "time_zone": "Mars/Gale", "queue": "q"}}}}`))
	if err != nil {
		t.Fatal(err)
	}
	wantError(t, c.Check(), "not a cron expression")
	d, err := new(Document).Apply(c)
	if err == nil {
		_, err = ReadDocument(d.JSON())
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestTheManualOfSchedulesHasEveryKeyAndWorkingExamples(t *testing.T) {
	page, err := os.ReadFile("../../docs/schedules.md")
	if err != nil {
		t.Fatal(err)
	}
	wantDocumented(t, string(page), scheduleKeys)
	example := func(language string) string {
		_, rest, _ := strings.Cut(string(page), "```"+language)
		block, _, _ := strings.Cut(rest, "```")
		return block
	}
	if _, err := change(t, parse(t, example("yaml")), example("json")); err != nil {
		t.Fatal(err)
	}
}
