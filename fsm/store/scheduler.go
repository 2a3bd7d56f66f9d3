package store

import "github.com/cockroachdb/pebble/v2"

// scheduler lets Pebble run one compaction at a time, and none while it opens. An Open that fails, as on
// a full disk, closes the files without waiting for what it has started, which then panics. For the same
// reason this is not the usual scheduler, which polls for a limit that changes: ours never does.
type scheduler struct {
	*pebble.ConcurrencyLimitScheduler
	opening pebble.CompactionGrantHandle
}

func newScheduler() *scheduler {
	return &scheduler{ConcurrencyLimitScheduler: pebble.NewConcurrencyLimitSchedulerWithNoPeriodicGrantingForTest()}
}

// Register takes the only turn, before Pebble can.
func (s *scheduler) Register(goroutines int, db pebble.DBForCompaction) {
	s.ConcurrencyLimitScheduler.Register(goroutines, db)
	_, s.opening = s.TrySchedule()
}

// begin gives the turn back, which starts any compaction that has been waiting.
func (s *scheduler) begin() { s.opening.Done() }
