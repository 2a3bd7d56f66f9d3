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

const counterVersion = 1

// storedAlgorithms gives each algorithm its number on disk, so it only ever grows at the end.
var storedAlgorithms = []Algorithm{"", TokenBucket, LeakyBucket, SlidingWindow, FixedWindow, Concurrency, Breaker}

var errDamaged = errors.New("a stored quota counter is damaged; rebuild this node from the others")

// AppendBinary appends c as varints: about 30 bytes for a bucket, and under 2.5 KiB for
// the fullest sliding window. Times are stored as distances back from the last use.
func (c *Counter) AppendBinary(b []byte) ([]byte, error) {
	algorithm := int64(slices.Index(storedAlgorithms, c.terms.algorithm))
	b = appendInts(b, counterVersion, algorithm, c.terms.rate.Count, int64(c.terms.rate.Per), c.terms.capacity, c.at.Nanos(), c.held)
	switch c.terms.algorithm {
	case TokenBucket, LeakyBucket:
		b = binary.AppendUvarint(binary.AppendUvarint(b, c.level.hi), c.level.lo)
	case SlidingWindow, FixedWindow:
		b = appendInts(b, int64(len(c.window.slots)))
		for _, s := range c.window.slots {
			b = appendInts(b, int64(c.at.Sub(s.last)), s.units)
		}
	case Breaker:
		var tripped int64
		if c.circuit.tripped {
			tripped = 1
		}
		b = appendInts(b, tripped, c.circuit.changed.Nanos(), c.circuit.probing, c.circuit.passed, c.circuit.probedAt.Nanos())
		b = appendInts(b, int64(len(c.circuit.tallies)))
		for _, t := range c.circuit.tallies {
			b = appendInts(b, int64(c.at.Sub(t.first)), t.calls, t.failed, t.slow)
		}
	case Concurrency:
	}
	return b, nil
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
	if version := in.int64(); version != counterVersion && !in.bad {
		return fmt.Errorf("a stored quota counter has version %d and this program reads %d; run a newer Sluice", version, counterVersion)
	}
	var read Counter
	read.terms.algorithm = storedAlgorithms[in.upTo(int64(len(storedAlgorithms)-1))]
	read.terms.rate = Rate{Count: in.upTo(MaxCount), Per: time.Duration(in.int64())}
	read.terms.capacity, read.at, read.held = in.int64(), in.timeBy(sat.Never), in.int64()
	switch read.terms.algorithm {
	case TokenBucket, LeakyBucket:
		read.level = wide{in.next(), in.next()}
		in.bad = in.bad || !read.terms.rate.Valid()
	case SlidingWindow, FixedWindow:
		read.window = in.window(read.at)
		in.bad = in.bad || !read.terms.rate.Valid()
	case Breaker:
		read.circuit = in.circuit(read.at)
	case Concurrency:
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

func (in *varints) window(at sat.Time) window {
	w := window{slots: make([]slot, in.upTo(maxSlots))}
	for i := range w.slots {
		w.slots[i] = slot{last: in.timeBackFrom(at), units: in.upTo(MaxCount)}
		w.used += w.slots[i].units
	}
	return w
}

func (in *varints) circuit(at sat.Time) circuit {
	c := circuit{tripped: in.upTo(1) == 1, changed: in.timeBy(at), probing: in.int64(), passed: in.int64(), probedAt: in.timeBy(at)}
	c.tallies = make([]tally, in.upTo(maxTallies))
	for i := range c.tallies {
		c.tallies[i] = tally{first: in.timeBackFrom(at), calls: in.int64(), failed: in.int64(), slow: in.int64()}
	}
	return c
}
