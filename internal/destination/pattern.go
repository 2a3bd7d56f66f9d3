package destination

import "strings"

// IsPattern reports whether the name has a wildcard: * for one word, or a final > for the rest.
func (n Name) IsPattern() bool { return strings.ContainsAny(string(n), "*>") }

// Matches reports whether the pattern n covers a name. If that is a pattern too, n must cover all
// that it does.
func (n Name) Matches(other Name) bool {
	for pattern, name := string(n), string(other); ; {
		want, patternRest, patternMore := strings.Cut(pattern, ".")
		if want == ">" {
			return true
		}
		word, nameRest, nameMore := strings.Cut(name, ".")
		if patternMore != nameMore || want != word && (want != "*" || word == ">") {
			return false
		}
		if !patternMore {
			return true
		}
		pattern, name = patternRest, nameRest
	}
}

// Reads reports whether a consumer of the pattern n reads a queue. Wildcards pass over
// subscriptions and temporary queues, which are somebody's own.
func (n Name) Reads(queue Name) bool {
	return n == queue || !queue.IsSubscription() && !queue.IsTemporary() && n.Matches(queue)
}
