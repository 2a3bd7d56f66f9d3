package sat

import (
	"math"
	"math/bits"

	"github.com/sluicemq/sluice/internal/codec"
)

// Size is a number of bytes, or of a quota's units. A negative one is room that is given back.
type Size struct{ n int64 }

// SizeOf converts a number.
func SizeOf[T ~int | ~int64](n T) Size { return Size{max(int64(n), -math.MaxInt64)} }

// Int64 is the inverse of SizeOf.
func (s Size) Int64() int64 { return s.n }

// Plus adds.
func (s Size) Plus(t Size) Size {
	if t.n > 0 {
		return Size{min(s.n, math.MaxInt64-t.n) + t.n}
	}
	return Size{max(s.n, -math.MaxInt64-t.n) + t.n}
}

// Minus subtracts.
func (s Size) Minus(t Size) Size { return s.Plus(t.Negated()) }

// Negated is s with the other sign.
func (s Size) Negated() Size { return Size{-s.n} }

// Times multiplies by a count, which is taken as 0 if it is negative.
func (s Size) Times(count int) Size {
	if s.n < 0 {
		return s.Negated().Times(count).Negated()
	}
	high, low := bits.Mul64(uint64(s.n), uint64(max(count, 0)))
	if high != 0 || low > math.MaxInt64 {
		return Size{math.MaxInt64}
	}
	return Size{int64(low)}
}

// Exceeds reports whether s is more than a limit.
func (s Size) Exceeds(limit int64) bool { return s.n > limit }

// Add is Plus in place.
func (s *Size) Add(t Size) { *s = s.Plus(t) }

// Sub is Minus in place.
func (s *Size) Sub(t Size) { *s = s.Minus(t) }

// Code lists the stored fields.
func (s *Size) Code(c *codec.Coder) {
	if codec.Int(c, &s.n); c.Reading() {
		*s = SizeOf(s.n)
	}
}
