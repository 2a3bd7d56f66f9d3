package repair

import (
	"errors"
	"iter"
	"os"
	"path/filepath"
	"time"

	"github.com/sluicemq/sluice/cluster/datadir"
	"github.com/sluicemq/sluice/cluster/faults"
	"github.com/sluicemq/sluice/cluster/internal/lifetime"
	"github.com/sluicemq/sluice/internal/defence"
)

const (
	// scrubShare is how many times longer a scrub rests than it works.
	scrubShare = 200
	// longestRest keeps one stall, as of a paused machine or a hung disk, from stopping the scrub
	// for 200 times as long. It still keeps a file that takes a second to read under 1% of the time.
	longestRest = 2 * time.Minute
	// scrubRest is the least pause between two scrubs, and counts towards the next one's rests.
	scrubRest  = 10 * time.Second
	firstScrub = time.Second
	quickScrub = 200 * time.Millisecond
)

// Scrubber reads every file, again and again, so that damage is found while other copies are sound.
type Scrubber struct {
	Storage *Storage
	// State checks the state machine's files in steps, with verify for each.
	State func(verify func(path string) error) iter.Seq[error]
	Life  *lifetime.Lifetime
}

// Run scrubs until the node stops.
func (s Scrubber) Run() {
	c := s.Storage.config
	for rest := firstScrub; s.Life.Sleep(rest); {
		if rest = scrubRest; faults.QuickScrub() {
			rest = quickScrub
		}
		known, verify := c.Health.Damage(), s.verifyOnce()
		switch err := s.withRests(s.identity, s.Storage.Log.Scrub(), s.State(verify), s.Storage.Snapshots.Scrub(verify)); {
		case s.Life.Over():
		case errors.Is(err, datadir.ErrDamaged):
			c.Health.FoundAtRest(err)
		case err != nil:
			c.Logger.Warn("cannot scrub the data directory; will try again", "error", err)
		default:
			if err := c.Health.Scrubbed(known); err != nil {
				s.Life.Fail(err)
			}
		}
	}
}

// withRests takes the steps of each part, up to the first that fails.
func (s Scrubber) withRests(parts ...iter.Seq[error]) error {
	owed := -scrubRest
	for _, steps := range parts {
		if !s.mayScrub() {
			return nil
		}
		began := time.Now()
		for err := range steps {
			if err != nil {
				return datadir.Blame(err)
			}
			if owed += scrubShare * time.Since(began); owed > 0 && !faults.QuickScrub() {
				s.Life.Sleep(min(owed, longestRest))
				owed = 0
			}
			if !s.mayScrub() {
				return nil
			}
			began = time.Now()
		}
	}
	return nil
}

// mayScrub waits for as long as a fault plan has the scrub switched off, and reports whether the node still runs.
func (s Scrubber) mayScrub() bool {
	for defence.Without(defence.Scrub) && s.Life.Sleep(quickScrub/10) {
	}
	return !s.Life.Over()
}

// identity mends what memory has a copy of.
func (s Scrubber) identity(yield func(error) bool) {
	err := s.Storage.config.Dir.Verify()
	if errors.Is(err, datadir.ErrDamaged) {
		err = s.Storage.config.Health.Repaired(err)
	}
	yield(errors.Join(err, s.Storage.mendSecret()))
}

// verifyOnce reads a file only once, although the state and the snapshot both link to it.
func (s Scrubber) verifyOnce() func(path string) error {
	files, verified := s.Storage.config.Dir.Files(), map[string]os.FileInfo{}
	return func(path string) error {
		info, err := files.Stat(path)
		if err != nil || os.SameFile(info, verified[filepath.Base(path)]) {
			return err
		}
		files.Uncache(path)
		if err = s.Storage.config.Examiner.VerifyFile(path); err == nil {
			verified[filepath.Base(path)] = info
		}
		return err
	}
}
