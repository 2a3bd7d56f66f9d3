package replica

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/sluicemq/sluice/cluster/datadir"
	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/store"
	"github.com/sluicemq/sluice/internal/codec"
)

// Examiner is the cluster.Examiner of a replica's state. A nil FS is the machine's own.
type Examiner struct{ FS vfs.FS }

func (e Examiner) fs() vfs.FS { return cmp.Or(e.FS, vfs.Default) }

// VerifyFile checks a file against the checksums that were written into it.
func (e Examiner) VerifyFile(path string) error { return store.VerifyFile(e.fs(), path) }

// Holds returns the last entry that the state in dir reflects, or 0 if there is none.
func (e Examiner) Holds(dir string) (index uint64, err error) {
	err = store.Examine(e.fs(), dir, func(disk *store.Disk) error {
		index = fsm.Stored(disk).Index
		return nil
	})
	if errors.Is(err, store.ErrNoState) {
		return 0, nil
	}
	return index, blame(err)
}

// Files names those in a closed state's directory that make a checkpoint of it.
func (e Examiner) Files(dir string) (names []string, err error) {
	err = store.Examine(e.fs(), dir, func(disk *store.Disk) (err error) {
		names, err = disk.Files()
		return err
	})
	return names, blame(err)
}

// TornWrite reports a manifest that ends in a broken record, as a power cut may leave it.
func (e Examiner) TornWrite(dir string) error { return store.VerifyManifest(e.fs(), dir) }

// blame keeps what a later release wrote from passing for damage.
func blame(err error) error {
	if errors.Is(err, codec.ErrNewer) {
		return fmt.Errorf("the state is %w: %w", datadir.ErrNewer, err)
	}
	return datadir.Blame(err)
}
