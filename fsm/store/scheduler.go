package store

import (
	"sync"

	"github.com/cockroachdb/pebble/v2"
)

// scheduler lets Pebble run one compaction at a time, and none while it opens. An Open that fails, as on
// a full disk, closes the files without waiting for what it has started, which then panics. For the same
// reason this is not the usual scheduler, which polls for a limit that changes: ours never does.
type scheduler struct {
	*pebble.ConcurrencyLimitScheduler
	// begin gives back the turn that Register took, which starts any compaction that has been waiting.
	begin func()
}

func newScheduler() *scheduler {
	return &scheduler{ConcurrencyLimitScheduler: pebble.NewConcurrencyLimitSchedulerWithNoPeriodicGrantingForTest()}
}

// Register takes the only turn, before Pebble can.
func (s *scheduler) Register(goroutines int, db pebble.DBForCompaction) {
	s.ConcurrencyLimitScheduler.Register(goroutines, db)
	_, turn := s.TrySchedule()
	s.begin = sync.OnceFunc(turn.Done)
}
