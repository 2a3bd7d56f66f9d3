package fsm

import "github.com/sluicemq/sluice/internal/destination"

// TemporariesOf returns the first of a session's temporary queues and topics, and counts them all.
func (v View) TemporariesOf(id SessionID, limit int) (first []destination.Destination, count int) {
	v.m.ephemerals.bySession.AscendGreaterOrEqual(&registration{session: id}, func(r *registration) bool {
		if r.session == id && r.name.Kind != ClientID {
			if count++; count <= limit {
				first = append(first, r.name.Destination())
			}
		}
		return r.session == id
	})
	return first, count
}
