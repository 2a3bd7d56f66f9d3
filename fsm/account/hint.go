package account

import (
	"iter"
	"strings"

	"github.com/sluicemq/sluice/internal/codec"
)

// PlanHint is the plans that a request's node has read for it. It changes no result, and spares the other replicas the
// same read from their disks.
type PlanHint struct {
	// Revision is that of the state which they were read from. It is 0 in no hint.
	Revision uint64
	// Plans has one for each of the request's Quotas that has plans, joined by commas, which no name has.
	Plans string
}

// Code lists the logged fields.
func (h *PlanHint) Code(c *codec.Coder) {
	codec.Int(c, &h.Revision)
	codec.String(c, &h.Plans)
}

// keysOf yields the key of each of a request's quotas that has plans.
func (ps *Plans) keysOf(r *Request) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i, name := range r.Quotas {
			if q := ps.counting.rules[name]; q != nil && len(q.Plans) > 0 && !yield(q.counterID(r.Part(i).Key, r.User).Key) {
				return
			}
		}
	}
}

func (ps *Plans) hint(r *Request) (h PlanHint) {
	for key := range ps.keysOf(r) {
		if h.Revision != 0 {
			h.Plans += ","
		}
		h.Revision, h.Plans = ps.counting.host.Revision(), h.Plans+ps.of(key)
	}
	return h
}

// heed remembers the plans of a request's hint, unless something has changed since they were read.
func (ps *Plans) heed(r *Request) {
	if r.Hint.Revision == 0 || r.Hint.Revision != ps.counting.host.Revision() {
		return
	}
	rest := r.Hint.Plans
	for key := range ps.keysOf(r) {
		var plan string
		plan, rest, _ = strings.Cut(rest, ",")
		ps.remember(key, plan)
	}
}
