package selector

import "strings"

// dialect has the rules in which the typings differ.
type dialect struct {
	typing Typing
	// converts says that the selector began with ConvertStrings.
	converts bool
}

// readAs converts text that is compared with a value of another kind, where the dialect allows it.
func (d dialect) readAs(v, other Value) Value {
	switch {
	case v.kind != text:
	case other.numeric() && (d.converts || d.typing == Loose):
		return v.spelled()
	case other.kind == boolean && d.converts:
		return Bool(strings.EqualFold(v.text, "true"))
	case other.kind == boolean && d.typing == Loose && (v.text == "true" || v.text == "false"):
		return Bool(v.text == "true")
	}
	return v
}

// compare applies <, <=, > or >=, or = to values that are there.
func (d dialect) compare(op string, a, b Value) Value {
	return compare(op, d.readAs(a, b), d.readAs(b, a))
}

// equal is =. In ActiveMQ a missing value on the right equals a missing one and differs from all
// others, so that 'eu' <> region holds for a message with no region. Consumers rely on that to get
// it, but a filter that deletes must not.
func (d dialect) equal(a, b Value) Value {
	if d.typing == Strict && b.kind == null {
		return Bool(a.kind == null)
	}
	return d.compare("=", a, b)
}

// truth is what an identifier means where a condition belongs.
func (d dialect) truth(v Value) Value {
	switch {
	case d.typing == Strict && v.kind != null:
		return Bool(v.is(true))
	case d.typing == Loose && v.kind == text:
		return d.readAs(v, Bool(true))
	}
	return v
}

func (d dialect) calculate(op string, a, b Value) Value {
	if d.typing == Loose {
		if x, y := a.spelled(), b.spelled(); x.numeric() && y.numeric() {
			a, b = x, y
		}
	}
	return calculate(op, a, b)
}
