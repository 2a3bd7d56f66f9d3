package account

import (
	"slices"

	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/queue"
)

// maxEarmarks bounds the earmarks, which every publish looks through. Beyond it nodes race for room.
const maxEarmarks = 256

// Usage is the bytes that are stored. It changes with nearly every entry, so it is kept in the state
// machine's root record.
type Usage struct {
	store, temp sat.Size
	metadata    [MetadataKinds]sat.Size
	// history is the acked messages that only histories hold, and historyRecords their references.
	history, historyRecords sat.Size
	// The defaults hold while the policy sets no limit. They suit the smallest disk among the founders.
	defaultStore, defaultTemp int64
	lowDisks                  []lowDisk
	earmarks                  []earmark
}

// lowDisk is a node that is short of free space.
type lowDisk struct {
	owner uint64
	node  string
}

// An earmark keeps the next room on a meter for one node's longest-blocked publish. Without it the
// leader's producers, who hear of free room first, would take it all, and small messages would
// starve large ones.
type earmark struct {
	owner uint64
	claim Claim
}

// Code lists the stored fields, other than the earmarks.
func (u *Usage) Code(c *codec.Coder) {
	u.store.Code(c)
	u.temp.Code(c)
	codec.Int(c, &u.defaultStore)
	codec.Int(c, &u.defaultTemp)
	codec.Records(c, &u.lowDisks)
}

// CodeEarmarks lists the rest, which the root stores further on.
func (u *Usage) CodeEarmarks(c *codec.Coder) { codec.Records(c, &u.earmarks) }

// CodeMetadata lists the meters that are stored from the level Stepwise.
func (u *Usage) CodeMetadata(c *codec.Coder) {
	for kind := range u.metadata {
		u.metadata[kind].Code(c)
	}
	u.history.Code(c)
	u.historyRecords.Code(c)
}

func (d *lowDisk) Code(c *codec.Coder) {
	codec.Int(c, &d.owner)
	codec.String(c, &d.node)
}

func (e *earmark) Code(c *codec.Coder) {
	codec.Int(c, &e.owner)
	e.claim.Code(c)
}

// Used returns the bytes in store and in temp.
func (u *Usage) Used() (store, temp int64) { return u.store.Int64(), u.temp.Int64() }

// MeterOf is store or temp, whichever a message is charged to.
func (u *Usage) MeterOf(ref *queue.Ref) *sat.Size {
	if ref.Is(queue.NonPersistent) {
		return &u.temp
	}
	return &u.store
}

// Meter is the one that an id names, or nil if that is not kept here.
func (u *Usage) Meter(id MeterID) *sat.Size {
	switch id.Kind {
	case StoreMeter:
		return &u.store
	case TempMeter:
		return &u.temp
	case MetadataMeter:
		return &u.metadata[id.metadataKind()]
	}
	return nil
}

// SetLowDisk records whether the node of an incarnation is short of space.
func (u *Usage) SetLowDisk(owner uint64, node string, low bool) {
	u.lowDisks = slices.DeleteFunc(u.lowDisks, func(d lowDisk) bool { return d.owner == owner })
	if low {
		u.lowDisks = append(u.lowDisks, lowDisk{owner, node})
	}
}

// OfferDefaults takes the limits that suit one node's disk, if they are the smallest so far.
func (u *Usage) OfferDefaults(store, temp int64) {
	if store > 0 && (u.defaultStore == 0 || store < u.defaultStore) {
		u.defaultStore, u.defaultTemp = store, temp
	}
}

// Earmark puts an incarnation last among those for whom room on a meter is kept. An amount of 0
// takes it off.
func (u *Usage) Earmark(owner uint64, claim Claim) {
	u.earmarks = slices.DeleteFunc(u.earmarks, func(e earmark) bool { return e.owner == owner && e.claim.MeterID == claim.MeterID })
	if claim.Amount.Exceeds(0) && len(u.earmarks) < maxEarmarks {
		u.earmarks = append(u.earmarks, earmark{owner, claim})
	}
}

// earmarked is the room on a meter that is kept for those who come before the owner.
func (u *Usage) earmarked(meter MeterID, owner uint64) (bytes sat.Size) {
	for i := range u.earmarks {
		switch e := &u.earmarks[i]; {
		case e.claim.MeterID != meter:
		case e.owner == owner:
			return bytes
		default:
			bytes.Add(e.claim.Amount)
		}
	}
	return bytes
}

// EndIncarnation forgets what an incarnation had reported and asked for.
func (u *Usage) EndIncarnation(owner uint64) {
	u.earmarks = slices.DeleteFunc(u.earmarks, func(e earmark) bool { return e.owner == owner })
	u.SetLowDisk(owner, "", false)
}
