package replica

import (
	"errors"
	"sync/atomic"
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
	// sparePause follows a compaction that was given up, as Pebble starts it again at once.
	sparePause = 2 * time.Second
)

var errNoRoomToCompact = errors.New("the disk has no room to compact the state; consume or purge messages, or give it more space")

func lacksSpare(fs vfs.FS, dir string) bool {
	usage, err := fs.GetDiskUsage(dir)
	return err == nil && usage.AvailBytes < spareBytes
}

// sparingFiles keeps compactions from taking the last of the disk. A node outlives one that fails,
// but not a flush or an append that fails beside it.
type sparingFiles struct {
	vfs.FS
	dir string
	// gaveUp has the next compaction pause. The one that ran short must not, as its files hold the room until it ends.
	gaveUp atomic.Bool
}

func (fs *sparingFiles) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if category != compactionWrites {
		return fs.FS.Create(name, category)
	}
	if fs.gaveUp.Swap(false) {
		time.Sleep(sparePause)
	}
	file, err := fs.FS.Create(name, category)
	if err != nil {
		return nil, err
	}
	return &sparingFile{File: file, files: fs}, nil
}

func (fs *sparingFiles) Unwrap() vfs.FS { return fs.FS }

type sparingFile struct {
	vfs.File
	files     *sparingFiles
	unchecked int
}

func (f *sparingFile) Write(p []byte) (int, error) {
	if f.unchecked += len(p); f.unchecked >= spareCheckBytes {
		f.unchecked = 0
		if lacksSpare(f.files, f.files.dir) {
			f.files.gaveUp.Store(true)
			return 0, errNoRoomToCompact
		}
	}
	return f.File.Write(p)
}
