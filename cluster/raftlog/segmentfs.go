package raftlog

import (
	"errors"
	"path/filepath"

	walfs "github.com/hashicorp/raft-wal/fs"
	"github.com/hashicorp/raft-wal/types"

	"github.com/sluicemq/sluice/cluster/disk"
	"github.com/sluicemq/sluice/cluster/stall"
)

// segmentFS is raft-wal's own on the machine's file system, where it preallocates each segment.
func segmentFS(files disk.FS) types.VFS {
	if files.Native() {
		return walfs.New()
	}
	return growingSegments{files}
}

// growingSegments start empty, so that a log in memory costs no more than it holds.
type growingSegments struct{ files disk.FS }

func (g growingSegments) ListDir(dir string) ([]string, error) { return g.files.List(dir) }

func (g growingSegments) Create(dir, name string, _ uint64) (types.WritableFile, error) {
	file, err := g.files.Create(filepath.Join(dir, name))
	if err != nil {
		return nil, err
	}
	if err := g.files.Sync(dir); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func (g growingSegments) Delete(dir, name string) error {
	if err := g.files.Remove(filepath.Join(dir, name)); err != nil {
		return err
	}
	return g.files.Sync(dir)
}

func (g growingSegments) OpenReader(dir, name string) (types.ReadableFile, error) {
	return g.files.Open(filepath.Join(dir, name))
}

func (g growingSegments) OpenWriter(dir, name string) (types.WritableFile, error) {
	return g.files.Edit(filepath.Join(dir, name))
}

// endedFiles follows each append with endMarker, and times the syncs.
type endedFiles struct {
	types.VFS
	gauge *stall.Gauge
}

func (fs endedFiles) Create(dir, name string, size uint64) (types.WritableFile, error) {
	var created types.WritableFile
	err := fs.gauge.Time(func() (err error) {
		created, err = fs.VFS.Create(dir, name, size)
		return err
	})
	if err != nil {
		return nil, err
	}
	file := endedFile{created, fs.gauge}
	if _, err := file.WriteAt(nil, 0); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, file.Sync()
}

func (fs endedFiles) OpenWriter(dir, name string) (types.WritableFile, error) {
	opened, err := fs.VFS.OpenWriter(dir, name)
	return endedFile{opened, fs.gauge}, err
}

func (fs endedFiles) Delete(dir, name string) error {
	return fs.gauge.Time(func() error { return fs.VFS.Delete(dir, name) })
}

type endedFile struct {
	types.WritableFile
	gauge *stall.Gauge
}

// WriteAt writes the new marker first, so that a process killed in between leaves the old one.
func (f endedFile) WriteAt(p []byte, offset int64) (n int, err error) {
	err = f.gauge.Time(func() (err error) {
		if _, err = f.WritableFile.WriteAt([]byte(endMarker), offset+int64(len(p))); err == nil {
			n, err = f.WritableFile.WriteAt(p, offset)
		}
		return err
	})
	return n, err
}

func (f endedFile) Sync() error { return f.gauge.Time(f.WritableFile.Sync) }
