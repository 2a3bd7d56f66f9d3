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

func (d dialect) comparison(op string, left, right expression) expression {
	switch op {
	case "=":
		return func(f Fields) Value { return d.equal(left(f), right(f)) }
	case "<>":
		return negation(d.comparison("=", left, right))
	default:
		return func(f Fields) Value { return d.compare(op, left(f), right(f)) }
	}
}

// between is BETWEEN, or with outside NOT BETWEEN. Neither holds for a value of another kind.
func (d dialect) between(subject, low, high expression, outside bool) expression {
	first, second := ">=", "<="
	if outside {
		first, second = "<", ">"
	}
	return func(f Fields) Value {
		v := subject(f)
		a, b := d.compare(first, v, low(f)), d.compare(second, v, high(f))
		if a.is(!outside) || b.is(outside) {
			return b
		}
		return a
	}
}

type step struct {
	op      string
	operand expression
}

func (d dialect) arithmetic(first expression, steps ...step) expression {
	return func(f Fields) Value {
		result := first(f)
		for _, s := range steps {
			result = d.calculate(s.op, result, s.operand(f))
		}
		return result
	}
}

func oneOf(subject expression, set map[string]bool) expression {
	return func(f Fields) Value {
		if v := subject(f); v.kind == text {
			return Bool(set[v.text])
		}
		return Value{}
	}
}

func like(subject expression, pattern *regexp.Regexp) expression {
	return func(f Fields) Value {
		v := subject(f)
		if v.kind == null {
			return v
		}
		return Bool(v.kind == text && pattern.MatchString(v.text))
	}
}

// compileLike makes a regular expression of a LIKE pattern. Go's never backtrack, so no pattern takes
// exponential time. Before anything but a wildcard or itself, the escape is an ordinary character.
func compileLike(pattern, escape string) (*regexp.Regexp, error) {
	var re strings.Builder
	for chars := strings.Split(pattern, ""); len(chars) > 0; chars = chars[1:] {
		switch c := chars[0]; {
		case c == escape && len(chars) > 1 && (chars[1] == "%" || chars[1] == "_" || chars[1] == escape):
			chars = chars[1:]
			re.WriteString(regexp.QuoteMeta(chars[0]))
		case c == "%":
			re.WriteString(".*")
		case c == "_":
			re.WriteString(".")
		default:
			re.WriteString(regexp.QuoteMeta(c))
		}
	}
	return regexp.Compile(`(?s)^` + re.String() + `$`)
}
