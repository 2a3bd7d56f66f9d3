package replica

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/store"
)

// auditDir is where, in the data directory, the copy is made.
const auditDir = "audit"

// Audit runs examine on a copy of the state, because reading all of the replica itself would hold up Apply.
func (r *Replica) Audit(ctx context.Context, examine func(*fsm.Machine, *store.Disk) error) (err error) {
	f := r.files
	if err := r.writeBackBetweenEntries(); err != nil {
		return err
	}
	select {
	case f.auditing <- struct{}{}:
		defer func() { <-f.auditing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	dir := filepath.Join(f.dir, auditDir)
	if err := f.fs.RemoveAll(dir); err != nil { // which a crash may have left
		return err
	}
	defer func() { err = errors.Join(err, f.fs.RemoveAll(dir)) }()
	if !f.disk.use(func(disk *store.Disk) { err = disk.Checkpoint(dir) }) {
		return errStopped
	} else if err != nil {
		return err
	}
	disk, err := store.Open(f.fs, dir, f.logger, store.Alarms{Halt: f.halt})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, disk.Close()) }()
	machine, err := fsm.Open(disk)
	if err != nil {
		return err
	}
	return examine(machine, disk)
}

// dropAuditCopy waits for an audit that is under way, and deletes the copy that a crash may have left of one.
func (f *files) dropAuditCopy(ctx context.Context) error {
	select {
	case f.auditing <- struct{}{}:
		defer func() { <-f.auditing }()
		return f.fs.RemoveAll(filepath.Join(f.dir, auditDir))
	case <-ctx.Done():
		return ctx.Err()
	}
}
