package selector

import (
	"cmp"
	"strconv"
	"strings"
)

type kind uint8

const (
	null kind = iota
	boolean
	integer
	float
	text
)

// Value is what an identifier or an expression stands for. The zero Value is NULL, which
// is also the unknown truth value.
type Value struct {
	kind    kind
	truth   bool
	integer int64
	float   float64 // set for integers too
	text    string
}

// Bool is a truth value.
func Bool(b bool) Value { return Value{kind: boolean, truth: b} }

// Int is an exact number.
func Int(n int64) Value { return Value{kind: integer, integer: n, float: float64(n)} }

// Float is an approximate number.
func Float(f float64) Value { return Value{kind: float, float: f} }

// Text is a string.
func Text(s string) Value { return Value{kind: text, text: s} }

func (v Value) numeric() bool      { return v.kind == integer || v.kind == float }
func (v Value) is(truth bool) bool { return v.kind == boolean && v.truth == truth }

// readAs converts text to the kind of other, if it spells such a value.
func (v Value) readAs(other Value) Value {
	if v.kind != text {
		return v
	}
	if other.kind == boolean && (v.text == "true" || v.text == "false") {
		return Bool(v.text == "true")
	}
	if other.numeric() {
		if n, err := strconv.ParseInt(v.text, 10, 64); err == nil {
			return Int(n)
		}
		if f, err := strconv.ParseFloat(v.text, 64); err == nil {
			return Float(f)
		}
	}
	return v
}

func not(v Value) Value {
	if v.kind != boolean {
		return Value{}
	}
	return Bool(!v.truth)
}

// compare applies a comparison operator. Values of unlike kinds are never equal.
func compare(op string, a, b Value) Value {
	var order int
	switch {
	case a.kind == null || b.kind == null:
		return Value{}
	case a.kind == integer && b.kind == integer:
		order = cmp.Compare(a.integer, b.integer)
	case a.numeric() && b.numeric():
		order = cmp.Compare(a.float, b.float)
	case a.kind == text && b.kind == text:
		order = strings.Compare(a.text, b.text)
	default:
		return Bool(op == "=" && a == b || op == "<>" && a != b)
	}
	switch op {
	case "=":
		return Bool(order == 0)
	case "<>":
		return Bool(order != 0)
	case "<":
		return Bool(order < 0)
	case "<=":
		return Bool(order <= 0)
	case ">":
		return Bool(order > 0)
	default:
		return Bool(order >= 0)
	}
}

// calculate applies an arithmetic operator. As in ActiveMQ, division does not truncate.
func calculate(op string, a, b Value) Value {
	if !a.numeric() || !b.numeric() {
		return Value{}
	}
	exact := a.kind == integer && b.kind == integer
	switch {
	case op == "+" && exact:
		return Int(a.integer + b.integer)
	case op == "+":
		return Float(a.float + b.float)
	case op == "-" && exact:
		return Int(a.integer - b.integer)
	case op == "-":
		return Float(a.float - b.float)
	case op == "*" && exact:
		return Int(a.integer * b.integer)
	case op == "*":
		return Float(a.float * b.float)
	case op == "/" && b.float != 0:
		return Float(a.float / b.float)
	case op == "%" && exact && b.integer != 0:
		return Int(a.integer % b.integer)
	}
	return Value{}
}
