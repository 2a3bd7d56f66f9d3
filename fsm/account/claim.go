package account

import (
	"cmp"
	"slices"
	"time"

	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/limits"
)

// StoredOverhead is what a message is charged to store or temp beyond its own bytes, so
// that empty ones count too.
const StoredOverhead = 64

// MeterKind is a kind of thing that can run out.
type MeterKind uint8

// The kinds, in the order in which they are checked.
const (
	StoreMeter MeterKind = iota
	TempMeter
	QueueMeter
	QuotaMeter
	MetadataMeter
	// These two are never earmarked, so never logged.
	FanOutMeter
	KeyMeter
)

// MeterID names one thing that can run out: store, temp, a queue's cap, a quota's counter,
// a kind of metadata, a topic's fan-out or a key's share of a queue.
type MeterID struct {
	Kind MeterKind
	CounterID
}

// Claim is an amount of room on a meter.
type Claim struct {
	MeterID
	Amount sat.Size
}

// Code lists the stored fields.
func (cl *Claim) Code(c *codec.Coder) {
	if codec.Enum(c, &cl.Kind, MetadataMeter); cl.Kind == MetadataMeter {
		c.Require(codec.Stepwise)
	}
	cl.CounterID.Code(c)
	cl.Amount.Code(c)
}

// Shortage is a claim that does not fit.
type Shortage struct {
	Claim
	// Final says that waiting is not on offer: it can never fit, its quota allows nothing, a disk is nearly full, or there is no
	// room for a new key.
	Final bool
	// RetryAfter is how long until it fits, if time alone will make room.
	RetryAfter time.Duration
	// Taken is the bytes that are in use or on their way.
	Taken int64
	// ahead is the room that was counted as taken by others, and earmarked what is kept for them.
	ahead, earmarked sat.Size
	// newKey says that the quota has room, and that the metadata has none for its counter.
	newKey  bool
	verdict limits.Verdict
}

// needs is the room that a claim on a quota must find. One for nothing asks whether anything is left.
func (cl *Claim) needs() int64 { return cmp.Or(cl.Amount.Int64(), 1) }

// UsageID names the meter that a message is stored under.
func UsageID(nonPersistent bool) MeterID {
	if nonPersistent {
		return MeterID{Kind: TempMeter}
	}
	return MeterID{Kind: StoreMeter}
}

// QueueID names the meter of a queue's own cap.
func QueueID(name destination.Name) MeterID {
	return MeterID{QueueMeter, CounterID{Name: string(name)}}
}

func quotaClaim(id CounterID, amount int64) Claim {
	return Claim{MeterID{QuotaMeter, id}, sat.SizeOf(amount)}
}

// Sum adds up the claims to each meter, in place, and drops those that come to nothing.
func Sum(claims []Claim) []Claim {
	slices.SortFunc(claims, func(a, b Claim) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Key, b.Key))
	})
	sums := claims[:0]
	for _, claim := range claims {
		if last := len(sums) - 1; last >= 0 && sums[last].MeterID == claim.MeterID {
			sums[last].Amount.Add(claim.Amount)
		} else {
			sums = append(sums, claim)
		}
	}
	return slices.DeleteFunc(sums, func(c Claim) bool { return !c.Amount.Exceeds(0) })
}
