package destination

import (
	"slices"
	"strings"
)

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
// subscriptions and temporary queues, which are somebody's own. They pass over dead letters too
// unless they ask for them, or a consumer would be fed for ever what it has given up on.
func (n Name) Reads(queue Name) bool {
	return n == queue || !queue.IsSubscription() && !queue.IsTemporary() && queue != Jobs && n.Matches(queue) && (!queue.IsDeadLetter() || n.AsksForDeadLetters())
}

// AsksForDeadLetters reports whether a pattern has the word dead or DLQ, in any case.
func (n Name) AsksForDeadLetters() bool {
	for word := range strings.SplitSeq(string(n), ".") {
		if strings.EqualFold(word, "dead") || strings.EqualFold(word, "dlq") {
			return true
		}
	}
	return false
}

// Overlaps reports whether some name matches both patterns.
func (n Name) Overlaps(other Name) bool {
	for left, right := string(n), string(other); ; {
		a, leftRest, leftMore := strings.Cut(left, ".")
		b, rightRest, rightMore := strings.Cut(right, ".")
		switch {
		case a == ">" || b == ">":
			return true
		case leftMore != rightMore || a != b && a != "*" && b != "*":
			return false
		case !leftMore:
			return true
		}
		left, right = leftRest, rightRest
	}
}

// Prefix is how all the names that a pattern matches begin.
func (n Name) Prefix() string {
	if wildcard := strings.IndexAny(string(n), "*>"); wildcard >= 0 {
		return string(n[:wildcard])
	}
	return string(n)
}

// Stem is what comes before a pattern's final >. To JMS and STOMP consumers the pattern covers that too.
func (n Name) Stem() (stem Name, ok bool) {
	before, ok := strings.CutSuffix(string(n), ".>")
	return Name(before), ok
}

// WithoutStems is a list without the members that are the stems of others.
func (n Name) WithoutStems() Name {
	members := slices.Collect(n.Members())
	return List(slices.DeleteFunc(slices.Clone(members), func(member Name) bool { return slices.Contains(members, member+".>") })...)
}
