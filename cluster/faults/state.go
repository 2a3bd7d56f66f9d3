//go:build faults

package faults

import (
	"bytes"
	"errors"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// stateFiles is to Pebble what files is to the log. Pebble's own crashable file system
// lives in memory, so it would not outlast the process that a test kills.
type stateFiles struct {
	vfs.FS
	node     string
	volatile bool
}

// Create is the only way in which Pebble, with its WAL off, opens a file to write.
func (fs stateFiles) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	disk, err := fs.FS.Create(name, category)
	if err != nil {
		return nil, err
	}
	return &stateFile{File: disk, files: fs}, nil
}

func (fs stateFiles) Unwrap() vfs.FS { return fs.FS }

// stateFile holds its unsynced writes in memory, where Close loses them too.
type stateFile struct {
	vfs.File
	files    stateFiles
	unsynced bytes.Buffer
}

func (f *stateFile) Write(p []byte) (int, error) {
	if err := room(f.files.node); err != nil {
		return 0, err
	}
	if f.files.volatile {
		return f.unsynced.Write(p)
	}
	return f.File.Write(p)
}

func (f *stateFile) Sync() error {
	SlowSync(f.files.node)
	_, err := f.unsynced.WriteTo(f.File)
	return errors.Join(err, f.File.Sync())
}

func (f *stateFile) SyncData() error { return f.Sync() }

// SyncTo promises nothing unless it reports a full sync.
func (f *stateFile) SyncTo(int64) (fullSync bool, err error) { return false, nil }
