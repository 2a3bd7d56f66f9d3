package watch

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/sluicemq/sluice/cluster/internal/lifetime"
	"github.com/sluicemq/sluice/cluster/stall"
	"github.com/sluicemq/sluice/internal/testkit"
)

func TestALongEntryStopsTheNodeOnlyUntilItIsReplayed(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		for _, replayed := range []bool{false, true} {
			began := time.Now()
			s := Stalls{
				BusyFor:  func() time.Duration { return time.Since(began) },
				Applying: func() (uint64, bool) { return 7, replayed },
				Pauses:   new(stall.PauseDetector), Life: lifetime.New(func(error) {}), Logger: slog.New(slog.DiscardHandler),
			}
			s.Life.Go(s.WatchMachine)
			for time.Since(began) < 3*stuckApply && s.Life.Sleep(stallInterval) {
				s.Pauses.Tick()
			}
			if err := s.Life.Err(); (err != nil && strings.Contains(err.Error(), "entry 7")) == replayed {
				t.Errorf("replayed: %v; the node ends with: %v", replayed, err)
			}
			s.Life.End(lifetime.ErrClosed)
			s.Life.Wait()
		}
	})
}
