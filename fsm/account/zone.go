package account

import (
	"cmp"

	"github.com/sluicemq/sluice/fsm/store"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/limits"
	"github.com/sluicemq/sluice/queue"
)

// Zone is a time zone that a quota's calendar goes by, as a node has logged it.
type Zone limits.Zone

// Code lists the stored fields.
func (z *Zone) Code(c *codec.Coder) {
	c.Require(codec.Stepwise)
	codec.String(c, &z.Name)
	codec.Slice(c, &z.Shifts, func(c *codec.Coder, s *limits.Shift) {
		s.At.Code(c)
		codec.Int(c, &s.Offset)
	})
}

func openZones(s *store.Store, meters *Meters) *store.Table[string, Zone, *Zone] {
	weigh := func(keyBytes int, z *Zone) int { return queue.RecordWeight + 2*keyBytes + 16*len(z.Shifts) }
	return store.Resident(s, store.Zones, store.AppendString, func(z *Zone) string { return z.Name }).
		Ordered(cmp.Compare[string]).Summed().Metered(meters.usage.MetadataMeter(QuotaMetadata), weigh)
}

func (qs *Quotas) zone(name string) limits.Zone {
	if z := qs.zones.Peek(name); z != nil {
		return limits.Zone(*z)
	}
	return limits.Zone{Name: name}
}

// UseZones follows UsePolicy. It stores the zones that came with a change, and keeps only those that a quota names.
func (qs *Quotas) UseZones(zones []Zone) {
	if len(zones)+qs.zones.Len() == 0 {
		return
	}
	named := map[string]bool{}
	for _, q := range qs.rules {
		named[q.common.Zone.Name] = q.common.Zone.Name != ""
	}
	for _, z := range zones {
		if named[z.Name] {
			qs.zones.Put(z.Name, &z)
		}
	}
	for _, z := range qs.zones.Sorted() {
		if !named[z.Name] {
			qs.zones.Delete(z.Name)
		}
	}
}

// Zones lists those that are stored. They are replaced and never changed, so they stay good.
func (v View) Zones() []*Zone { return v.a.Quotas.zones.Sorted() }
