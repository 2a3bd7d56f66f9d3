package limits

import "time"

// A bucket that warms up charges a unit three times its volume when it is cold, and less with each
// grant. Warmth is the time that the granted units are worth at the full rate. Half of WarmUp makes the
// bucket warm, which at an average of twice the price takes WarmUp under full load. The other half
// is a reserve against pauses: while the bucket is full, warmth is lost as fast as time passes.

// price is the volume that a unit adds to the level.
func (r Rule) price(warmth time.Duration) int64 {
	if 2*warmth >= r.WarmUp {
		return int64(r.Rate.Per)
	}
	return int64(r.Rate.Per) + product(int64(2*r.Rate.Per), int64(r.WarmUp-2*warmth)).divDown(int64(r.WarmUp))
}

func (r Rule) warm(c *Counter, n int64) {
	if r.WarmUp > 0 {
		c.warmth = min(c.warmth+min(r.Rate.drainTime(r.Rate.volume(n)), r.WarmUp), r.WarmUp)
	}
}

// cool takes off the part of a span in which the level was 0.
func (c *Counter) cool(span time.Duration) {
	if c.warmth > 0 {
		idle := max(span-c.terms.rate.drainTime(c.level), 0)
		c.warmth = max(c.warmth-idle, 0)
	}
}
