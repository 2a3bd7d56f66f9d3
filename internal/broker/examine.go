package broker

import (
	"errors"
	"fmt"
	"iter"
	"path/filepath"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/sluicemq/sluice/cluster/datadir"
	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/store"
	"github.com/sluicemq/sluice/internal/codec"
)

// Examiner is the cluster.Examiner of a broker's state.
type Examiner struct{}

// VerifyFile checks a file against the checksums that were written into it.
func (Examiner) VerifyFile(path string) error { return store.VerifyFile(vfs.Default, path) }

// Holds returns the last entry that the state in dir reflects, or 0 if there is none.
func (Examiner) Holds(dir string) (index uint64, err error) {
	err = store.Examine(vfs.Default, dir, func(disk *store.Disk) error {
		index = fsm.Stored(disk).Index
		return nil
	})
	if errors.Is(err, store.ErrNoState) {
		return 0, nil
	}
	return index, blame(err)
}

// Files names those in a closed state's directory that make a checkpoint of it.
func (Examiner) Files(dir string) (names []string, err error) {
	err = store.Examine(vfs.Default, dir, func(disk *store.Disk) (err error) {
		names, err = disk.Files()
		return err
	})
	return names, blame(err)
}

// Blemish reports a manifest that ends in a broken record, as a power cut may leave it.
func (Examiner) Blemish(dir string) error { return store.VerifyManifest(vfs.Default, dir) }

// blame keeps what a later release wrote from passing for damage.
func blame(err error) error {
	if errors.Is(err, codec.ErrNewer) {
		return fmt.Errorf("the state is %w: %w", datadir.ErrNewer, err)
	}
	return datadir.Blame(err)
}

func (b *Broker) stateDir() string { return filepath.Join(b.config.Cluster.Dir, datadir.State) }

// Scrub holds no file open between steps, so a failure counts only if no flush, compaction or
// restore explains it.
func (r replica) Scrub(verify func(path string) error) iter.Seq[error] {
	return func(yield func(error) bool) {
		for _, name := range r.tables() {
			err := verify(filepath.Join(r.stateDir(), name))
			if err != nil {
				err = r.confirm(func(tables []string) error {
					if !slices.Contains(tables, name) {
						return nil
					}
					return verify(filepath.Join(r.stateDir(), name))
				})
			}
			if !yield(err) {
				return
			}
		}
		if r.confirm(r.checkUpkeep) != nil {
			yield(r.confirm(r.checkUpkeep))
		}
	}
}

// checkUpkeep opens the state as a restart would. The caller holds diskMu.
func (r replica) checkUpkeep([]string) error {
	if err := r.disk.VerifyUpkeep(); err != nil {
		return err
	}
	flushed := r.flushed.Load()
	holds, err := Examiner{}.Holds(r.stateDir())
	if err == nil && holds < flushed {
		return fmt.Errorf("the state in %s opens at entry %d, but had reached %d", r.stateDir(), holds, flushed)
	}
	return err
}

// confirm believes a check that fails only if the tables stood still meanwhile.
func (r replica) confirm(check func(tables []string) error) error {
	r.diskMu.RLock()
	defer r.diskMu.RUnlock()
	if r.disk == nil {
		return nil
	}
	before := r.disk.Layout()
	tables, _ := r.disk.Tables()
	if err := check(tables); err != nil && r.disk.Layout() == before {
		return err
	}
	return nil
}

func (r replica) tables() (names []string) {
	r.diskMu.RLock()
	defer r.diskMu.RUnlock()
	if r.disk != nil {
		names, _ = r.disk.Tables() // it fails only if asked for more than names
	}
	return names
}
