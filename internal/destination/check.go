package destination

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// MaxLength bounds a name, in bytes.
	MaxLength = 255
	// MaxPatternLength bounds what CheckPattern lets pass.
	MaxPatternLength = MaxLength + len(deadSuffix)
)

// Check says why n cannot be given to a queue, a topic, a subscriber or a quota.
//
// It reads Unicode tables, which differ between builds. So names are checked before they reach the
// log, and never in Apply.
func (n Name) Check() error {
	if n == Jobs {
		return fmt.Errorf("the name %q is the scheduler's own; use another", n)
	}
	return checkWords(string(n), false)
}

// CheckPattern is Check for what is read, or is given settings or rights. That may have wildcards, and
// may be the dead-letter queue of a name that is itself as long as can be.
func (n Name) CheckPattern() error { return checkWords(string(n), true) }

func checkWords(name string, wildcards bool) error {
	if len(name) > MaxLength && (!wildcards || len(strings.TrimSuffix(name, deadSuffix)) > MaxLength) {
		return fmt.Errorf("the name %.40q... has %d bytes; use at most %d", name, len(name), MaxLength)
	}
	if !utf8.ValidString(name) {
		return fmt.Errorf("the name %q is not UTF-8; use dotted words, such as orders.eu", name)
	}
	for rest, more := name, true; more; {
		var word string
		word, rest, more = strings.Cut(rest, ".")
		switch {
		case word == "":
			return fmt.Errorf("the name %q has an empty word; use dotted words, such as orders.eu", name)
		case wildcards && (word == "*" || word == ">" && !more):
		case strings.ContainsAny(word, "*>") && wildcards:
			return fmt.Errorf("the pattern %q misplaces a wildcard; * is a whole word and > the whole last word", name)
		case strings.ContainsFunc(word, reserved):
			return fmt.Errorf("the name %q has a space, a control character or one of * > @ , in it; "+
				"use dotted words, such as orders.eu%s", name, spelling(name))
		}
	}
	return nil
}

// spelling tells how a name is written that only JMS and STOMP clients may give as it is.
func spelling(name string) string {
	if escaped := Escape(name); !strings.Contains(name, ",") && string(escaped) != name && !escaped.IsPattern() {
		return fmt.Sprintf(", or %s for what JMS and STOMP clients call by this name", escaped)
	}
	return ""
}

func reserved(r rune) bool {
	return r == '*' || r == '>' || r == '@' || r == ',' || r == ' ' || !unicode.IsPrint(r)
}
