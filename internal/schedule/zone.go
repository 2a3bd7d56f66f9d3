package schedule

import (
	"slices"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/fsm/policy"
)

// renewZones logs this node's reading of a quota's time zone where it differs from the stored one, as after a
// country has changed its clocks and the nodes were upgraded. Each node does so once, so two that disagree cannot keep at it.
func (r *runner) renewZones() {
	r.replica.Lock()
	stored := r.replica.State().Accounts().Zones()
	r.replica.Unlock()
	for _, old := range stored {
		if r.zonesRead[old.Name] {
			continue
		}
		r.zonesRead[old.Name] = true
		zone, err := policy.ReadZone(old.Name)
		if err != nil || slices.Equal(zone.Shifts, old.Shifts) {
			continue
		}
		r.logger.Info("the stored rules of a time zone differ from this node's, which replace them", "zone", zone.Name)
		r.replica.Lock()
		r.replica.Proposals().Propose(&fsm.ChangePolicy{Change: []byte("{}"), Zones: []account.Zone{account.Zone(zone)}}, nil)
		r.replica.Unlock()
	}
}
