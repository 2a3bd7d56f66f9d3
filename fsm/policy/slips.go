package policy

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sluicemq/sluice/internal/destination"
)

// CheckSlips reports a setting of next that is well formed, and yet cannot be what was meant. The first
// release took these, so Apply must, and only those that d does not have already are refused.
func (d *Document) CheckSlips(next *Document) error {
	for _, diff := range Diff(d, next) {
		if diff.New == nil {
			continue
		}
		if entry := (Place{Section: diff.Section, Name: diff.Name}); !d.has(entry) {
			if err := checkQuotes(entry.Name); err != nil {
				return &problem{entry, err}
			}
		}
		if entry := (Place{Section: diff.Section, Name: diff.Name, Override: diff.Override}); diff.Override != "" && !d.has(entry) {
			if err := CheckKey(diff.Override); err != nil {
				return &problem{entry, err}
			}
		}
		if diff.ByPattern() {
			q := (*next.byPattern(diff.Section))[diff.Name]
			if err := q.checkSlip(diff.Place, *diff.New); err != nil {
				return &problem{diff.Place, err}
			}
		}
	}
	return next.checkRoutedSettings()
}

// CheckKey refuses a key for an override or a plan that is meant as a pattern, or is still in curly quotes.
// It would be taken as it stands, and never match.
func CheckKey(key string) error {
	if strings.Contains(key, "*") || key == ">" || strings.HasSuffix(key, ".>") {
		return fmt.Errorf("%.60q looks like a pattern, and keys are only matched whole; define a plan, and put each key on it with `sluice plan set`", key)
	}
	return checkQuotes(key)
}

func (q *Queue) checkSlip(place Place, value string) error {
	var order error
	if valueOr(q.Ordered, false) && valueOr(q.RetryQueue, "") != "" {
		order = errors.New("ordered and retry_queue exclude each other, as later messages would overtake one that left to be retried; " +
			"keep one of the two (the retries of an ordered queue wait in place)")
	}
	target := cmp.Or(checkQuotes(value), Target(value).check(destination.Name(place.Name)))
	switch place.Key {
	case "ordered":
		return order
	case "retry_queue":
		return cmp.Or(checkSwitch(value, "a queue", `write "" to have retries wait in their own queue`), target, order)
	case "dead_letter":
		return cmp.Or(checkSwitch(value, "a queue", `write "" for the default queue, or set max_attempts to 0 to retry for ever`), target)
	case "key_header":
		return checkSwitch(value, "a header", `write "" for none`)
	}
	return nil
}

// switches is the words with which people try to turn a setting off or on.
var switches = []string{"none", "null", "nil", "off", "no", "false", "disabled", "on", "yes", "true", "enabled"}

func checkSwitch(value, takenFor, remedy string) error {
	if slices.Contains(switches, strings.ToLower(value)) {
		return fmt.Errorf("%q is no switch here, and would be taken for the name of %s; name one, or %s", value, takenFor, remedy)
	}
	return nil
}

// curlyQuotes is what word processors and chat programs make of quotes. YAML and shells leave them in the text.
const curlyQuotes = "“”‘’„‚«»"

func checkQuotes(text string) error {
	if strings.Trim(text, curlyQuotes) != text {
		return fmt.Errorf(`%.60q is in curly quotes, which would become part of it; type straight ones (")`, text)
	}
	return nil
}
