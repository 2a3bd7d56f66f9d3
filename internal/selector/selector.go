package selector

import "fmt"

// Bounds on a selector, which runs on the node for every message that it is offered.
const (
	maxLength = 32 << 10 // bytes
	maxDepth  = 64       // parentheses, NOTs and signs inside one another
	// maxPatterns bounds the LIKE patterns together: a match costs their length times the value's.
	maxPatterns = 512
)

// Fields gives the value of each identifier for one message.
type Fields func(name string) Value

// Typing says what happens when text is compared with a number or a truth value.
type Typing bool

// Strict is the JMS rule: they are unequal. Loose reads the text as the other's type, for
// protocols whose headers are all text.
const (
	Strict Typing = false
	Loose  Typing = true
)

// Selector is a parsed condition. It is safe for concurrent use.
type Selector struct{ condition expression }

// Parse reads a selector.
func Parse(source string, typing Typing) (*Selector, error) {
	if len(source) > maxLength {
		return nil, fmt.Errorf("the selector has %d bytes; use at most %d", len(source), maxLength)
	}
	condition, err := parse(source, typing)
	if err != nil {
		return nil, fmt.Errorf("the selector %.80q: %w; write an SQL condition, such as region = 'eu' AND total > 10",
			source, err)
	}
	return &Selector{condition}, nil
}

// Matches reports whether the condition is true, as opposed to false or unknown.
func (s *Selector) Matches(fields Fields) bool { return s.condition(fields).is(true) }
