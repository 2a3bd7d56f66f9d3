package sat

import (
	"cmp"
	"math"
	"time"

	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/defence"
)

// Time is an instant of log time. The zero value is no time at all, and is before every other.
type Time struct{ nanos int64 }

// Never is where a time stops that is too far off to count to. It does not come.
var Never = Time{math.MaxInt64}

// At is the time so many nanoseconds after the Unix epoch, and before Never.
func At(nanos int64) Time { return Time{min(max(nanos, 0), math.MaxInt64-1)} }

// Nanos is the inverse of At.
func (t Time) Nanos() int64 { return t.nanos }

// IsZero reports whether t is no time at all.
func (t Time) IsZero() bool { return t.nanos == 0 }

// Add is the time d after t. Nothing is scheduled for the past, so a negative d counts as none.
func (t Time) Add(d time.Duration) Time {
	if d > 0 && int64(d) > math.MaxInt64-t.nanos && !defence.Without(defence.Saturation) {
		return Never
	}
	return Time{t.nanos + int64(max(d, 0))}
}

// Sub is how long after u the time t is, or 0 if it is not.
func (t Time) Sub(u Time) time.Duration { return time.Duration(max(t.nanos-u.nanos, 0)) }

// Before reports whether t is earlier than u.
func (t Time) Before(u Time) bool { return t.nanos < u.nanos }

// After reports whether t is later than u.
func (t Time) After(u Time) bool { return t.nanos > u.nanos }

// Compare orders times.
func (t Time) Compare(u Time) int { return cmp.Compare(t.nanos, u.nanos) }

// DueBy reports whether t is set, and has come by now.
func (t Time) DueBy(now Time) bool { return t.nanos != 0 && t.nanos <= now.nanos }

// Earliest is the earlier of two times, of those that are set.
func Earliest(a, b Time) Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// Latest is the later of two times.
func Latest(a, b Time) Time { return Time{max(a.nanos, b.nanos)} }

// Code lists the stored fields. Release 0.1.0 let a far time wrap, so a negative one reads as Never.
func (t *Time) Code(c *codec.Coder) {
	if codec.Int(c, &t.nanos); t.nanos < 0 && c.Reading() {
		*t = Never
	}
}
