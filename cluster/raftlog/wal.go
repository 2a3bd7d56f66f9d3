package raftlog

import (
	"errors"
	"os"
	"path/filepath"

	wal "github.com/hashicorp/raft-wal"
	walfs "github.com/hashicorp/raft-wal/fs"
	"github.com/hashicorp/raft-wal/segment"
	"github.com/hashicorp/raft-wal/types"

	"github.com/sluicemq/sluice/cluster/datadir"
	"github.com/sluicemq/sluice/cluster/faults"
	"github.com/sluicemq/sluice/cluster/stall"
)

// segmentBytes is the unit in which raft-wal takes and returns disk space.
const segmentBytes = 16 << 20

func walDir(dir string) string { return filepath.Join(dir, "wal") }

// walLog keeps the log in raft-wal.
type walLog struct {
	*wal.WAL
	list *segmentList
}

func openWAL(config Config) (walLog, error) {
	dir, log := walDir(config.Dir), walLog{list: &segmentList{config: config}}
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		err = syncFiles(dir)
	}
	if err == nil {
		err = clearTear(dir, log.list)
	}
	files := segment.NewFiler(dir, endedFiles{faults.LogFiles(config.Node, walfs.New()), config.Disk})
	if err == nil {
		err = mendLastSegment(dir, log.list, files)
	}
	if err == nil {
		log.WAL, err = wal.Open(dir, wal.WithMetaStore(log.list), wal.WithSegmentFiler(leanFiler{files}),
			wal.WithSegmentSize(segmentBytes), wal.WithLogger(config.Logger))
	}
	if err != nil {
		return log, errors.Join(err, log.list.Close())
	}
	return log, datadir.Sync(dir)
}

// syncFiles makes the files in dir durable. A process that was killed between a write and
// its sync left data that can be read, and so would be acknowledged, but that a power cut loses.
func syncFiles(dir string) error {
	found, err := os.ReadDir(dir)
	for _, each := range found {
		err = errors.Join(err, datadir.Sync(filepath.Join(dir, each.Name())))
	}
	return err
}

// endedFiles follows each append with endMarker, and times the syncs.
type endedFiles struct {
	types.VFS
	disk *stall.Gauge
}

func (fs endedFiles) Create(dir, name string, size uint64) (types.WritableFile, error) {
	var created types.WritableFile
	err := fs.disk.Time(func() (err error) {
		created, err = fs.VFS.Create(dir, name, size)
		return err
	})
	if err != nil {
		return nil, err
	}
	file := endedFile{created, fs.disk}
	if _, err := file.WriteAt(nil, 0); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, file.Sync()
}

func (fs endedFiles) OpenWriter(dir, name string) (types.WritableFile, error) {
	opened, err := fs.VFS.OpenWriter(dir, name)
	return endedFile{opened, fs.disk}, err
}

func (fs endedFiles) Delete(dir, name string) error {
	return fs.disk.Time(func() error { return fs.VFS.Delete(dir, name) })
}

type endedFile struct {
	types.WritableFile
	disk *stall.Gauge
}

// WriteAt writes the new marker first, so that a process killed in between leaves the old one.
func (f endedFile) WriteAt(p []byte, offset int64) (n int, err error) {
	err = f.disk.Time(func() (err error) {
		if _, err = f.WritableFile.WriteAt([]byte(endMarker), offset+int64(len(p))); err == nil {
			n, err = f.WritableFile.WriteAt(p, offset)
		}
		return err
	})
	return n, err
}

func (f endedFile) Sync() error { return f.disk.Time(f.WritableFile.Sync) }
