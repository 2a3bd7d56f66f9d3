package replica

import (
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/sluicemq/sluice/cluster/stall"
)

// timedFiles shows the node how long the state's writes and syncs wait.
type timedFiles struct {
	vfs.FS
	disk *stall.Gauge
}

// Create is the only way in which Pebble, with its WAL off, opens a file to write.
func (fs timedFiles) Create(name string, category vfs.DiskWriteCategory) (file vfs.File, err error) {
	err = fs.disk.Time(func() error {
		file, err = fs.FS.Create(name, category)
		return err
	})
	if err != nil {
		return nil, err
	}
	return timedFile{file, fs.disk}, nil
}

func (fs timedFiles) Unwrap() vfs.FS { return fs.FS }

type timedFile struct {
	vfs.File
	disk *stall.Gauge
}

func (f timedFile) Write(p []byte) (n int, err error) {
	err = f.disk.Time(func() error {
		n, err = f.File.Write(p)
		return err
	})
	return n, err
}

func (f timedFile) Sync() error     { return f.disk.Time(f.File.Sync) }
func (f timedFile) SyncData() error { return f.disk.Time(f.File.SyncData) }
