package policy

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

// A node built with later Unicode tables may log a name that this build would refuse.
func TestNamesAreCheckedBeforeTheLogAndNeverAfter(t *testing.T) {
	for _, name := range []string{"unassigned\u0378", "wide\u2003space", "trailing\u00a0"} {
		for text, place := range map[string]string{
			`{"set": {"queues": {"NAME": {"prefetch": 1}}}}`:                                               `queue "`,
			`{"set": {"queues": {"jobs": {"retry_queue": "NAME"}}}}`:                                       `queue "jobs" retry_queue: `,
			`{"set": {"queues": {"jobs": {"dead_letter": "NAME"}}}}`:                                       `queue "jobs" dead_letter: `,
			`{"set": {"quotas": {"NAME": {"rate": "1/s"}}}}`:                                               `quota "`,
			`{"set": {"quotas": {"NAME": {"rate": "1/s"}}, "queues": {"q": {"publish_quota": ["NAME"]}}}}`: `quota "`,
			`{"unset": [{"section": "queues", "name": "NAME", "key": "prefetch"}]}`:                        `queue "`,
		} {
			text = strings.ReplaceAll(text, "NAME", name)
			t.Run(text, func(t *testing.T) {
				c, err := ReadChange([]byte(text))
				if err != nil {
					t.Fatal(err)
				}
				wantError(t, c.Check(), place)
				_, err = new(Document).With(c)
				wantError(t, err, place)

				applied, err := new(Document).Apply(c)
				if err != nil {
					t.Fatal(err)
				}
				stored, err := json.Marshal(applied)
				if err != nil {
					t.Fatal(err)
				}
				read, err := ReadDocument(stored)
				if err != nil {
					t.Fatal(err)
				}
				wantSame(t, read, applied)
			})
		}
	}
}

func TestListsOfNamesAreCheckedBeforeTheLog(t *testing.T) {
	for part, names := range map[string][]string{
		"listed twice":      {"a", "a"},
		"name at most 16":   strings.Fields(repeated("q%d ", maxListed+1)),
		"not spelt exactly": {"a b"},
		"one of * > @ ,":    {"a@b"},
	} {
		c := Change{Set: Document{Queues: map[string]Queue{"jobs": {DeliveryQuota: &names}}}}
		wantError(t, c.Check(), part)
		wantError(t, c.Set.Check(), part)
	}
}

// A log holds the keys of Change.Unset as they were typed, in whatever case.
func TestFoldKnowsEveryLetterWhoseLowerCaseIsASCII(t *testing.T) {
	for r := range unicode.MaxRune {
		if lower := unicode.ToLower(r); lower < utf8.RuneSelf && fold(string(r)) != fold(string(lower)) {
			t.Errorf("%U is not folded to %c", r, lower)
		}
	}
}
