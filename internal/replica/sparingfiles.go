package replica

import (
	"errors"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	// compactionWrites is how Pebble labels the files that a compaction makes.
	compactionWrites vfs.DiskWriteCategory = "pebble-compaction"
	// spareBytes is what a compaction leaves free: a segment of the log, and a flush.
	spareBytes = 24 << 20
	// spareCheckBytes is how much it writes between two looks. One that frees much and writes less always runs.
	spareCheckBytes = 1 << 20
	// sparePause comes before a compaction is given up, as Pebble starts it again at once.
	sparePause = 2 * time.Second
)

var errNoRoomToCompact = errors.New("the disk has no room to compact the state; consume or purge messages, or give it more space")

// sparingFiles keeps compactions from taking the last of the disk. A node outlives one that fails,
// but not a flush or an append that fails beside it.
type sparingFiles struct {
	vfs.FS
	dir string
}

func (fs sparingFiles) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := fs.FS.Create(name, category)
	if err != nil || category != compactionWrites {
		return file, err
	}
	return &sparingFile{File: file, files: fs}, nil
}

func (fs sparingFiles) Unwrap() vfs.FS { return fs.FS }

type sparingFile struct {
	vfs.File
	files     sparingFiles
	unchecked int
}

func (f *sparingFile) Write(p []byte) (int, error) {
	if f.unchecked += len(p); f.unchecked >= spareCheckBytes {
		f.unchecked = 0
		if usage, err := f.files.GetDiskUsage(f.files.dir); err == nil && usage.AvailBytes < spareBytes {
			time.Sleep(sparePause)
			return 0, errNoRoomToCompact
		}
	}
	return f.File.Write(p)
}
