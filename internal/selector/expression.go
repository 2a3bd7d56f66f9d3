package selector

import (
	"regexp"
	"strings"
)

// An expression evaluates each of its parts at most once, so a selector's cost follows
// its length.
type expression func(Fields) Value

func constant(v Value) expression { return func(Fields) Value { return v } }

func negation(e expression) expression { return func(f Fields) Value { return not(e(f)) } }

// junction is OR if decisive is true and AND if it is false.
func junction(decisive bool, terms ...expression) expression {
	if len(terms) == 1 {
		return terms[0]
	}
	return func(f Fields) Value {
		result := Bool(!decisive)
		for _, term := range terms {
			switch v := term(f); {
			case v.is(decisive):
				return v
			case v.kind != boolean:
				result = Value{}
			}
		}
		return result
	}
}

func (t Typing) compare(op string, a, b Value) Value {
	if t == Loose {
		a, b = a.readAs(b), b.readAs(a)
	}
	return compare(op, a, b)
}

func comparison(op string, left, right expression, typing Typing) expression {
	return func(f Fields) Value { return typing.compare(op, left(f), right(f)) }
}

func between(subject, low, high expression, typing Typing) expression {
	return func(f Fields) Value {
		v := subject(f)
		above, below := typing.compare(">=", v, low(f)), typing.compare("<=", v, high(f))
		if above.is(true) || below.is(false) {
			return below
		}
		return above
	}
}

type step struct {
	op      string
	operand expression
}

func arithmetic(first expression, steps ...step) expression {
	if len(steps) == 0 {
		return first
	}
	return func(f Fields) Value {
		result := first(f)
		for _, s := range steps {
			result = calculate(s.op, result, s.operand(f))
		}
		return result
	}
}

func textTest(subject expression, test func(string) bool) expression {
	return func(f Fields) Value {
		v := subject(f)
		if v.kind == null {
			return v
		}
		return Bool(v.kind == text && test(v.text))
	}
}

// like compiles a LIKE pattern. Go's regular expressions never backtrack, so no pattern
// takes exponential time.
func like(pattern, escape string) (*regexp.Regexp, error) {
	var re strings.Builder
	escaped := false
	for _, r := range pattern {
		switch c := string(r); {
		case !escaped && c == escape:
			escaped = true
		case !escaped && c == "%":
			re.WriteString(".*")
		case !escaped && c == "_":
			re.WriteString(".")
		default:
			re.WriteString(regexp.QuoteMeta(c))
			escaped = false
		}
	}
	return regexp.Compile(`(?s)^` + re.String() + `$`)
}
