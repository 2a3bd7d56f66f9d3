package limits

import (
	"math"
	"math/bits"
)

// wide is an unsigned 128-bit integer. A count times a period in nanoseconds outgrows 64
// bits at everyday figures, such as a gigabyte a minute.
type wide struct{ hi, lo uint64 }

// product multiplies two numbers that are not negative.
func product(a, b int64) wide {
	hi, lo := bits.Mul64(uint64(a), uint64(b))
	return wide{hi, lo}
}

func (w wide) less(v wide) bool { return w.hi < v.hi || w.hi == v.hi && w.lo < v.lo }

func (w wide) plus(v wide) wide {
	lo, carry := bits.Add64(w.lo, v.lo, 0)
	return wide{w.hi + v.hi + carry, lo}
}

// minus stops at zero.
func (w wide) minus(v wide) wide {
	if w.less(v) {
		return wide{}
	}
	lo, borrow := bits.Sub64(w.lo, v.lo, 0)
	return wide{w.hi - v.hi - borrow, lo}
}

// divDown divides by a positive d, rounding down and stopping at math.MaxInt64.
func (w wide) divDown(d int64) int64 {
	if w.hi >= uint64(d) {
		return math.MaxInt64
	}
	quotient, _ := bits.Div64(w.hi, w.lo, uint64(d))
	return int64(min(quotient, math.MaxInt64))
}

// divUp is divDown, rounding up.
func (w wide) divUp(d int64) int64 { return w.plus(wide{lo: uint64(d - 1)}).divDown(d) }
