package limits

import "time"

// Both buckets keep a level that grants raise and time drains. It is measured so that
// nothing is ever rounded: a unit adds Per to it, and a nanosecond takes Count away.

// maxDebt is where a level stops, in units, so that no run of overruns can make it overflow.
const maxDebt = 8 * MaxCount

func (r Rate) volume(units int64) wide { return product(units, int64(r.Per)) }

func (r Rate) drained(in time.Duration) wide { return product(int64(in), r.Count) }

func (r Rate) drainTime(level wide) time.Duration { return time.Duration(level.divUp(r.Count)) }

// checkTokens lets a full bucket grant its burst, even at the price of a cold one.
func (r Rule) checkTokens(c *Counter, n int64) Verdict {
	level, price := c.level, r.price(c.warmth)
	brim, needed := r.Rate.volume(r.Burst), product(r.needs(n), price)
	if r.needs(n) <= r.Burst && brim.less(needed) {
		needed = brim
	}
	v := Verdict{RetryAfter: r.Rate.drainTime(level.plus(needed).minus(brim))}
	if v.OK = v.RetryAfter == 0; v.OK {
		level = level.plus(product(n, price))
		v.Surcharge = Ratio(product(price-int64(r.Rate.Per), int64(Whole)).divDown(int64(r.Rate.Per)))
	}
	v.Remaining = brim.minus(level).divDown(price)
	v.Reset = r.Rate.drainTime(level)
	return v
}

// fill charges n units, whether or not there is room.
func (r Rule) fill(c *Counter, n int64) {
	c.noteTrough()
	c.level = c.level.plus(product(n, r.price(c.warmth)))
	if deepest := r.Rate.volume(maxDebt); deepest.less(c.level) {
		c.level = deepest
	}
	r.warm(c, n)
}

func (r Rule) checkPace(c *Counter, n int64, patience time.Duration) Verdict {
	level, price := c.level, r.price(c.warmth)
	slack, limit := r.Rate.volume(r.Burst-1), r.capacity()
	wait, allowed := r.Rate.drainTime(level.minus(slack)), min(max(patience, 0), r.MaxWait)
	v := Verdict{RetryAfter: max(wait-allowed, 0)}
	if v.OK = v.RetryAfter == 0 && n <= limit; v.OK {
		v.Delay, level = wait, level.plus(product(n, price))
	}
	brim := r.Rate.volume(r.Burst).plus(r.Rate.drained(allowed))
	v.Remaining = min(brim.minus(level).divDown(price), limit)
	v.Reset = r.Rate.drainTime(level)
	return v
}
