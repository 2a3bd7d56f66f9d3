package replica

import (
	"fmt"
	"iter"
	"path/filepath"
	"slices"

	"github.com/sluicemq/sluice/fsm/store"
)

// scrub holds no file open between steps, so a failure counts only if no flush, compaction or
// restore explains it.
func (f *files) scrub(verify func(path string) error) iter.Seq[error] {
	return func(yield func(error) bool) {
		var names []string
		f.disk.use(func(disk *store.Disk) { names, _ = disk.Tables() }) // it fails only if asked for more than names
		for _, name := range names {
			path := filepath.Join(f.stateDir(), name)
			err := verify(path)
			if err != nil {
				err = f.confirm(func(disk *store.Disk) error {
					if tables, _ := disk.Tables(); !slices.Contains(tables, name) {
						return nil
					}
					return verify(path)
				})
			}
			if !yield(err) {
				return
			}
		}
		if f.confirm(f.checkUpkeep) != nil {
			yield(f.confirm(f.checkUpkeep))
		}
	}
}

// checkUpkeep opens the state as a restart would.
func (f *files) checkUpkeep(disk *store.Disk) error {
	if err := disk.VerifyUpkeep(); err != nil {
		return err
	}
	flushed := f.flushed.Load()
	holds, err := Examiner{f.fs}.Holds(f.stateDir())
	if err == nil && holds < flushed {
		return fmt.Errorf("the state in %s opens at entry %d, but had reached %d", f.stateDir(), holds, flushed)
	}
	return err
}

// confirm believes a check that fails only if the tables stood still meanwhile.
func (f *files) confirm(check func(*store.Disk) error) (confirmed error) {
	f.disk.use(func(disk *store.Disk) {
		before := disk.Layout()
		if err := check(disk); err != nil && disk.Layout() == before {
			confirmed = err
		}
	})
	return confirmed
}
