package limits

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/sluicemq/sluice/internal/sat"
)

// A counter is stored in the lowest version that holds it. The second adds the fields of appendExtras.
const firstVersion, extendedVersion = 1, 2

// storedAlgorithms gives each algorithm its number on disk, so it only ever grows at the end.
var storedAlgorithms = []Algorithm{"", TokenBucket, LeakyBucket, SlidingWindow, FixedWindow, Concurrency, Breaker}

var errDamaged = errors.New("a stored quota counter is damaged; rebuild this node from the others")

// AppendBinary appends c as varints: about 30 bytes for a bucket, and under 2.5 KiB for
// the fullest sliding window. Times are stored as distances back from the last use.
func (c *Counter) AppendBinary(b []byte) ([]byte, error) {
	algorithm := int64(slices.Index(storedAlgorithms, c.terms.algorithm))
	version := int64(firstVersion)
	if c.Extended() {
		version = extendedVersion
	}
	b = appendInts(b, version, algorithm, c.terms.rate.Count, int64(c.terms.rate.Per), c.terms.capacity, c.at.Nanos(), c.held)
	switch c.terms.algorithm {
	case TokenBucket, LeakyBucket:
		b = appendWide(b, c.level)
	case SlidingWindow, FixedWindow:
		b = appendSlots(b, c.at, c.window.slots)
	case Breaker:
		b = appendInts(b, bit(c.circuit.tripped), c.circuit.changed.Nanos(), c.circuit.probing, c.circuit.passed, c.circuit.probedAt.Nanos())
		b = appendInts(b, int64(len(c.circuit.tallies)))
		for _, t := range c.circuit.tallies {
			b = appendInts(b, int64(c.at.Sub(t.first)), t.calls, t.failed, t.slow)
		}
	case Concurrency:
	}
	if version == extendedVersion {
		b = c.appendExtras(b)
	}
	return b, nil
}

// Extended reports whether c needs more than the first version of its stored form.
func (c *Counter) Extended() bool {
	return c.terms.rate.Calendar != 0 || c.terms.adaptive || c.warmth != 0 || !c.refunds.from.IsZero() || !c.moved.IsZero()
}

func (c *Counter) appendExtras(b []byte) []byte {
	b = appendInts(b, int64(c.terms.rate.Calendar), c.window.ends.Nanos(), int64(len(c.terms.zone)))
	b = append(b, c.terms.zone...)
	b = appendInts(b, int64(c.warmth), c.moved.Nanos(), c.refunds.from.Nanos(), bit(c.terms.adaptive), bit(c.gauge != nil))
	b = appendSlots(b, c.at, c.refunds.troughs)
	if g := c.gauge; g != nil {
		r := &g.round
		b = appendInts(b, g.limit, int64(g.baseline), int64(g.usual), int64(g.shed), g.untilProbe, g.wary)
		b = appendInts(b, g.probe.from, int64(g.probe.loaded), int64(g.probe.previous))
		b = appendInts(b, int64(c.at.Sub(r.began)), r.unsettled, r.peak, bit(r.full), r.calls, r.failed, r.micros)
		b = appendWide(appendWide(b, r.squares), r.busy)
	}
	return b
}

func appendSlots(b []byte, at sat.Time, slots []slot) []byte {
	b = appendInts(b, int64(len(slots)))
	for _, s := range slots {
		b = appendInts(b, int64(at.Sub(s.last)), s.units)
	}
	return b
}

func appendWide(b []byte, w wide) []byte {
	return binary.AppendUvarint(binary.AppendUvarint(b, w.hi), w.lo)
}

func bit(set bool) int64 {
	if set {
		return 1
	}
	return 0
}

func appendInts(b []byte, values ...int64) []byte {
	for _, v := range values {
		b = binary.AppendUvarint(b, uint64(v))
	}
	return b
}

// UnmarshalBinary reads exactly what AppendBinary appended, and keeps no reference to data.
func (c *Counter) UnmarshalBinary(data []byte) error {
	in := varints{rest: data}
	version := in.int64()
	if version != firstVersion && version != extendedVersion && !in.bad {
		return fmt.Errorf("a stored quota counter has version %d and this program reads up to %d; run a newer Sluice", version, extendedVersion)
	}
	var read Counter
	read.terms.algorithm = storedAlgorithms[in.upTo(int64(len(storedAlgorithms)-1))]
	read.terms.rate = Rate{Count: in.upTo(MaxCount), Per: time.Duration(in.int64())}
	read.terms.capacity, read.at, read.held = in.int64(), in.timeBy(sat.Never), in.int64()
	switch read.terms.algorithm {
	case TokenBucket, LeakyBucket:
		read.level = in.wide()
		in.bad = in.bad || !read.terms.rate.Valid()
	case SlidingWindow, FixedWindow:
		read.window = in.window(read.at)
		in.bad = in.bad || !read.terms.rate.Valid()
	case Breaker:
		read.circuit = in.circuit(read.at)
	case Concurrency:
	}
	if version == extendedVersion {
		in.extras(&read)
	}
	if in.bad || len(in.rest) > 0 {
		return errDamaged
	}
	*c = read
	return nil
}

// varints reads numbers in turn. One that is missing or out of range reads as 0 and sets bad.
type varints struct {
	rest []byte
	bad  bool
}

func (in *varints) next() uint64 {
	v, n := binary.Uvarint(in.rest)
	if n <= 0 {
		in.bad = true
		return 0
	}
	in.rest = in.rest[n:]
	return v
}

func (in *varints) upTo(limit int64) int64 {
	v := in.next()
	if v > uint64(limit) {
		in.bad = true
		return 0
	}
	return int64(v)
}

func (in *varints) int64() int64 { return in.upTo(math.MaxInt64) }

func (in *varints) timeBy(latest sat.Time) sat.Time { return sat.At(in.upTo(latest.Nanos())) }

func (in *varints) timeBackFrom(at sat.Time) sat.Time {
	return sat.At(at.Nanos() - in.upTo(at.Nanos()))
}

func (in *varints) wide() wide { return wide{in.next(), in.next()} }

func (in *varints) flag() bool { return in.upTo(1) == 1 }

func (in *varints) duration(longest time.Duration) time.Duration {
	return time.Duration(in.upTo(int64(longest)))
}

func (in *varints) text() string {
	n := in.int64()
	if n > int64(len(in.rest)) {
		in.bad = true
		return ""
	}
	text := string(in.rest[:n])
	in.rest = in.rest[n:]
	return text
}

func (in *varints) slots(at sat.Time, most int64) []slot {
	slots := make([]slot, in.upTo(most))
	for i := range slots {
		slots[i] = slot{last: in.timeBackFrom(at), units: in.upTo(MaxCount)}
	}
	return slots
}

func (in *varints) window(at sat.Time) window {
	w := window{slots: in.slots(at, maxSlots)}
	for _, s := range w.slots {
		w.used += s.units
	}
	return w
}

func (in *varints) extras(c *Counter) {
	c.terms.rate.Calendar, c.window.ends, c.terms.zone = Period(in.upTo(int64(Month))), sat.Time{}.Add(in.duration(math.MaxInt64)), in.text()
	c.warmth, c.moved, c.refunds.from = in.duration(MaxDuration), in.timeBy(sat.Never), in.timeBy(c.at)
	c.terms.adaptive = in.flag()
	hasGauge := in.flag()
	c.refunds.troughs = in.slots(c.at, maxTroughs)
	in.bad = in.bad || !c.terms.rate.Valid() && (c.warmth != 0 || !c.refunds.from.IsZero())
	if !hasGauge {
		return
	}
	c.gauge = &gauge{
		limit: in.upTo(MaxCount), baseline: in.duration(longestCall), usual: Ratio(in.upTo(int64(Whole))), shed: Ratio(in.upTo(int64(Whole))),
		untilProbe: in.upTo(probeEvery), wary: in.upTo(waryRounds),
		probe: probe{from: in.upTo(MaxCount), loaded: in.duration(longestCall), previous: in.duration(longestCall)},
		round: round{
			began: in.timeBackFrom(c.at), unsettled: in.upTo(MaxCount), peak: in.upTo(MaxCount), full: in.flag(),
			calls: in.int64(), failed: in.int64(), micros: in.int64(), squares: in.wide(), busy: in.wide(),
		},
	}
}

func (in *varints) circuit(at sat.Time) circuit {
	c := circuit{tripped: in.flag(), changed: in.timeBy(at), probing: in.int64(), passed: in.int64(), probedAt: in.timeBy(at)}
	c.tallies = make([]tally, in.upTo(maxTallies))
	for i := range c.tallies {
		c.tallies[i] = tally{first: in.timeBackFrom(at), calls: in.int64(), failed: in.int64(), slow: in.int64()}
	}
	return c
}
