package replica

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/limits"
)

const (
	measureEvery = 200 * time.Millisecond
	// maxReserve is the free space at which publishing stops, or a quarter of a small disk. It
	// leaves the log room for the acks that will free more.
	maxReserve = 512 << 20
	// The default store and temp are these fractions of the free space at first start. Until it
	// is compacted the state can take twice what it holds.
	storeFraction, tempFraction = 3, 12
)

// Space is what the node knows of its own disk.
type Space struct {
	Free, Reserve int64
	// Warnings says what is wrong between the limits and the disks.
	Warnings []string
}

// Space needs the lock.
func (r *Replica) Space() Space { return Space{r.space.free, r.space.reserve, r.space.warnings()} }

// space tells the cluster how much room this node's disk has.
type space struct {
	replica *Replica
	// ballast is only for measure.
	ballast *ballast
	// short says that less than twice the reserve is free.
	short atomic.Bool

	// These are under the replica's lock.
	free, reserve int64
	reportedLow   bool
	// fresh says that this is the node's first start, when it offers default limits.
	fresh bool
	// checked is the policy that the log has had any warnings about.
	checked *policy.Document
}

func (s *space) measure() {
	r := s.replica
	usage, err := r.files.fs.GetDiskUsage(r.files.dir)
	reserve := min(maxReserve, int64(usage.TotalBytes/4))
	// A damaged directory may be the only copy, and stays as it is.
	if err == nil && !r.host.Sidelined() && s.ballast.lay(usage, resumeAt(reserve)) {
		usage, err = r.files.fs.GetDiskUsage(r.files.dir)
	}
	if err != nil {
		r.logger.Warn("cannot measure the free space of the data directory", "error", err)
		return
	}
	free := int64(usage.AvailBytes)
	s.short.Store(free < 2*reserve)
	r.host.NoteFreeSpace(max(free-reserve, 0), s.short.Load())
	s.update(func() { s.free, s.reserve = free, reserve })
}

// resumeAt is above the reserve, so that publishing does not flap at the edge.
func resumeAt(reserve int64) int64 { return reserve + reserve/4 }

// begin has a new incarnation report afresh. A node that joins later must not lower the limits that
// the others' clients live by.
func (s *space) begin(founder bool) {
	s.reportedLow = false
	s.fresh = s.fresh && (founder || !s.replica.State().Accounts().HasDefaults())
}

// update makes a change under the lock, and tells the cluster and the log what follows from it.
func (s *space) update(change func()) {
	r := s.replica
	r.Lock()
	change()
	wasLow := s.reportedLow
	var warnings []string
	if r.proposals.Owner() != 0 {
		s.report()
		if doc := r.State().Policy(); doc != s.checked {
			s.checked, warnings = doc, s.warnings()
		}
	}
	free, reserve, low := s.free, s.reserve, s.reportedLow
	r.Unlock()

	if low != wasLow {
		r.logger.Warn("free space crossed the reserve; publishes are refused while it is below",
			"free", limits.Size(free).Approx(), "reserve", limits.Size(reserve).Approx(), "below", low)
	}
	for _, warning := range warnings {
		r.logger.Warn(warning)
	}
}

func (s *space) report() {
	threshold := s.reserve
	if s.reportedLow {
		threshold = resumeAt(s.reserve)
	}
	report := &fsm.ReportDisk{Node: s.replica.name, Low: s.free < threshold}
	if s.fresh {
		room := max(s.free-s.reserve, s.reserve)
		report.Store, report.Temp = room/storeFraction>>20<<20, room/tempFraction>>20<<20
	}
	if report.Low != s.reportedLow || s.fresh {
		s.reportedLow, s.fresh = report.Low, false
		s.replica.proposals.Propose(report, nil)
	}
}

func (s *space) warnings() (warnings []string) {
	accounts := s.replica.State().Accounts()
	store, temp := accounts.Usage()
	metadata := accounts.Metadata()
	room := s.free - s.reserve + store.Used + temp.Used + metadata.Used
	if sat.SizeOf(store.Limit).Plus(sat.SizeOf(temp.Limit)).Plus(sat.SizeOf(metadata.Limit)).Exceeds(room) || store.Limit == 0 && accounts.HasDefaults() {
		warnings = append(warnings, fmt.Sprintf("the store, temp and metadata limits allow more than the %s that the disk of node %q has room for, "+
			"so publishes may be refused before they are reached; lower them with `sluice usage set`",
			limits.Size(max(room, 0)).Approx(), s.replica.name))
	}
	for _, node := range accounts.LowDisks() {
		warnings = append(warnings, fmt.Sprintf("the disk of node %q is nearly full, so publishes are refused; "+
			"consume or purge messages, or give it more space", node))
	}
	return warnings
}
