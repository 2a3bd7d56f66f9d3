package cluster

import (
	"errors"
	"iter"
	"os"
	"path/filepath"
	"time"

	"github.com/sluicemq/sluice/cluster/datadir"
	"github.com/sluicemq/sluice/cluster/faults"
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

// scrub reads every file, again and again, so that damage is found while other copies are sound.
func (n *Host) scrub() {
	for rest := firstScrub; pause(n.ctx, rest); {
		if rest = scrubRest; faults.QuickScrub() {
			rest = quickScrub
		}
		known := n.health.damaged()
		switch err := n.scrubOnce(); {
		case n.ctx.Err() != nil:
		case errors.Is(err, datadir.ErrDamaged):
			n.foundCold(err)
		case err != nil:
			n.log.Warn("cannot scrub the data directory; will try again", "error", err)
		default:
			n.scrubbed(known)
		}
	}
}

func (n *Host) scrubOnce() error {
	verify := n.verifyOnce()
	return n.withRests(n.scrubIdentity, n.entries.Scrub(), n.replica.machine.Scrub(verify), n.snapshots.Scrub(verify))
}

// withRests takes the steps of each part, up to the first that fails.
func (n *Host) withRests(parts ...iter.Seq[error]) error {
	owed := -scrubRest
	for _, steps := range parts {
		if !n.mayScrub() {
			return nil
		}
		began := time.Now()
		for err := range steps {
			if err != nil {
				return datadir.Blame(err)
			}
			if owed += scrubShare * time.Since(began); owed > 0 && !faults.QuickScrub() {
				pause(n.ctx, min(owed, longestRest))
				owed = 0
			}
			if !n.mayScrub() {
				return nil
			}
			began = time.Now()
		}
	}
	return nil
}

// mayScrub waits for as long as a fault plan has the scrub switched off, and reports whether the node still runs.
func (n *Host) mayScrub() bool {
	for faults.Without(faults.Scrub) && pause(n.ctx, quickScrub/10) {
	}
	return n.ctx.Err() == nil
}

// scrubIdentity mends what memory has a copy of.
func (n *Host) scrubIdentity(yield func(error) bool) {
	err := n.dir.Blemish()
	if errors.Is(err, datadir.ErrDamaged) {
		err = n.mended(err)
	}
	yield(errors.Join(err, n.mendSecret()))
}

// verifyOnce reads a file only once, although the state and the snapshot both link to it.
func (n *Host) verifyOnce() func(path string) error {
	verified := map[string]os.FileInfo{}
	return func(path string) error {
		info, err := os.Stat(path)
		if err != nil || os.SameFile(info, verified[filepath.Base(path)]) {
			return err
		}
		datadir.Uncache(path)
		if err = n.config.Examiner.VerifyFile(path); err == nil {
			verified[filepath.Base(path)] = info
		}
		return err
	}
}

// scrubbed ends a scrub that found nothing. Damage that was known before it began lay in a file
// that has since been trimmed or compacted away.
func (n *Host) scrubbed(known error) {
	h := &n.health
	h.mu.Lock()
	h.scrubs, h.scrubbed = h.scrubs+1, time.Now()
	outlived := known != nil && h.cold
	if outlived {
		h.damage, h.obstacle = nil, ""
	}
	h.mu.Unlock()
	if outlived {
		if err := n.mended(known); err != nil {
			n.fail(err)
		}
	}
}
