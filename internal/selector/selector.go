package selector

import (
	"fmt"
	"strings"
)

// Bounds on a selector, which runs on the node for every message that it is offered.
const (
	maxLength = 32 << 10 // bytes
	maxDepth  = 64       // parentheses, calls, NOTs and signs inside one another
	// maxPatterns bounds the LIKE patterns and regular expressions together: a match costs their
	// length times the value's.
	maxPatterns = 512
	// maxText bounds the bytes that + or REPLACE makes. A longer result is NULL.
	maxText = 64 << 10
)

// Fields gives the value of each identifier for one message.
type Fields func(name string) Value

// Typing says what happens when text meets a number or a truth value, and when a value is missing.
type Typing bool

const (
	// Strict is ActiveMQ's rule. Values of unlike types are unequal, unless the selector starts with
	// ConvertStrings, and = looks at a missing value on its right: see dialect.equal.
	Strict Typing = false
	// Loose is for headers that are all text. It reads text as the number or truth value that it
	// spells, in arithmetic too, and every comparison with a missing value is unknown, as in SQL.
	Loose Typing = true
)

// ConvertStrings, at the start of a selector, makes a comparison read text as the other side's type.
const ConvertStrings = "convert_string_expressions:"

// Selector is a parsed condition. It is safe for concurrent use.
type Selector struct{ condition expression }

// Parse reads a selector.
func Parse(source string, typing Typing) (*Selector, error) {
	source, converts := strings.CutPrefix(source, ConvertStrings)
	if len(source) > maxLength {
		return nil, fmt.Errorf("the selector has %d bytes; use at most %d", len(source), maxLength)
	}
	condition, err := parse(source, dialect{typing, converts})
	if err != nil {
		return nil, fmt.Errorf("the selector %.80q: %w; write an SQL condition, such as region = 'eu' AND total > 10",
			source, err)
	}
	return &Selector{condition}, nil
}

// Matches reports whether the condition is true, as opposed to false or unknown.
func (s *Selector) Matches(fields Fields) bool { return s.condition(fields).is(true) }
