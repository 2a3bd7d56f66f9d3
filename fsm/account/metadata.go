package account

import (
	"fmt"

	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/limits"
)

// MetadataKind is a kind of record that is stored beside messages, and that their charge does not cover.
type MetadataKind uint8

// The kinds.
const (
	// QueueMetadata is references beyond a message's first, keys' lanes, timers, queues and leases.
	QueueMetadata MetadataKind = iota
	DedupMetadata
	// QuotaMetadata is counters, permits, waiting callers and keys' plans.
	QuotaMetadata
	// ProducerMetadata is the outcomes and receipts that answer a resend.
	ProducerMetadata

	MetadataKinds
)

// keptShare is the part of the limit that each kind has whatever the others hold, so that a flood
// of one kind of key refuses no other.
const keptShare = 16

var metadataKinds = [MetadataKinds]struct{ name, what, remedy string }{
	QueueMetadata:    {"queues", "messages with new keys, with delays or for many subscriptions", "consume or purge messages"},
	DedupMetadata:    {"dedup_ids", "new dedup ids", "wait for the dedup_window of earlier ones to end"},
	QuotaMetadata:    {"quota_keys", "new keys of quotas", "wait for earlier keys to refill, delete their quota or take keys off their plans"},
	ProducerMetadata: {"producers", "new producers", "reuse connections, as a producer is remembered for 20 minutes"},
}

func (k MetadataKind) String() string { return metadataKinds[k].name }

// MetadataID names the meter of one kind of metadata.
func MetadataID(kind MetadataKind) MeterID {
	return MeterID{MetadataMeter, CounterID{Name: kind.String()}}
}

// metadataKind is the inverse of MetadataID.
func (id MeterID) metadataKind() MetadataKind {
	for kind := range MetadataKinds {
		if kind.String() == id.Name {
			return kind
		}
	}
	return QueueMetadata
}

// Metadata is a reading of its meter.
type Metadata struct {
	limits.Meter
	// Kinds has, for each, what it holds and the most that it may hold beside the others.
	Kinds [MetadataKinds]limits.Meter
}

// MetadataMeter is for charging records of one kind.
func (u *Usage) MetadataMeter(kind MetadataKind) *sat.Size { return &u.metadata[kind] }

// metadataLimit is by default that of temp, which suits the founders' disks.
func (m *Meters) metadataLimit() int64 { return limitOr(m.limits.Metadata, m.usage.defaultTemp) }

func (m *Meters) readMetadata(kind MetadataKind) limits.Meter {
	limit := m.metadataLimit()
	meter, room := limits.Meter{Used: m.usage.metadata[kind].Int64()}, sat.SizeOf(limit)
	if limit == 0 {
		return meter
	}
	for other := range MetadataKinds {
		if other != kind {
			room.Sub(sat.SizeOf(max(m.usage.metadata[other].Int64(), limit/keptShare)))
		}
	}
	meter.Limit = max(room.Int64(), limit/keptShare, 1)
	return meter
}

// HasRoom reports whether new records of a kind may be stored. Below the level Stepwise they always may.
func (m *Meters) HasRoom(kind MetadataKind, weight sat.Size) bool {
	return !m.host.Stepwise() || len(m.usage.lowDisks) == 0 && m.readMetadata(kind).Fits(weight.Int64())
}

// Full reports whether a kind has reached its limit, whatever the state of the disks.
func (m *Meters) Full(kind MetadataKind) bool {
	return m.host.Stepwise() && !m.readMetadata(kind).Fits(1)
}

// Roomy reports whether a kind stays within half its limit with this weight more. Such a publish needs no
// claim, and so no look at which of its keys are new.
func (m *Meters) Roomy(kind MetadataKind, weight sat.Size) bool {
	meter := m.readMetadata(kind)
	return !m.host.Stepwise() || meter.Limit == 0 || !sat.SizeOf(meter.Used).Plus(weight).Exceeds(meter.Limit/2)
}

// NoRoom is the refusal for new records of a kind.
func (m *Meters) NoRoom(kind MetadataKind) *refusal.Error {
	if len(m.usage.lowDisks) > 0 {
		return m.diskFull()
	}
	words, meter := metadataKinds[kind], m.readMetadata(kind)
	return &refusal.Error{
		Code: refusal.MetadataFull, Limit: "metadata", RetryAfter: fullRetry,
		Message: fmt.Sprintf("the metadata limit of %s has no room for %s: %s holds %s of the %s that it may; %s, or raise it with `%s`",
			limits.Size(m.metadataLimit()).Approx(), words.what, words.name, limits.Size(meter.Used).Approx(), limits.Size(meter.Limit).Approx(),
			words.remedy, raiseMetadata),
	}
}

const raiseMetadata = "sluice usage set --metadata SIZE"

// metadataFits is fits for metadata. Only that of queues is worth waiting for, as consumers free it.
func (m *Meters) metadataFits(s *Shortage) bool {
	kind := s.metadataKind()
	meter := m.readMetadata(kind)
	s.Taken = sat.SizeOf(meter.Used).Plus(s.ahead).Int64()
	if m.HasRoom(kind, s.Amount.Plus(s.ahead).Plus(s.earmarked)) {
		return true
	}
	s.Final = kind != QueueMetadata || len(m.usage.lowDisks) > 0 || m.neverFits(s)
	return false
}

func (m *Meters) neverFits(s *Shortage) bool { return s.Amount.Exceeds(m.mostMetadata()) }

// mostMetadata is what one kind may hold while the others are empty.
func (m *Meters) mostMetadata() int64 {
	limit := m.metadataLimit()
	return limit - limit/keptShare*int64(MetadataKinds-1)
}

func (m *Meters) metadataRefusal(s Shortage) *refusal.Error {
	if len(m.usage.lowDisks) > 0 || !m.neverFits(&s) {
		return m.NoRoom(s.metadataKind())
	}
	return &refusal.Error{Code: refusal.TooLarge, Limit: "metadata", Message: fmt.Sprintf(
		"this needs %s for its keys and references, which can never fit the metadata limit of %s; publish less at a time, or raise it with `%s`",
		limits.Size(s.Amount.Int64()).Approx(), limits.Size(m.metadataLimit()).Approx(), raiseMetadata)}
}
