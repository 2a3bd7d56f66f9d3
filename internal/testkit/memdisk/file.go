package memdisk

import (
	"io"
	"io/fs"
	"path"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// file is an open file or directory.
type file struct {
	disk     *Disk
	inode    *inode
	name     string
	position int64
}

func (f *file) ReadAt(p []byte, offset int64) (int, error) {
	if f.inode.spoilt.Load() {
		f.disk.announce(ReadSpoilt, f.name)
	}
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	if f.inode.isDir() {
		return 0, &fs.PathError{Op: "read", Path: f.name, Err: syscall.EISDIR}
	}
	data := f.inode.data
	if n := copy(p, data[min(offset, int64(len(data))):]); n < len(p) {
		return n, io.EOF
	}
	return len(p), nil
}

func (f *file) Read(p []byte) (int, error) {
	n, err := f.ReadAt(p, f.position)
	if f.position += int64(n); n > 0 {
		return n, nil
	}
	return 0, err
}

func (f *file) WriteAt(p []byte, offset int64) (int, error) {
	err := f.disk.change(Write, f.name, func() error {
		if growth := offset + int64(len(p)-len(f.inode.data)); growth > f.disk.free() {
			return syscall.ENOSPC
		}
		f.inode.write(p, int(offset))
		return nil
	})
	if err != nil {
		return 0, err
	}
	return len(p), nil
}

func (f *file) Write(p []byte) (int, error) {
	n, err := f.WriteAt(p, f.position)
	f.position += int64(n)
	return n, err
}

func (f *file) Sync() error {
	return f.disk.change(Sync, f.name, func() error {
		if f.inode.isDir() {
			f.disk.journal.sync(f.inode)
		} else {
			f.inode.sync()
		}
		return nil
	})
}

func (f *file) Stat() (vfs.FileInfo, error) {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	return info{path.Base(f.name), int64(len(f.inode.data)), f.inode.isDir()}, nil
}

func (f *file) SyncData() error                       { return f.Sync() }
func (*file) SyncTo(int64) (fullSync bool, err error) { return false, nil }
func (*file) Preallocate(_, _ int64) error            { return nil }
func (*file) Prefetch(_, _ int64) error               { return nil }
func (*file) Fd() uintptr                             { return vfs.InvalidFd }
func (*file) Close() error                            { return nil }

type info struct {
	name string
	size int64
	dir  bool
}

func (i info) Name() string         { return i.name }
func (i info) Size() int64          { return i.size }
func (i info) IsDir() bool          { return i.dir }
func (info) ModTime() time.Time     { return time.Time{} }
func (info) Sys() any               { return nil }
func (info) DeviceID() vfs.DeviceID { return vfs.DeviceID{} }

func (i info) Mode() fs.FileMode {
	if i.dir {
		return fs.ModeDir | 0o700
	}
	return 0o600
}
