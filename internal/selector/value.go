package selector

import (
	"cmp"
	"math"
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

// String spells v as Java does.
func (v Value) String() string {
	switch v.kind {
	case null:
		return "null"
	case boolean:
		return strconv.FormatBool(v.truth)
	case integer:
		return strconv.FormatInt(v.integer, 10)
	case float:
		return formatFloat(v.float)
	default:
		return v.text
	}
}

func formatFloat(f float64) string {
	withPoint := func(digits string) string {
		if strings.Contains(digits, ".") {
			return digits
		}
		return digits + ".0"
	}
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return "NaN"
	case math.IsInf(f, 1):
		return "Infinity"
	case math.IsInf(f, -1):
		return "-Infinity"
	case size == 0 || size >= 1e-3 && size < 1e7:
		return withPoint(strconv.FormatFloat(f, 'f', -1, 64))
	}
	digits, exponent, _ := strings.Cut(strconv.FormatFloat(f, 'e', -1, 64), "e")
	power, _ := strconv.Atoi(exponent) // it was just written
	return withPoint(digits) + "E" + strconv.Itoa(power)
}

// spelled is the number that v spells, if it is such text, and otherwise v.
func (v Value) spelled() Value {
	if v.kind != text {
		return v
	}
	if n, err := strconv.ParseInt(v.text, 10, 64); err == nil {
		return Int(n)
	}
	if f, err := strconv.ParseFloat(v.text, 64); err == nil && !math.IsNaN(f) && !math.IsInf(f, 0) {
		return Float(f)
	}
	return v
}

func not(v Value) Value {
	if v.kind != boolean {
		return Value{}
	}
	return Bool(!v.truth)
}

// compare applies =, <, <=, > or >=. None of them holds between values of unlike kinds.
func compare(op string, a, b Value) Value {
	var order int
	switch {
	case a.kind == null || b.kind == null:
		return Value{}
	case a.kind == integer && b.kind == integer:
		order = cmp.Compare(a.integer, b.integer)
	case a.numeric() && b.numeric():
		order = cmp.Compare(-b.float, -a.float) // as in Java, NaN is the greatest
	case a.kind == b.kind:
		order = strings.Compare(a.String(), b.String())
	default:
		return Bool(false)
	}
	switch op {
	case "=":
		return Bool(order == 0)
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

// calculate applies an arithmetic operator. As in ActiveMQ, division does not truncate, and + appends
// any value to text.
func calculate(op string, a, b Value) Value {
	if op == "+" && a.kind == text && b.kind != null {
		if tail := b.String(); len(a.text)+len(tail) <= maxText {
			return Text(a.text + tail)
		}
	}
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
	case op == "/":
		return Float(a.float / b.float)
	case exact && b.integer != 0:
		return Int(a.integer % b.integer)
	default:
		return Float(math.Mod(a.float, b.float))
	}
}
