package replica

import (
	"errors"
	"log/slog"
	"path/filepath"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/cluster/datadir"
	"github.com/sluicemq/sluice/cluster/faults"
	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/store"
)

// files is the state on disk. Its methods need no lock.
type files struct {
	fs     vfs.FS
	dir    string
	logger *slog.Logger
	halt   func(cause error)
	disk   *sharedDisk
	// flushed is an entry that the files are known to have reached.
	flushed atomic.Uint64
	// auditing has a token while a copy of the state is being examined.
	auditing chan struct{}
}

// makeRoom comes before anything is written. On a full disk it deletes all that the node can do without.
func makeRoom(config *cluster.Config, host *cluster.Host, ballast *ballast) {
	fs := config.Files
	usage, err := fs.GetDiskUsage(config.Dir)
	if err != nil || int64(usage.AvailBytes) >= ballastFor(usage) {
		return
	}
	ballast.drop(usage)
	if host.Sidelined() {
		return
	}
	err = errors.Join(fs.RemoveAll(filepath.Join(config.Dir, auditDir)), store.RemoveLeftovers(fs, filepath.Join(config.Dir, datadir.State)))
	if err != nil {
		config.Logger.Warn("cannot delete what the last run left unfinished", "error", err)
	}
}

func openFiles(config *cluster.Config, host *cluster.Host, halt func(error)) (*files, *fsm.Machine, error) {
	f := &files{fs: config.Files, dir: config.Dir, logger: config.Logger, auditing: make(chan struct{}, 1)}
	f.halt = func(cause error) {
		host.KeepIdentity()
		halt(blame(cause))
	}
	var fs vfs.FS = &sparingFiles{FS: timedFiles{faults.StateFiles(config.Name, f.fs), host.StateGauge()}, dir: f.dir}
	if host.Sidelined() {
		fs = vfs.NewMem()
	}
	disk, err := store.OpenPaused(fs, f.stateDir(), f.logger, store.Alarms{Halt: f.halt, Damaged: host.ReportDamage})
	if err != nil {
		return nil, nil, blame(err)
	}
	machine, err := f.load(disk)
	f.disk = newSharedDisk(disk)
	return f, machine, err
}

// load reads the machine from a disk, and closes that if it cannot.
func (f *files) load(disk *store.Disk) (*fsm.Machine, error) {
	machine, err := fsm.Open(disk)
	if err != nil {
		return nil, errors.Join(err, disk.Close())
	}
	machine.Store().MemoryOnly(true)
	f.flushed.Store(machine.View().Applied().Index)
	return machine, nil
}

func (f *files) stateDir() string { return filepath.Join(f.dir, datadir.State) }

// checkpoint asks the copy itself what it holds, as write-backs go on while it is made.
func (f *files) checkpoint(dir string) (holds uint64, err error) {
	err = errStopped
	f.disk.use(func(disk *store.Disk) {
		if err = disk.Checkpoint(dir); err != nil {
			return
		}
		if holds, err = (Examiner{f.fs}).Holds(dir); holds > f.flushed.Load() {
			f.flushed.Store(holds)
		}
	})
	return holds, err
}

// restore leaves the disk closed if it fails.
func (f *files) restore(dir string) (machine *fsm.Machine, err error) {
	err = f.disk.replace(func(old *store.Disk) (*store.Disk, error) {
		disk, err := old.Replace(dir)
		if err != nil {
			return nil, blame(err)
		}
		if machine, err = f.load(disk); err != nil {
			return nil, err
		}
		return disk, nil
	})
	if machine == nil && err == nil {
		err = errStopped
	}
	return machine, err
}
