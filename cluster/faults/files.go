//go:build faults

package faults

import (
	"errors"
	"io"
	"slices"
	"syscall"

	"github.com/hashicorp/raft-wal/types"

	"github.com/sluicemq/sluice/cluster/internal/wait"
)

// files is a disk that can fill up, ignore a sync, and lose what was not synced.
type files struct {
	types.VFS
	node     string
	volatile bool
}

func (fs files) Create(dir, name string, size uint64) (types.WritableFile, error) {
	return fs.wrap(fs.VFS.Create(dir, name, size))
}

func (fs files) OpenWriter(dir, name string) (types.WritableFile, error) {
	return fs.wrap(fs.VFS.OpenWriter(dir, name))
}

func (fs files) wrap(disk types.WritableFile, err error) (types.WritableFile, error) {
	if err != nil {
		return nil, err
	}
	return &file{WritableFile: disk, files: fs}, nil
}

// file holds its unsynced writes in memory, where Close loses them too.
type file struct {
	types.WritableFile
	files files

	using    wait.Slot // held while unsynced moves to the disk, so that a read finds it in one or the other
	unsynced []write
}

// room fails as a write does while the named node's disk is full.
func room(node string) error {
	if slices.Contains(current().FullDisks, node) {
		return syscall.ENOSPC
	}
	return nil
}

type write struct {
	offset int64
	data   []byte
}

func (f *file) WriteAt(p []byte, offset int64) (int, error) {
	if err := room(f.files.node); err != nil {
		return 0, err
	}
	if !f.files.volatile {
		return f.WritableFile.WriteAt(p, offset)
	}
	f.using.Acquire()
	defer f.using.Release()
	f.unsynced = append(f.unsynced, write{offset, slices.Clone(p)})
	return len(p), nil
}

func (f *file) ReadAt(p []byte, offset int64) (int, error) {
	f.using.Acquire()
	defer f.using.Release()
	n, err := f.WritableFile.ReadAt(p, offset)
	if err != nil && !errors.Is(err, io.EOF) {
		return n, err
	}
	for _, w := range f.unsynced {
		from, to := max(offset, w.offset), min(offset+int64(len(p)), w.offset+int64(len(w.data)))
		if from < to {
			copy(p[from-offset:], w.data[from-w.offset:to-w.offset])
			n = max(n, int(to-offset))
		}
	}
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

func (f *file) Sync() error {
	if NoFsync() {
		return nil
	}
	SlowSync(f.files.node)
	f.using.Acquire()
	defer f.using.Release()
	for _, w := range f.unsynced {
		if _, err := f.WritableFile.WriteAt(w.data, w.offset); err != nil {
			return err
		}
	}
	f.unsynced = nil
	return f.WritableFile.Sync()
}
